package cuda

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// oldestCapability is what the portable PTX targets.
const oldestCapability = 52

// binding is a started driver library. Each build has one kind, a function start that makes it,
// a type driver that it opens, and the types contextHandle and moduleHandle.
type binding interface {
	version() int // CUDA 12.9 is 12090, and 0 means that the library does not say.
	count() (int, error)
	identify(ordinal int) (name string, memory uint64, err error)
	attribute(ordinal, name int) (int, error)
	// raisesShared is whether its kernels can ask for more than the default shared memory.
	raisesShared() bool
	open(c *card) (gpu.Driver, error)
}

// do runs work in the driver's context, and explains its failure. A context is current for one
// OS thread, and between two calls the goroutine may have moved, or the thread served another card.
func (d *driver) do(doing string, work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := d.enter()
	if err == nil {
		err = work()
	}
	return explain(d.card.info, doing, err)
}

// Devices lists the usable cards in CUDA's order, which CUDA_VISIBLE_DEVICES sets. If there are
// none, the error says why and what to do. Otherwise it names any that had to be left out.
func Devices() ([]gpu.Device, error) {
	devices, err := systemDevices()
	return slices.Clone(devices), err
}

// The cards are listed once, since each holds its context and modules.
var systemDevices = sync.OnceValues(func() ([]gpu.Device, error) {
	b, err := start()
	if err != nil {
		return nil, err
	}
	return list(b)
})

func list(b binding) ([]gpu.Device, error) {
	driver := versionName(b.version())
	count, err := b.count()
	if err != nil {
		return nil, startError(driver, err)
	}
	if count == 0 {
		return nil, fmt.Errorf("the driver for %s finds no card: cuDeviceGetCount counts 0; %s",
			driver, noDeviceAdvice())
	}
	var devices []gpu.Device
	var problems []string
	for ordinal := range count {
		info, err := describe(b, ordinal)
		switch {
		case err != nil:
			problems = append(problems, explain(info, "reading its limits", err).Error())
		case info.Capability < oldestCapability:
			problems = append(problems, fmt.Sprintf(
				"%s (driver for %s) is an sm_%d card, and the CUDA kernels need sm_%d or later; "+
					"use -backend opencl or -backend cpu",
				info.Name, driver, info.Capability, oldestCapability))
		default:
			c := &card{ordinal: ordinal, info: info, modules: map[string]moduleHandle{}}
			devices = append(devices, gpu.Device{Info: info, Open: func() (gpu.Driver, error) { return b.open(c) }})
		}
	}
	if len(problems) > 0 {
		return devices, fmt.Errorf("left out: %s", strings.Join(problems, "; "))
	}
	return devices, nil
}

func describe(b binding, ordinal int) (gpu.Info, error) {
	name, memory, failure := b.identify(ordinal)
	attribute := func(name int) int {
		value, err := b.attribute(ordinal, name)
		failure = cmp.Or(failure, err)
		return value
	}
	info := gpu.Info{
		Name: cmp.Or(name, fmt.Sprint("card ", ordinal)), Type: gpu.Discrete, Driver: versionName(b.version()),
		Memory: memory, MaxBuffer: memory, LocalBytes: attribute(deviceShared),
		MaxGroup: attribute(deviceMaxGroup), Units: attribute(deviceUnits), CacheBytes: attribute(deviceCache),
		Capability: 10*attribute(deviceMajor) + attribute(deviceMinor),
		Exclusive:  attribute(deviceComputeMode) == exclusiveProcess,
	}
	if b.raisesShared() {
		info.LocalBytes = max(info.LocalBytes, attribute(deviceSharedIfAsked))
	}
	if attribute(deviceIntegrated) != 0 {
		info.Type = gpu.Integrated
	}
	return info, failure
}

func versionName(version int) string {
	if version <= 0 {
		return "an unknown CUDA version"
	}
	return fmt.Sprintf("CUDA %d.%d", version/1000, version%1000/10)
}

// startError explains a failure that comes before there is a card to name. If there probably is
// one, the error wraps gpu.ErrUnavailable.
func startError(driver string, err error) error {
	what := "does not start"
	if codeOf(err) == noDevice {
		what = "finds no card"
	}
	explained := fmt.Errorf("the driver for %s %s: %w; %s", driver, what, err, startAdvice(err))
	if code := codeOf(err); code == noDevice || code == stubLibrary {
		return explained
	}
	return gpu.Unavailable(explained)
}
