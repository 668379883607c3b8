package data

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
)

func systemMemory() uint64 { return availableMemory(os.DirFS("/")) }

// availableMemory is the smallest of what the machine, ulimit -v and each enclosing cgroup leave.
func availableMemory(root fs.FS) uint64 {
	available := number(lookUp(root, "proc/meminfo", "MemAvailable")) << 10
	if limit := number(lookUp(root, "proc/self/limits", "Max address space")); limit > 0 { // ulimit -v
		used := number(lookUp(root, "proc/self/status", "VmSize")) << 10
		available = min(available, limit-min(used, limit-1))
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // id, controllers, path
		if len(fields) != 3 || fields[1] != "" && fields[1] != "memory" {
			continue
		}
		mount, limitFile, usedKey := "sys/fs/cgroup", "memory.max", "anon "
		if fields[1] == "memory" { // version 1
			mount, limitFile, usedKey = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "
		}
		for dir := path.Join(mount, fields[2]); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			if limit := number(lookUp(root, path.Join(dir, limitFile), "")); limit > 0 {
				used := number(lookUp(root, path.Join(dir, "memory.stat"), usedKey))
				available = min(available, limit-min(used, limit-1))
			}
		}
	}
	return available
}

// lookUp returns the value on a file's first line that starts with key, or "".
func lookUp(root fs.FS, name, key string) string {
	text, _ := fs.ReadFile(root, name)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, key); ok {
			return strings.Trim(value, ": \t\n")
		}
	}
	return ""
}

// number reads the first word of text, or gives 0.
func number(text string) uint64 {
	word, _, _ := strings.Cut(text, " ")
	n, _ := strconv.ParseUint(word, 10, 64)
	return n
}
