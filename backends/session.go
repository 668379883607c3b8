package backends

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/privileged"
)

// Session trains one model on one device. It is not safe for concurrent use.
//
// Backward, Update and Eval allocate nothing and need not wait for the device. If one of them
// fails, or is given a batch that does not fit, all later work is skipped, and Losses, Read and
// Write return the error.
type Session struct {
	engine  engine.Engine
	spec    engine.Spec
	device  Device
	target  Target
	group   *Group
	notices []string
	queued  int       // losses that the engine holds
	losses  []float32 // losses taken from the engine, and not yet returned
	err     error
}

var errClosed = errors.New("the session is closed")

// Open starts a Session on the device that target selects. Write its Params before the first batch.
// A GPU must first agree with the CPU on a short batch of this model.
func Open(target Target, spec Spec) (*Session, error) {
	target.trial = spec.Trial
	share := privileged.Of(&target.privileges)
	return open(target, engine.Spec{
		Model: spec.Model, Rows: spec.Rows, Steps: spec.Steps,
		FirstRow: share.FirstRow, TotalRows: cmp.Or(share.TotalRows, spec.Rows),
		Dropout: spec.Dropout, Seed: spec.Seed, Resets: spec.Resets, Method: cmp.Or(spec.Method, engine.RMSprop), Training: true,
	})
}

func open(target Target, spec engine.Spec) (*Session, error) {
	if err := validate(spec); err != nil {
		return nil, err
	}
	if _, err := target.variantSettings(); err != nil {
		return nil, err
	}
	opened, err := target.open(spec)
	if err != nil {
		return nil, err
	}
	return &Session{engine: opened.Engine, spec: spec, device: opened.device, target: target, group: target.Group, notices: opened.notices}, nil
}

// Device is the device that s runs on.
func (s *Session) Device() Device { return s.device }

// Target returns the Target that s was opened with, but with the choice of device settled, so that
// another Session can be opened there without timing the devices again.
func (s *Session) Target() Target {
	t := s.target
	t.trial = false
	if t.Auto() {
		t.Backend, t.GPUID, t.automatic = s.device.Backend, new(s.device.GPUID), true
	}
	return t
}

// Notices says, for people, why the device and its kernels were chosen and others were not.
// It is empty if there was nothing to choose.
func (s *Session) Notices() []string { return s.notices }

// Backward computes a batch's loss and gradient, starting from the hidden state in Carry and advancing it.
// The step number chooses the dropout masks.
func (s *Session) Backward(b Batch, step uint64) {
	if s.admit(b) {
		s.engine.Backward(engine.Batch(b), step)
	}
}

// Update is one optimizer step, with the gradient of the last Backward.
func (s *Session) Update(o Optimizer) {
	if s.err == nil {
		s.engine.Update(engine.Optimizer(o))
	}
}

// KernelTime is one kernel's part of a training step.
type KernelTime struct {
	Kernel   string
	Launches int
	Time     time.Duration // of all its launches, by the device's clock
}

// Profile does the work of Backward and Update, waits, and returns each kernel's part in the
// order of first launch. The cpu back end launches nothing, so its list is empty.
func (s *Session) Profile(b Batch, step uint64, o Optimizer) ([]KernelTime, error) {
	e, ok := s.engine.(*gpu.Engine)
	if !ok {
		s.Backward(b, step)
		s.Update(o)
		return nil, s.err
	}
	var times []gpu.KernelTime
	if s.admit(b) {
		times, s.err = e.Profile(engine.Batch(b), step, engine.Optimizer(o))
	}
	var profile []KernelTime
	for _, t := range times {
		profile = append(profile, KernelTime(t))
	}
	return profile, s.err
}

// Eval computes a batch's loss without dropout, starting from EvalCarry and advancing it.
func (s *Session) Eval(b Batch) {
	if s.admit(b) {
		s.engine.Eval(engine.Batch(b))
	}
}

// admit reports whether the engine may run b, and makes room for its loss.
func (s *Session) admit(b Batch) bool {
	if s.err == nil {
		s.err = checkBatch(s.spec, b)
	}
	if s.queued == engine.MaxQueued {
		s.collect()
	}
	s.queued++
	return s.err == nil
}

func (s *Session) collect() {
	if s.err == nil {
		s.losses, s.err = s.engine.Losses(s.losses)
	}
	s.queued = 0
}

// Losses waits for the device, then appends to dst the loss of each batch since the last call:
// the mean, in nats, over the targets that count.
func (s *Session) Losses(dst []float32) ([]float32, error) {
	s.collect()
	dst = append(dst, s.losses...)
	s.losses = s.losses[:0]
	return dst, s.err
}

// HostBytes is how much of the host's memory s takes, once it has used all of it.
func (s *Session) HostBytes() uint64 { return s.engine.HostBytes() }

// Size is the number of values in a region.
func (s *Session) Size(r Region) int { return s.spec.Size(engine.Region(r)) }

// Read returns a copy of a region.
func (s *Session) Read(r Region) ([]float32, error) {
	values := make([]float32, s.Size(r))
	if err := s.ReadInto(values, r); err != nil {
		return nil, err
	}
	return values, nil
}

// ReadInto copies a region to dst, which must have its Size.
func (s *Session) ReadInto(dst []float32, r Region) error {
	if s.target.trial {
		return errors.New("a trial's results are unchecked, and cannot be read")
	}
	if err := s.checkRegion(r, dst); err != nil {
		return err
	}
	s.err = s.engine.Read(engine.Region(r), dst)
	return s.err
}

// Write replaces a region.
func (s *Session) Write(r Region, values []float32) error {
	if err := s.checkRegion(r, values); err != nil {
		return err
	}
	s.err = s.engine.Write(engine.Region(r), values)
	return s.err
}

func (s *Session) checkRegion(r Region, values []float32) error {
	if r < Params || r > EvalCarry {
		return fmt.Errorf("there is no region %d", r)
	}
	if len(values) != s.Size(r) {
		return fmt.Errorf("region %d holds %d values, not %d", r, s.Size(r), len(values))
	}
	return s.err
}

// Close frees the device's memory. Closing twice is harmless.
func (s *Session) Close() error {
	if errors.Is(s.err, errClosed) {
		return nil
	}
	s.err = errClosed
	return s.engine.Close()
}
