// Package cuda is the gpu.Driver for NVIDIA's cards. It needs their driver and nothing else: it
// loads that at run time, and the driver compiles the embedded PTX for whatever card it has.
//
// With the build tag cu, the calls go through gorgonia.org/cu instead; see cu.go.
//
// That is only an option, since v0.9.6 of it needs cgo and CUDA's headers, does not compile against CUDA 13, and
// can neither launch a graph nor raise a kernel's shared memory. A program built on it does not start without
// NVIDIA's driver and a card. jgillich/go-opencl has the same need of cgo and of a loader, so package opencl has
// its own binding too.
package cuda

import (
	"cmp"
	"compress/bzip2"
	"embed"
	"fmt"
	"io"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

//go:generate go run ./ptxgen

// Each module is compressed apart, so that a run unpacks only those that it loads.
//
//go:embed ptx/*.ptx.bz2
var ptxFiles embed.FS

const (
	wordBytes = 4
	maxGridYZ = 65535 // groups, on every card
)

// ptxOf returns a module's compiled kernels.
func ptxOf(module *gpu.Module) (string, error) {
	file, err := ptxFiles.Open("ptx/" + module.Name + ".ptx.bz2")
	if err != nil {
		return "", err
	}
	defer file.Close()
	ptx, err := io.ReadAll(bzip2.NewReader(file))
	return string(ptx), err
}

// checkLimits compares a launch with what the card allows its kernel, whose attributes it reads
// with get. That can be less than the card allows in general: a group's threads share registers.
func checkLimits(l gpu.Launch, info gpu.Info, get func(attribute int) (int, error)) error {
	maxGroup, groupErr := get(kernelMaxGroup)
	staticBytes, sharedErr := get(kernelStaticShared)
	switch err, shared := cmp.Or(groupErr, sharedErr), staticBytes+l.Module.SharedBytes; {
	case err != nil:
		return err
	case l.Module.Group > maxGroup:
		return fmt.Errorf("%w: it needs groups of %d threads, and cuFuncGetAttribute allows %d",
			gpu.ErrLimit, l.Module.Group, maxGroup)
	case shared > info.LocalBytes:
		return fmt.Errorf("%w: it needs %d bytes of shared memory, of %d", gpu.ErrLimit, shared, info.LocalBytes)
	case max(l.Groups[1], l.Groups[2]) > maxGridYZ:
		return fmt.Errorf("%w: %v", errGrid, l.Groups)
	}
	return nil
}

// argumentValues gives each argument 8 bytes. Every host of CUDA is little-endian, so a kernel
// that takes a word finds it at the start of them.
func argumentValues(args []gpu.Arg) []uint64 {
	values := make([]uint64, len(args))
	for i, arg := range args {
		values[i] = cmp.Or(uint64(arg.Buffer), uint64(arg.Word))
	}
	return values
}
