package data

import (
	"cmp"
	"fmt"
	"math"
)

// AvailableMemory is the bytes that this process can still use, or 0 if that is unknown. On Linux
// it heeds a container's limit and ulimit -v. Go cannot recover from running out of memory, so
// whatever allocates much asks first.
func AvailableMemory() uint64 { return systemMemory() }

// memoryLimit is the maximum size of a corpus in bytes: nine tenths of the available memory.
var memoryLimit = func() int64 {
	available := min(cmp.Or(AvailableMemory(), math.MaxInt), math.MaxInt)
	return int64(available / 10 * 9)
}

const useLess = "use a part of it, or a machine with more memory"

// outgrown is the error for a text whose size shows only as it is read.
func outgrown(limit int64) error {
	return fmt.Errorf("it takes more than the %s of memory available; %s", formatSize(limit), useLess)
}

// FormatSize writes a number of bytes for people to read, such as "1.5 GiB".
func FormatSize(bytes uint64) string {
	size, unit := float64(bytes)/(1<<10), "KiB"
	for _, next := range []string{"MiB", "GiB", "TiB"} {
		if size >= 1<<10 {
			size, unit = size/(1<<10), next
		}
	}
	return fmt.Sprintf("%.1f %s", size, unit)
}

// formatSize is FormatSize for the signed sizes that files have.
func formatSize(bytes int64) string { return FormatSize(uint64(bytes)) }
