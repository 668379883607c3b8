//go:build !linux

package memory

func withinLimits(available uint64) uint64 { return available }
