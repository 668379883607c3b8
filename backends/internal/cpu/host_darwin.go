package cpu

import "golang.org/x/sys/unix"

func processorName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return name
}

// macOS names a processor in full.
func processorModel() (family, model string) { return "", "" }

func preferHugePages([]float32) {}
