//go:build !cu

package cuda

import (
	"runtime"

	"github.com/charrnn/charrnn/backends/internal/dl"
)

// earlySymbols adds to symbols what only a driver of earlyVersion has.
func (cu *api) earlySymbols() map[string]*dl.Func {
	return map[string]*dl.Func{"cuLaunchKernelEx": &cu.launchWith}
}

func (cu *api) launchesEarly(capability int) bool {
	return capability >= earlyCapability && cu.version() >= earlyVersion
}

// launchConfig mirrors CUlaunchConfig.
type launchConfig struct {
	grid, group    [3]uint32
	sharedBytes    uint32
	stream         uintptr
	attributes     uintptr
	attributeCount uint32
}

// launchAttribute mirrors CUlaunchAttribute, whose value is a union.
type launchAttribute struct {
	id    uint64
	value [8]uint64
}

// launchEarly takes the arguments as cuLaunchKernel does.
func (d *driver) launchEarly(l launch, arguments uintptr) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	config := launchConfig{
		grid:        [3]uint32{uint32(l.Groups[0]), uint32(l.Groups[1]), uint32(l.Groups[2])},
		group:       [3]uint32{uint32(l.Module.Group), 1, 1},
		sharedBytes: uint32(l.Module.SharedBytes), stream: d.stream,
		attributes: dl.Pin(&pinner, &launchAttribute{launchEarly, [8]uint64{1}}), attributeCount: 1,
	}
	return d.call(d.cu.launchWith, dl.Pin(&pinner, &config), l.kernel, arguments, 0)
}
