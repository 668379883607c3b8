package cpu

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/data/memory"
)

// Name is the processor's name.
func Name() string { return cmp.Or(strings.TrimSpace(processorName()), runtime.GOARCH+" processor") }

// Family is the processor's family and model, as in "family 25, model 1", or empty if the system does not say.
func Family() string {
	family, model := processorModel()
	if family == "" || model == "" {
		return ""
	}
	return fmt.Sprintf("family %s, model %s", family, model)
}

// Kernels lists the kernel sets that this processor can run, the fastest first.
func Kernels() []string {
	var names []string
	for _, set := range kernel.Sets() {
		names = append(names, set.Name)
	}
	return names
}

// allowedSets is the kernel sets that CHARRNN_ISA leaves, the fastest first.
func allowedSets() []*kernel.Set {
	isa := strings.ToLower(os.Getenv("CHARRNN_ISA"))
	return slices.DeleteFunc(kernel.Sets(), func(set *kernel.Set) bool {
		return isa != "" && set.Name != isa && set.Name != isa+"-"+set.Precision
	})
}

// Precisions lists what Default may be asked for, the fastest first.
func Precisions() []string {
	var precisions []string
	for _, set := range allowedSets() {
		precisions = append(precisions, set.Precision)
	}
	return slices.Compact(append(precisions, engine.FP32))
}

// Default names the fastest kernel set of a precision, or is empty if CHARRNN_ISA leaves none.
func Default(precision string) string {
	for _, set := range allowedSets() {
		if set.Precision == precision {
			return set.Name
		}
	}
	return ""
}

func chooseKernels(name string) (*kernel.Set, error) {
	for _, set := range kernel.Sets() {
		if strings.EqualFold(set.Name, cmp.Or(name, Default(engine.FP32))) {
			return set, nil
		}
	}
	asked, names := "the kernel set "+name, Kernels()
	if name == "" {
		asked = "CHARRNN_ISA=" + os.Getenv("CHARRNN_ISA")
		names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "-") })
	}
	return nil, fmt.Errorf("%s cannot run on this processor; use one of %s", asked, strings.Join(names, ", "))
}

const maxThreads = 1024

func chooseThreads(threads int) (int, error) {
	if threads < 0 || threads > maxThreads {
		return 0, fmt.Errorf("threads must be from 1 to %d, or 0 for all cores, not %d", maxThreads, threads)
	}
	return cmp.Or(threads, runtime.GOMAXPROCS(0)), nil // GOMAXPROCS follows a container's limit
}

const (
	floatBytes = 4
	lineBytes  = lanes * floatBytes
)

// allocate returns zeros that start on a cache line. Go cannot recover from running out of
// memory, so it asks the system first.
func allocate(floats uint64) ([]float32, error) {
	needed := floats * floatBytes
	if available := min(cmp.Or(memory.Available(), math.MaxInt), math.MaxInt); needed > available {
		return nil, engine.TooLarge("memory", needed, available)
	}
	mem := make([]float32, floats+lanes)
	skip := -uintptr(unsafe.Pointer(&mem[0])) % lineBytes / floatBytes
	mem = mem[skip:][:floats:floats]
	preferHugePages(mem)
	return mem, nil
}
