package open_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/cpu"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/model"
)

// small is the work that fake devices can do.
var small = session.Spec{
	Model: model.Config{Cell: model.LSTM, Vocab: 7, Hidden: 12, Layers: 2},
	Rows:  4, Steps: 6, Dropout: 0.25, Seed: 5,
}

// fake is a device whose driver reads from each sequence of launches what work is meant, and has
// the CPU's engine do it.
type fake struct {
	gpu.Info

	// Faults.
	allocErr, buildErr error
	kernelMaxGroup     int                               // This may be lower than the device's limit.
	launchMaxGroup     int                               // This limit shows only when the time loop is launched.
	spoil              func(map[engine.Region][]float32) // may change what a run has computed
	spoilOnly          string                            // If set, only a sequence with this kernel is spoiled.
	inert              bool                              // whether launches do nothing
	lost               bool
	onBuild            func() // is called at each module's first use
	onRun              func(fakeSequence)

	// What has happened.
	opens, closes, largestGroup int
	built                       []string
}

var errLost = errors.New("clEnqueueNDRangeKernel returned CL_DEVICE_NOT_AVAILABLE")

func newFake(name, kind string, maxGroup int) *fake {
	return &fake{Info: gpu.Info{
		Name: name, Type: kind, Driver: "fake 1.0",
		Memory: 1 << 30, MaxBuffer: 1 << 28, LocalBytes: 32 << 10, MaxGroup: maxGroup, Units: 8,
	}}
}

func newCard(name string) *fake { return newFake(name, gpu.Discrete, 256) }

func (f *fake) device() gpu.Device {
	return gpu.Device{Info: f.Info, Open: func() (gpu.Driver, error) {
		f.opens++
		return &fakeDriver{fake: f, buffers: [][]uint32{nil}}, nil
	}}
}

// list returns a back end of fakes, which the test must leave closed.
func list(t *testing.T, fakes ...*fake) func() ([]gpu.Device, error) {
	var devices []gpu.Device
	for _, f := range fakes {
		devices = append(devices, f.device())
		t.Cleanup(func() {
			if f.opens != f.closes {
				t.Errorf("%s was opened %d times and closed %d", f.Name, f.opens, f.closes)
			}
		})
	}
	return func() ([]gpu.Device, error) { return devices, nil }
}

// plugIn makes the fakes the only devices beside the CPU, as OpenCL's.
func plugIn(t *testing.T, fakes ...*fake) { open.UseBackends(t, nil, list(t, fakes...)) }

type fakeDriver struct {
	*fake
	buffers [][]uint32 // A gpu.Buffer is an index here.
	params  gpu.Arg
}

func (d *fakeDriver) Alloc(words int) (gpu.Buffer, error) {
	d.buffers = append(d.buffers, slices.Repeat([]uint32{math.MaxUint32}, words)) // NaNs
	return gpu.Buffer(len(d.buffers) - 1), d.allocErr
}

func (d *fakeDriver) Upload(dst gpu.Buffer, src []uint32) error {
	copy(d.buffers[dst], src)
	return nil
}

func (d *fakeDriver) Download(dst []uint32, src gpu.Buffer) error {
	if d.lost {
		return errLost
	}
	copy(dst, d.buffers[src])
	return nil
}

func (d *fakeDriver) Prepare(launches []gpu.Launch) (gpu.Sequence, error) {
	for _, l := range launches {
		if l.Kernel == "pack_weights" {
			d.params = l.Args[4]
		}
		if d.onBuild != nil && !slices.Contains(d.built, l.Module.Name) {
			d.built = append(d.built, l.Module.Name)
			d.onBuild()
		}
		d.largestGroup = max(d.largestGroup, l.Module.Group)
		if d.kernelMaxGroup > 0 && l.Module.Group > d.kernelMaxGroup {
			return nil, fmt.Errorf("%w: %s allows %d threads", gpu.ErrLimit, l.Kernel, d.kernelMaxGroup)
		}
	}
	return fakeSequence{d, launches}, d.buildErr
}

func (d *fakeDriver) Close() error {
	d.closes++
	return nil
}

type fakeSequence struct {
	*fakeDriver
	launches []gpu.Launch
}

func (s fakeSequence) Close() error { return nil }

// Time gives each launch a millisecond.
func (s fakeSequence) Time() ([]time.Duration, error) {
	return slices.Repeat([]time.Duration{time.Millisecond}, len(s.launches)), s.Run()
}

func (s fakeSequence) args(kernel string) []gpu.Arg {
	for _, l := range s.launches {
		if l.Kernel == kernel {
			return l.Args
		}
	}
	return nil
}

func (s fakeSequence) floats(arg gpu.Arg) []float32 {
	words := s.buffers[arg.Buffer]
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(words))), len(words))
}

// Run knows whole training steps and evaluations. Other sequences only repack the weights.
func (s fakeSequence) Run() error {
	if s.lost {
		return errLost
	}
	if s.onRun != nil {
		s.onRun(s)
	}
	if slices.ContainsFunc(s.launches, func(l gpu.Launch) bool {
		return l.Kernel == "recur_forward" && s.launchMaxGroup > 0 && l.Module.Group > s.launchMaxGroup
	}) {
		return gpu.ErrLimit
	}
	loss := s.args("softmax_loss") // results, logits, losses, batch, positions
	if loss == nil || s.inert {
		return nil
	}
	// The batch's header is the dropout key, the place for the losses, and the optimizer.
	const headerWords, stateArg, rowsArg = 20, 8, 10
	words, n, layer := s.buffers[loss[3].Buffer], int(loss[4].Word), slices.Concat(s.args("recur_forward"),
		s.args("step_begin"))
	var batch engine.Batch
	for i := range n {
		batch.Inputs, batch.Targets = append(batch.Inputs,
			int32(words[headerWords+i])), append(batch.Targets, int32(words[headerWords+n+i]))
	}
	rows := int(layer[rowsArg].Word)
	e, err := cpu.New(engine.Spec{
		Model: small.Model, Rows: rows, TotalRows: rows, Steps: n / rows,
		Dropout: small.Dropout, Seed: small.Seed, Training: true,
	}, "", 1)
	if err != nil {
		return err
	}
	regions := map[engine.Region][]float32{engine.Params: s.floats(s.params)}
	update := s.args("rmsprop") // params, grads, moments
	if update != nil {
		regions[engine.Carry], regions[engine.Moments] = s.floats(layer[stateArg]), s.floats(update[2])
	} else {
		regions[engine.EvalCarry] = s.floats(layer[stateArg])
	}
	for r, values := range regions {
		err = errors.Join(err, e.Write(r, values))
	}
	if update != nil {
		var step uint64
		for engine.StepKey(small.Seed, step) != words[0] {
			step++
		}
		header := s.floats(loss[3])
		e.Backward(batch, step)
		e.Update(engine.Optimizer{Rate: header[2], Decay: header[3], Clip: header[4], Norm: header[5]})
		regions[engine.Grads] = s.floats(update[1])
	} else {
		e.Eval(batch)
		regions[engine.LogProbs] = s.floats(loss[0])[:n*small.Model.Vocab]
	}
	for r, values := range regions {
		err = errors.Join(err, e.Read(r, values))
	}
	mean, lossErr := e.Losses(nil)
	copy(s.floats(loss[2])[words[1]:], slices.Repeat(mean, n))
	if s.spoil != nil && (s.spoilOnly == "" || s.args(s.spoilOnly) != nil) {
		regions[lossRegion] = s.floats(loss[2])[words[1]:][:n]
		s.spoil(regions)
	}
	return errors.Join(err, lossErr, e.Close())
}

// lossRegion stands for a batch's losses among the regions that a fake can spoil.
const lossRegion engine.Region = -1

// spoiling changes the last value of a region, whenever the device has computed that region.
func spoiling(r engine.Region, change func(float32) float32) func(map[engine.Region][]float32) {
	return func(regions map[engine.Region][]float32) {
		if values := regions[r]; values != nil {
			values[len(values)-1] = change(values[len(values)-1])
		}
	}
}

func shifted(x float32) float32 { return x + 0.25 }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("got %v, want %q in it", got, part)
		}
	}
}

// start returns a session of small that ends with the test.
func start(t *testing.T, target backends.Target) *session.Session {
	t.Helper()
	s, err := session.Open(target, small)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// refusal returns the error for a target that must not open.
func refusal(t *testing.T, target backends.Target) error {
	t.Helper()
	s, err := session.Open(target, small)
	if err == nil {
		t.Errorf("%s was opened", s.Device())
		must(t, s.Close())
	}
	return err
}

var (
	onCPU    = backends.Target{Backend: "cpu"}
	onOpenCL = backends.Target{Backend: "opencl"}
)
