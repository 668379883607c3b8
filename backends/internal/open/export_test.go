package open

import (
	"errors"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/mpi"
	"github.com/charrnn/charrnn/backends/ranks"
)

// UseBackends replaces the drivers for the length of a test. A nil one is left out of the table.
// Their variants are not timed.
func UseBackends(t testing.TB, cuda, opencl func() ([]gpu.Device, error)) {
	passed.Clear()
	saved, limit := drivers.GPUBackends, tuneLimit
	t.Cleanup(func() { drivers.GPUBackends, tuneLimit = saved, limit })
	drivers.GPUBackends, tuneLimit = nil, 0
	add := func(name string, list func() ([]gpu.Device, error)) {
		if list != nil {
			drivers.GPUBackends = append(drivers.GPUBackends,
				drivers.Backend{Name: name, List: func(bool) ([]gpu.Device, error) {
					return list()
				}})
		}
	}
	add("cuda", cuda)
	add("opencl", opencl)
}

// UseInChild gives a child process, where no test runs, one OpenCL device and the times of its variants.
func UseInChild(device gpu.Device, times func(gpu.Variant) time.Duration) {
	list := func(bool) ([]gpu.Device, error) { return []gpu.Device{device}, nil }
	drivers.GPUBackends = []drivers.Backend{{Name: drivers.OpenCL, List: list}}
	timeVariant = func(_ gpu.Device, v gpu.Variant, _ checkInput, _ time.Duration, _ time.Time) (time.Duration, error) {
		return times(v), nil
	}
}

// ForgetTimeouts does what the end of a process would.
func ForgetTimeouts() { timedOut.Clear() }

// LimitTuning gives each run so long to time variants, with an empty cache.
func LimitTuning(t *testing.T, limit time.Duration) {
	t.Setenv(cache.Variable, t.TempDir())
	tuneLimit = limit
}

// UseStepTimes makes auto believe the given times, after it has measured the real ones.
func UseStepTimes(t *testing.T, times func(backends.Device) time.Duration) {
	t.Cleanup(func() { stepTime = measureStep })
	stepTime = func(r Running, spec engine.Spec, bestStep time.Duration) (time.Duration, error) {
		_, err := measureStep(r, spec, bestStep)
		return times(r.Device), err
	}
}

// UseVariantTimes has variants timed, with an empty cache, and makes the tuner believe the given times.
func UseVariantTimes(t *testing.T, times func(gpu.Variant) (time.Duration, error)) {
	LimitTuning(t, time.Hour)
	t.Cleanup(func() { timeVariant = measureVariant })
	timeVariant = func(_ gpu.Device, v gpu.Variant, _ checkInput, _ time.Duration, _ time.Time) (time.Duration, error) {
		return times(v)
	}
}

// ForgiveWrongResults has the start-up check do all its work, and then pass.
func ForgiveWrongResults(t testing.TB) {
	t.Cleanup(func() { checkEngine = check })
	checkEngine = func(e *gpu.Engine, device backends.Device, spec engine.Spec, threads int) error {
		if err := check(e, device, spec, threads); !errors.Is(err, errWrong) {
			return err
		}
		return e.Clear()
	}
}

// DeviceOfRank is what t opens for the rank with the given local rank. It needs no MPI.
func DeviceOfRank(t backends.Target, localRank int, spec engine.Spec) (backends.Device, error) {
	t.Group = &ranks.Group{World: &mpi.World{Rank: 10 + localRank, Size: 20, Host: mpi.Host{Rank: localRank}}}
	opened, err := Request{Target: t}.openOwn(spec)
	if err != nil {
		return backends.Device{}, err
	}
	return opened.Device, opened.Close()
}

// MeasureStep times an engine as the choice of device would, given the best step time so far.
var MeasureStep = measureStep
