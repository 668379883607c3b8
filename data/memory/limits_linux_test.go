package memory

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestAvailableHeedsUlimit(t *testing.T) {
	const room = 256 << 20
	if got := Available(); got < room || got > 1<<50 {
		t.Fatalf("%d bytes are available", got)
	}
	var pages uint64
	var original syscall.Rlimit
	usage, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(usage), &pages); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &original); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_AS, &original) }()
	limit := syscall.Rlimit{Cur: pages*uint64(os.Getpagesize()) + room, Max: original.Max}
	if err := syscall.Setrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		t.Fatal(err)
	}
	if got := Available(); got > room || got < room/4 {
		t.Errorf("%d bytes are available, where the limit leaves %d", got, room)
	}
}
