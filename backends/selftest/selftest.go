// Package selftest checks a device's arithmetic against an oracle: a float64 graph of the forward
// equations, whose gradients come from gorgonia's automatic differentiation. The same cases run
// on every device and kernel set.
package selftest

import (
	"iter"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/privileged"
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
	return runHere(target)
}

func runHere(target backends.Target) iter.Seq[Result] {
	privileged.Of(&target).Unchecked = true
	return run(targetDevice(target))
}

// device is all that the cases use of package backends, so that tests can plant faults in it.
type device interface {
	// inTurn returns the device with the variant of its kernels that has the given turn.
	inTurn(turn int) device
	open(spec engine.Spec) (session, error)
	openStream(config model.Config, params []float32, rows, steps int) (stream, error)
}

type session interface {
	Device() backends.Device
	Backward(b backends.Batch, step uint64)
	Update(o backends.Optimizer)
	Eval(b backends.Batch)
	Losses(dst []float32) ([]float32, error)
	Read(r backends.Region) ([]float32, error)
	Write(r backends.Region, values []float32) error
	Close() error
}

type stream interface {
	Feed(inputs []int32, resets []bool) ([]float32, error)
	Reset() error
	Close() error
}

type targetDevice backends.Target

func (d targetDevice) inTurn(turn int) device {
	target := backends.Target(d)
	privileged.Of(&target).Turn += turn
	return targetDevice(target)
}

func (d targetDevice) open(spec engine.Spec) (session, error) {
	target := backends.Target(d)
	shard := privileged.Of(&target)
	shard.FirstRow, shard.TotalRows = spec.FirstRow, spec.TotalRows
	return backends.Open(target, backends.Spec{
		Model: spec.Model, Rows: spec.Rows, Steps: spec.Steps,
		Dropout: spec.Dropout, Seed: spec.Seed, Resets: spec.Resets, Method: spec.Method,
	})
}

func (d targetDevice) openStream(config model.Config, params []float32, rows, steps int) (stream, error) {
	return backends.OpenStream(backends.Target(d), config, params, rows, steps)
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
