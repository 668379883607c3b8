// Package selftest checks a device's arithmetic against an oracle: a float64 graph of the forward
// equations, whose gradients come from gorgonia's automatic differentiation. The same cases run
// on every device and kernel set.
package selftest

import (
	"iter"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/model"
)

// Result is the outcome of one case. Err is nil if the device passed.
type Result struct {
	Name string
	Err  error
}

// Run checks the device that target selects, and yields each case's Result as it ends.
// On a GPU the cases take turns with the variants of its kernels, unless target names one.
// A target that leaves the choice open selects the CPU.
//
// After backends.IsolateDrivers, a GPU is checked in a child process. If its driver crashes or
// hangs there, that case fails, and is the last.
func Run(target backends.Target) iter.Seq[Result] {
	if target.Auto() {
		target.Backend = "cpu"
	}
	if devices, err := target.Devices(); err == nil && devices[0].Backend != "cpu" && child.Enabled() {
		return runInChild(target, devices[0])
	}
	return run(unchecked(target))
}

// device is all that the cases use of package session, so that tests can plant faults in it.
type device interface {
	// inTurn returns the device with the variant of its kernels that has the given turn.
	inTurn(turn int) device
	open(spec engine.Spec) (trainer, error)
	openStream(config model.Config, params []float32, rows, steps int) (stream, error)
}

type trainer interface {
	Device() backends.Device
	Backward(b engine.Batch, step uint64)
	Update(o engine.Optimizer)
	Eval(b engine.Batch)
	Losses(dst []float32) ([]float32, error)
	Read(r engine.Region) ([]float32, error)
	Write(r engine.Region, values []float32) error
	Close() error
}

type stream interface {
	Feed(inputs []int32, resets []bool) ([]float32, error)
	Reset() error
	Close() error
}

// realDevice is a device without the start-up check.
type realDevice struct{ request open.Request }

func unchecked(target backends.Target) realDevice {
	return realDevice{open.Request{Target: target, Unchecked: true}}
}

func (d realDevice) inTurn(turn int) device {
	d.request.Turn += turn
	return d
}

func (d realDevice) open(spec engine.Spec) (trainer, error) { return session.New(d.request, spec) }

func (d realDevice) openStream(config model.Config, params []float32, rows, steps int) (stream, error) {
	return session.NewStream(d.request, config, params, rows, steps)
}

var cells = model.Cells()

func run(d device) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for i, cell := range cells {
			for j, c := range cases {
				if !yield(Result{Name: c.nameFor(cell), Err: c.run(d.inTurn(i+j), cell)}) {
					return
				}
			}
		}
	}
}
