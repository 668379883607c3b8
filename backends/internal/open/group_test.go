package open_test

import (
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/open"
)

func TestTheRanksOfAMachineTakeItsGPUsInTurn(t *testing.T) {
	plugIn(t, newCard("fast"), newCard("fast"), newCard("slow"), newFake("processor", gpu.CPU, 256))
	open.UseStepTimes(t, func(d backends.Device) time.Duration {
		if d.Backend == "cpu" {
			return 2
		}
		return map[string]time.Duration{"fast": 1, "slow": 3}[d.Name]
	})
	spec := engine.Spec{
		Model: small.Model, Rows: small.Rows, TotalRows: small.Rows, Steps: small.Steps,
		Dropout: small.Dropout, Seed: small.Seed, Training: true,
	}
	for _, c := range []struct {
		target backends.Target
		want   []string
	}{
		{backends.Target{}, []string{"opencl 0", "opencl 1", "cpu (", "opencl 0"}},
		{onOpenCL, []string{"opencl 0", "opencl 1", "opencl 2", "opencl 0"}},
		{backends.Target{GPUID: new(1)}, []string{"opencl 1", "opencl 1"}},
	} {
		for place, want := range c.want {
			device, err := open.DeviceOfRank(c.target, place, spec)
			must(t, err)
			wantText(t, device, want)
		}
	}
}
