//go:build !linux && !darwin && !windows

package data

func systemMemory() uint64 { return 0 }
