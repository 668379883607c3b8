package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/data/memory"
	"github.com/charrnn/charrnn/train/internal/budget"
	"github.com/charrnn/charrnn/train/internal/stepper"
)

// freeMemory is the bytes that the host has left, or 0 if that is unknown. Tests replace it.
var freeMemory = memory.Available

// open opens the device, and keeps to it from then on. It refuses a model that would fail at its first save.
func (p *planner) open(o Options) (*stepper.Stepper, error) {
	// The system counts no page before its first use, so only the Session can say what it has taken since.
	available := freeMemory()
	s, err := p.Open(o)
	if err != nil {
		return nil, err
	}
	p.Target = s.Target()
	needed := s.HostBytes() + s.SaveBytes()
	if available > 0 && needed > available {
		err = fmt.Errorf("this model and batch need %s of memory, %s of it for saving, but %s is available",
			humanize.IBytes(needed), humanize.IBytes(s.SaveBytes()), humanize.IBytes(available))
	}
	if err := cmp.Or(err, s.Model.CheckSize()); err != nil {
		err = fmt.Errorf("%w; lower -rnn_size, -num_layers, -batch_size or -seq_length", err)
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// trial times a training step and a validation batch for a budget. So short a trial says little of a busy machine's
// usual speed, which the pacer finds out. A rough one runs on the CPU, if the device is yet to be chosen.
func (p *planner) trial(ctx context.Context, o Options, rough bool) (speed budget.Speed, err error) {
	const share, longest = 0.003, 500 * time.Millisecond
	trial := *p
	trial.Trial = true
	if rough && p.Target.Auto() {
		trial.Target.Backend, o.Precision = "cpu", "auto"
	}
	if !strings.Contains(o.Variant, "=") { // Only the final size is worth tuning.
		o.Variant = budget.Untuned
	}
	s, err := trial.open(o)
	if err != nil {
		return speed, err
	}
	if !rough {
		p.Target = trial.Target
	}
	speed = budget.Speed{PerEpoch: s.Splits.Train.Len(), ValBatches: s.ValBatches, SaveBytes: s.SaveBytes()}
	speed.Step, err = s.TimeStep(ctx, min(time.Duration(share*float64(p.job.Budget)), longest))
	if err == nil {
		speed.Eval, err = p.Ranks().Clock(ctx).Least(0, s.TimedEvals)
	}
	if err := cmp.Or(err, s.Close()); err != nil {
		return speed, err
	}
	speed.Ended, err = p.Ranks().Now()
	return speed, err
}

// returnToDevice selects the device that a resumed run was on, unless the job names one or it has gone.
// On another, the recorded precision gives way to fp32 if it is missing, and the recorded variant to the fastest.
func (p *planner) returnToDevice(o Options) Options {
	recorded := backends.Device{Backend: p.from.Run.Backend, GPUID: p.from.Run.GPUID, Name: p.from.Run.Device}
	isRecorded := func(target backends.Target) bool {
		found, err := target.Devices()
		return err == nil && found[0].Backend == recorded.Backend && found[0].Name == recorded.Name
	}
	if p.Target.Auto() && recorded.Backend != "" {
		own := p.On(recorded)
		if isRecorded(own) {
			p.Target = own
		} else {
			p.Notify(fmt.Sprintf("this run was on %s, which is no longer there; "+
				"it goes on with the fastest device here", recorded))
		}
	}
	if o.Precision == p.was.Precision && o.Precision != "fp32" {
		devices, err := p.Target.Devices()
		hasIt := func(d backends.Device) bool { return slices.Contains(d.Precisions, o.Precision) }
		if err == nil && !slices.ContainsFunc(devices, hasIt) {
			p.Notify("its new device lacks " + o.Precision + " matmuls, so the run goes on with fp32")
			o.Precision = "fp32"
		}
	}
	keepsVariant := o.Variant != "" && o.Variant == p.was.Variant
	if keepsVariant && (o.Precision != p.was.Precision || p.Target.Auto() || !isRecorded(p.Target)) {
		o.Variant = ""
	}
	return o
}
