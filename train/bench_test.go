package train

import (
	"strings"
	"testing"
)

func TestABusyMachineIsNamed(t *testing.T) {
	for _, c := range []struct {
		steps              int
		slowest, coreShare float64
		want               string
	}{
		{200, 0.011, 0.98, ""},
		{200, 0.011, 0.5, "took 50% of its cores"},
		{200, 0.018, 0.98, "2.0 times as long"},
		{5, 0.018, 0.98, ""},
	} {
		timing := Timing{Steps: c.steps, Seconds: 0.01, MinSeconds: 0.009, MaxSeconds: c.slowest}
		if got := timing.busy(c.coreShare); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
