package open_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/train"
)

const fakeStepTime = 500 * time.Microsecond

// timedDriver computes nothing. It copies memory, and its queue takes time as a card's does.
type timedDriver struct {
	free    []uint32
	buffers [][]uint32
	idleAt  time.Time
}

type timedSequence struct {
	*timedDriver
	gpu.Sequence // nil: the benchmark does not call Time
	takes        time.Duration
}

func (d *timedDriver) Alloc(words int) (gpu.Buffer, error) {
	d.buffers, d.free = append(d.buffers, d.free[:words]), d.free[words:]
	return gpu.Buffer(len(d.buffers)), nil
}

func (d *timedDriver) Upload(dst gpu.Buffer, src []uint32) error {
	const uploadsInFlight = 8
	time.Sleep(time.Until(d.idleAt) - uploadsInFlight*fakeStepTime)
	copy(d.buffers[dst-1], src)
	return nil
}

// Download spins, as CUDA does.
func (d *timedDriver) Download(dst []uint32, src gpu.Buffer) error {
	for time.Now().Before(d.idleAt) {
		continue
	}
	copy(dst, d.buffers[src-1])
	return nil
}

// Prepare gives all work but a training step a third of its time.
func (d *timedDriver) Prepare(launches []gpu.Launch) (gpu.Sequence, error) {
	if slices.ContainsFunc(launches, func(l gpu.Launch) bool { return l.Kernel == "weight_gradient" }) {
		return timedSequence{timedDriver: d, takes: fakeStepTime}, nil
	}
	return timedSequence{timedDriver: d, takes: fakeStepTime / 3}, nil
}

func (d *timedDriver) Close() error  { return nil }
func (s timedSequence) Close() error { return nil }

func (s timedSequence) Run() error {
	s.idleAt = time.Now().Add(max(time.Until(s.idleAt), 0) + s.takes)
	return nil
}

// BenchmarkABudgetOnAFastCard reports the share of ten seconds that goes to training steps. The rest is the host's
// work: reading, choosing the device, planning, the start-up check, validating and saving.
func BenchmarkABudgetOnAFastCard(b *testing.B) {
	const budget = 10 * time.Second
	info := gpu.Info{
		Name: "card", Type: gpu.Discrete, Memory: 1 << 36, MaxBuffer: 1 << 36,
		LocalBytes: 227 << 10, MaxGroup: 1024, Units: 132, Capability: 90,
	}
	// A card's memory costs the host no page faults, so this is touched now. One driver is open at a time.
	memory := slices.Repeat([]uint32{1}, 64<<20)
	card := gpu.Device{Info: info, Open: func() (gpu.Driver, error) {
		return &timedDriver{free: memory, idleAt: time.Now()}, nil
	}}
	open.UseBackends(b, func() ([]gpu.Device, error) { return []gpu.Device{card}, nil }, nil)
	open.ForgiveWrongResults(b)

	// With any less text than this, the budget would end early.
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, 1_250_000)
	for i := range text {
		text[i] = byte('0' + random.IntN(65))
	}
	job := train.Job{Options: train.Defaults(), Text: string(text)}
	job.Options.RNNSize, job.Options.BatchSize, job.Options.SeqLength = 464, 25, 64
	job.Budget, job.Given = budget, []string{"rnn_size", "num_layers", "batch_size", "seq_length"}
	// An earlier run leaves the cache warm.
	earlier := job
	earlier.Options.CheckpointDir, earlier.Options.MaxIters = b.TempDir(), 1
	if _, err := earlier.Run(b.Context()); err != nil {
		b.Fatal(err)
	}
	steps := 0
	for b.Loop() {
		job.Options.CheckpointDir = b.TempDir()
		result, err := job.Run(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		steps += result.Step
	}
	b.ReportMetric(100*float64(steps)*fakeStepTime.Seconds()/max(b.Elapsed(), time.Duration(b.N)*budget).Seconds(),
		"%training")
}
