// Package session runs a model on a device: a Session trains, and a Stream predicts. It is not a stable API.
package session

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/mpi"
	"github.com/charrnn/charrnn/backends/internal/open"
)

// Session trains one model on one device. It is not safe for concurrent use.
//
// Backward, Update and Eval allocate nothing and need not wait for the device. If one of them
// fails, or is given a batch that does not fit, all later work is skipped, and Losses, Read and
// Write return the error.
type Session struct {
	engine  engine.Engine
	spec    engine.Spec
	device  backends.Device
	request open.Request
	notices []string
	queued  int       // losses that the engine holds
	losses  []float32 // losses taken from the engine, and not yet returned
	err     error
}

var errClosed = errors.New("the session is closed")

// Open starts a Session on the device that target selects. Write its Params before the first batch.
// A GPU must first agree with the CPU on a short batch of this model.
func Open(target backends.Target, spec Spec) (*Session, error) {
	return New(open.Request{Target: target}, spec)
}

// OpenTrial is Open for a Session that is only timed. Kernels that have passed their check against the CPU are
// then not checked again, so Read is refused.
func OpenTrial(target backends.Target, spec Spec) (*Session, error) {
	return New(open.Request{Target: target, Trial: true}, spec)
}

// New is Open with the settings that only the packages under backends can give.
func New(request open.Request, spec Spec) (*Session, error) {
	spec.Training = true
	spec.TotalRows = cmp.Or(spec.TotalRows, spec.Rows)
	spec.Method = spec.MethodName()
	return start(request, spec)
}

func start(request open.Request, spec Spec) (*Session, error) {
	if err := validate(spec); err != nil {
		return nil, err
	}
	opened, err := request.Open(spec)
	if err != nil {
		return nil, err
	}
	s := &Session{engine: opened.Engine, spec: spec, device: opened.Device, request: request, notices: opened.Notices}
	return s, nil
}

// Device is the device that s runs on.
func (s *Session) Device() backends.Device { return s.device }

// Target returns the Target that s was opened with, but with the choice of device settled, so that
// another Session can be opened there without timing the devices again.
func (s *Session) Target() backends.Target {
	t := s.request.Target
	if t.Auto() {
		t.Backend, t.GPUID, t.Fallback = s.device.Backend, new(s.device.GPUID), true
	}
	return t
}

// Notices says, for people, why the device and its kernels were chosen and others were not.
// It is empty if there was nothing to choose.
func (s *Session) Notices() []string { return s.notices }

// Sharing returns the size of each rank's shard of the batch, in rows, and the time that this rank has so
// far spent in communication, waiting included. Without a Group, rankRows is nil.
func (s *Session) Sharing() (rankRows []int, exchanging time.Duration) {
	group := s.request.Group
	if group == nil {
		return nil, 0
	}
	for rank := range group.Size() {
		_, rows := mpi.Shard(s.spec.Rows, rank, group.Size())
		rankRows = append(rankRows, rows)
	}
	return rankRows, group.World.CommTime
}

// Backward computes a batch's loss and gradient, starting from the hidden state in Carry and advancing it.
// The step number chooses the dropout masks.
func (s *Session) Backward(b Batch, step uint64) {
	if s.admit(b) {
		s.engine.Backward(b, step)
	}
}

// Update is one optimizer step, with the gradient of the last Backward.
func (s *Session) Update(o Optimizer) {
	if s.err == nil {
		s.engine.Update(o)
	}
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
	var times []KernelTime
	if s.admit(b) {
		times, s.err = e.Profile(b, step, o)
	}
	return times, s.err
}

// Eval computes a batch's loss without dropout, starting from EvalCarry and advancing it.
func (s *Session) Eval(b Batch) {
	if s.admit(b) {
		s.engine.Eval(b)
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
func (s *Session) Size(r Region) int { return s.spec.Size(r) }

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
	if s.request.Trial {
		return errors.New("a trial's results are unchecked, and cannot be read")
	}
	if err := s.checkRegion(r, dst); err != nil {
		return err
	}
	s.err = s.engine.Read(r, dst)
	return s.err
}

// Write replaces a region.
func (s *Session) Write(r Region, values []float32) error {
	if err := s.checkRegion(r, values); err != nil {
		return err
	}
	s.err = s.engine.Write(r, values)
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
