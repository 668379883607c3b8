package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// Devices lists the usable devices of every platform: discrete GPUs, integrated ones, accelerators,
// then CPUs. If there are none, the error says why and what to install. Otherwise it names any
// devices and platforms that had to be left out.
func Devices() ([]gpu.Device, error) {
	devices, err := systemDevices()
	return slices.Clone(devices), err
}

// The loader looks for drivers once in a process, and some drivers cannot start on two threads.
var systemDevices = sync.OnceValues(func() ([]gpu.Device, error) {
	cl, err := load(libraryNames()...)
	if err != nil {
		return nil, err
	}
	return cl.devices()
})

var typeOrder = []string{gpu.Discrete, gpu.Integrated, gpu.Accelerator, gpu.CPU}

func (cl *api) devices() ([]gpu.Device, error) {
	defer dl.KeepSignals()
	install := installAdvice()
	platforms, err := queryHandles(cl.getPlatformIDs)
	if err != nil && !errors.Is(err, noPlatform) {
		return nil, fmt.Errorf("OpenCL does not start (%w); %s", err, install)
	}
	if len(platforms) == 0 {
		return nil, fmt.Errorf("the OpenCL library found no platform; %s", install)
	}
	var devices []gpu.Device
	var problems []string
	for _, platform := range platforms {
		name, _ := queryText(cl.getPlatformInfo, platform, platformName) // The name is only a label.
		name = cmp.Or(name, "unnamed platform")
		ids, err := queryHandles(cl.getDeviceIDs, platform, typeAll)
		if err != nil && !errors.Is(err, noDevice) {
			problems = append(problems, fmt.Sprintf("%s: %v", name, err))
			continue
		}
		if len(ids) == 0 {
			problems = append(problems, name+" has none"+emptyPlatformAdvice(name))
		}
		for _, id := range ids {
			info, err := cl.describe(id, name)
			if err != nil {
				problems = append(problems, fmt.Sprintf("%s: %v", cmp.Or(info.Name, name), err))
				continue
			}
			d := &device{cl: cl, info: info, platform: platform, id: id}
			devices = append(devices, gpu.Device{Info: info, Open: d.open})
		}
	}
	if len(devices) == 0 {
		return nil, fmt.Errorf("no usable OpenCL device (%s); %s", strings.Join(problems, "; "), install)
	}
	slices.SortStableFunc(devices, func(a, b gpu.Device) int {
		return slices.Index(typeOrder, a.Type) - slices.Index(typeOrder, b.Type)
	})
	if len(problems) > 0 {
		return devices, fmt.Errorf("left out: %s", strings.Join(problems, "; "))
	}
	return devices, nil
}

// properties reads those of one device, and keeps the first failure.
type properties struct {
	get    dl.Func
	device uintptr
	err    error
}

func property[T uint32 | uint64 | uintptr](p *properties, name uintptr) T {
	value, err := query[T](p.get, p.device, name)
	p.err = cmp.Or(p.err, err)
	return value
}

func (p *properties) text(name uintptr) string {
	text, err := queryText(p.get, p.device, name)
	p.err = cmp.Or(p.err, err)
	return strings.Join(strings.Fields(text), " ")
}

// describe returns a device's Info, and an error if the kernels cannot run on it.
func (cl *api) describe(device uintptr, platform string) (gpu.Info, error) {
	p := &properties{get: cl.getDeviceInfo, device: device}
	info := gpu.Info{
		Name:       p.text(deviceName),
		Driver:     platform + " " + p.text(deviceDriverVersion),
		Memory:     property[uint64](p, deviceMemory),
		MaxBuffer:  property[uint64](p, deviceMaxBuffer),
		LocalBytes: int(min(property[uint64](p, deviceLocalBytes), math.MaxInt32)),
		MaxGroup:   int(min(property[uintptr](p, deviceMaxGroup), math.MaxInt32)),
		Units:      int(property[uint32](p, deviceUnits)),
	}
	items, err := queryList[uintptr](p.get, unsafe.Sizeof(device), device, deviceMaxItems)
	if len(items) > 0 {
		info.MaxGroup = int(min(uintptr(info.MaxGroup), items[0]))
	}
	// OpenCL 2.0 deprecated this property, so a driver may refuse it.
	unified, _ := query[uint32](p.get, device, deviceUnifiedMemory)
	switch kind := property[uint64](p, deviceType); {
	case kind&typeCPU != 0: // first, because simulators claim every type
		info.Type = gpu.CPU
	case kind&typeGPU != 0 && unified != 0:
		info.Type = gpu.Integrated
	case kind&typeGPU != 0:
		info.Type = gpu.Discrete
	case kind&typeAccelerator != 0:
		info.Type = gpu.Accelerator
	}
	if info.Type != gpu.CPU {
		info.Units = max(info.Units/p.unitsInCore(), 1)
	}
	if platform == applePlatform {
		info.MaxBuffer = min(info.MaxBuffer, appleMaxBuffer)
	}
	unusable := p.unusable(info)
	return info, cmp.Or(p.err, err, unusable)
}

const (
	applePlatform = "Apple"
	// Apple's driver traps on a buffer of 2 GiB, whatever it reports.
	appleMaxBuffer = 1<<31 - 1
	intelVendor    = 0x8086
)

// unitsInCore is how many of a GPU's compute units share a core, which is what runs a group. Intel counts its
// execution units, and other vendors their cores.
func (p *properties) unitsInCore() int {
	if property[uint32](p, deviceVendor) != intelVendor {
		return 1
	}
	const usual = 8 // This is usual on the GPUs whose drivers do not say.
	units, _ := query[uint32](p.get, p.device, deviceUnitsInCore)
	return cmp.Or(int(units), usual)
}

func (p *properties) unusable(info gpu.Info) error {
	language := p.text(deviceLanguage)
	switch {
	case property[uint32](p, deviceAvailable) == 0:
		return errors.New("it is not available")
	case property[uint32](p, deviceHasCompiler) == 0 || info.Type == "":
		return errors.New("it cannot compile kernels")
	case property[uint32](p, deviceLittleEndian) == 0:
		return errors.New("it is big-endian")
	case strings.HasPrefix(language, "OpenCL C 1.0") || strings.HasPrefix(language, "OpenCL C 1.1"):
		return fmt.Errorf("it has %s, and 1.2 is needed", language)
	}
	return nil
}
