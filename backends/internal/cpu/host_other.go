//go:build !linux && !darwin && !windows

package cpu

func processorName() string { return "" }

func preferHugePages([]float32) {}
