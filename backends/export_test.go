package backends

import (
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/mpi"
)

// UseBackends replaces the drivers for the length of a test. A nil one is left out of the table.
func UseBackends(t *testing.T, cuda, opencl func() ([]gpu.Device, error)) {
	saved := gpuBackends
	t.Cleanup(func() { gpuBackends = saved })
	gpuBackends = nil
	for _, backend := range []gpuBackend{{"cuda", cuda}, {"opencl", opencl}} {
		if backend.devices != nil {
			gpuBackends = append(gpuBackends, backend)
		}
	}
}

// UseStepTimes makes auto believe the given times, after it has measured the real ones.
func UseStepTimes(t *testing.T, times func(Device) time.Duration) {
	t.Cleanup(func() { stepTime = measureStep })
	stepTime = func(r running, spec engine.Spec, rival time.Duration) (time.Duration, error) {
		_, err := measureStep(r, spec, rival)
		return times(r.device), err
	}
}

// DeviceOfRank is what t opens for the rank that comes at the given place on its machine. It needs no MPI.
func DeviceOfRank(t Target, place int, spec engine.Spec) (Device, error) {
	t.Group = &Group{&mpi.World{Rank: 10 + place, Size: 20, Host: mpi.Host{Rank: place}}}
	opened, err := t.openOwn(spec)
	if err != nil {
		return Device{}, err
	}
	return opened.device, opened.Close()
}

// TimeAgainst times a session's engine as the choice of device would, beside a rival's step.
func TimeAgainst(s *Session, rival time.Duration) error {
	_, err := measureStep(running{Engine: s.engine}, s.spec, rival)
	return err
}
