//go:build !linux && !darwin && !windows

package cpu

func processorName() string { return "" }

func processorModel() (family, model string) { return "", "" }

func preferHugePages([]float32) {}
