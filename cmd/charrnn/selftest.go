package main

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/selftest"
	"github.com/charrnn/charrnn/data/quote"
)

var selftestCommand = command{
	name:    "selftest",
	summary: "Check the arithmetic of every device, or of the chosen one",
	examples: []string{
		"charrnn selftest",
		"charrnn selftest -backend opencl -gpuid 0",
		"charrnn selftest -backend cpu -json",
	},
	run: runSelftest,
}

// These are the values of checkRow.Result.
const passed, failed, skipped = "ok", "fail", "skip"

type checkRow struct {
	Backend string `json:"backend"`
	GPUID   int    `json:"gpuid"`
	Device  string `json:"device"`
	Kernels string `json:"kernels"`
	Check   string `json:"check"`
	Result  string `json:"result"`
	Error   string `json:"error,omitempty"`
}

func runSelftest(_ *console, f *flags) error {
	var target backends.Target
	addDeviceFlags(f, &target)
	if _, err := f.parse(0, 0); err != nil {
		return err
	}
	devices, err := target.Devices()
	if err != nil {
		return err
	}
	tester := tester{flags: f, suite: selftest.Run, counts: map[string]int{}}
	for _, failure := range target.DriverFailures() {
		// A driver that did not even list its devices fails too.
		d := backends.Device{Backend: failure.Backend, GPUID: -1, Name: "unknown device"}
		tester.show(d, "none", selftest.Result{Name: "listing", Err: errors.New(failure.Reason)}, failed)
		tester.faulty = append(tester.faulty, "the devices of that "+failure.Backend+" driver")
	}
	for _, d := range devices {
		tester.test(d, target.Threads)
	}
	return tester.verdict()
}

// tester shows and counts the checks of some devices.
type tester struct {
	*flags
	suite  func(backends.Target) iter.Seq[selftest.Result]
	counts map[string]int // It counts each result.
	faulty []string       // These devices failed.
}

// test runs the suite with each of a device's kernel sets.
func (t *tester) test(d backends.Device, threads int) {
	target, before := d.Target(), t.counts[failed]
	if len(d.Kernels) == 0 {
		err := errors.New("the device is too small for any kernels")
		t.show(d, "none", selftest.Result{Name: "limits", Err: err}, failed)
	}
	for i, kernels := range d.Kernels {
		target.Kernels, target.Threads = kernels, threads
		for result := range t.suite(target) {
			outcome := failed
			switch {
			case result.Err == nil:
				outcome = passed
			case errors.Is(result.Err, backends.ErrKernelLimit) && i < len(d.Kernels)-1:
				outcome = skipped // A run would take the next set.
			}
			t.show(d, kernels, result, outcome)
			if t.console.Stdout.Err != nil {
				return
			}
		}
	}
	if t.counts[failed] > before {
		t.faulty = append(t.faulty, d.String())
	}
}

func (t *tester) show(d backends.Device, kernels string, result selftest.Result, outcome string) {
	t.counts[outcome]++
	row := checkRow{d.Backend, d.GPUID, d.Name, kernels, result.Name, outcome, ""}
	detail := ""
	if result.Err != nil {
		row.Error = result.Err.Error()
		detail = ": " + strings.Join(strings.Fields(row.Error), " ")
	}
	t.print(row, "%-4s  %s  %s  %s%s", outcome, d, kernels, row.Check, detail)
}

func (t *tester) verdict() error {
	tally := fmt.Sprintf("%d checks passed, %d failed, %d skipped",
		t.counts[passed], t.counts[failed], t.counts[skipped])
	if len(t.faulty) > 0 {
		return fmt.Errorf("%s\ndo not train on %s; a newer driver may mend a GPU", tally, quote.Or(t.faulty))
	}
	if t.console.Stdout.Err == nil {
		t.console.Stderr.Printf("%s\n", tally)
	}
	return nil
}
