package data

import (
	"testing"
	"testing/fstest"
)

func TestAvailableMemoryHeedsLimits(t *testing.T) {
	for want, files := range map[uint64]map[string]string{
		8192: {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"},
		4000: {
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "7000\n",
			"sys/fs/cgroup/a/memory.max": "5000\n", "sys/fs/cgroup/a/memory.stat": "anon_thp 1\nanon 1000\n",
		},
		2976: {"proc/self/limits": "Max address space   4000   unlimited   bytes\n", "proc/self/status": "VmSize:\t  1 kB\n"},
		3000: {"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "3000\n"},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 16 kB\nMemAvailable:   8 kB\n")}}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := availableMemory(root); got != want {
			t.Errorf("got %d, want %d from %v", got, want, files)
		}
	}
}
