package train

import (
	"errors"
	"fmt"
	"slices"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// untuned is the variant of a GPU's kernels that takes no timing.
const untuned = "default"

// open opens a worker, says how its device was chosen, and keeps j to that device. A trial can only be timed.
func (j *Job) open(o *Options, corpus *data.Corpus, held checkpoints.HeldOut, trial bool) (*worker, error) {
	available := freeMemory()
	w, err := openWorker(j.Target, o, corpus, held, trial)
	if err != nil {
		return nil, err
	}
	if err := w.checkMemory(available); err != nil {
		return nil, errors.Join(err, w.session.Close())
	}
	for _, notice := range w.session.Notices() {
		j.notify(notice)
	}
	settled := w.session.Target()
	settled.Variant = j.Target.Variant
	j.Target = settled
	return w, nil
}

// withoutRepeats drops the notices that have already been given before training starts, since a
// budget opens its device several times.
func withoutRepeats(report func(Event)) func(Event) {
	said, started := map[string]bool{}, false
	return func(e Event) {
		started = started || e.Kind == Started
		if report != nil && (started || !said[e.Message]) {
			said[e.Message] = true
			report(e)
		}
	}
}

// returnToDevice selects the device that a run was on, unless j names one or it has gone.
func (j *Job) returnToDevice(run *checkpoints.Run) {
	if !j.Target.Auto() || run.Backend == "" {
		return
	}
	recorded := backends.Device{Backend: run.Backend, GPUID: run.GPUID, Name: run.Device}
	target := j.ranks().join(recorded.Target())
	if target.Threads = j.Target.Threads; j.ranks().count() > 1 {
		target.GPUID = nil // each rank takes its own
	}
	if found, err := target.Devices(); err == nil && found[0].Name == recorded.Name {
		j.Target = target
		return
	}
	j.notify(fmt.Sprintf("this run was on %s, which is no longer there; it goes on with the fastest device here", recorded))
}

// resolvePrecision goes back to fp32, which every device has, if a run has moved to a device that
// lacks its recorded precision.
func (j *Job) resolvePrecision(c *checkpoints.Checkpoint) {
	precision := j.Options.Precision
	if was, err := Recorded(c); err != nil || precision != was.Precision || precision == "fp32" {
		return
	}
	devices, err := j.Target.Devices()
	if err != nil || slices.ContainsFunc(devices, func(d backends.Device) bool { return slices.Contains(d.Precisions, precision) }) {
		return
	}
	j.Options.Precision = "fp32"
	j.notify(fmt.Sprintf("this run used %s matmuls, which its new device lacks; it goes on with fp32", precision))
}

// resolveVariant drops the recorded variant if the run has moved to another device or precision.
func (j *Job) resolveVariant(c *checkpoints.Checkpoint) {
	was, err := Recorded(c)
	if err != nil || was.Variant == "" || j.Options.Variant != was.Variant {
		return
	}
	if !j.Target.Auto() && j.Options.Precision == was.Precision {
		if found, err := j.Target.Devices(); err == nil && found[0].Backend == c.Run.Backend && found[0].Name == c.Run.Device {
			return
		}
	}
	j.Options.Variant = ""
}

// deviceFailed follows a driver's error with the way to go on.
func (t *trainer) deviceFailed(err error) error {
	if !t.job.ranks().isRoot() {
		return err // rank 0 knows the checkpoints
	}
	return fmt.Errorf("%w\ntraining stopped after step %d; %s", err, t.state.Step, t.lastGood())
}
