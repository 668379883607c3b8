package cpu

import "golang.org/x/sys/unix"

func processorName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return name
}

func preferHugePages([]float32) {}
