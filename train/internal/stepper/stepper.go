// Package stepper feeds a corpus to a device, on a schedule. Training, scoring and timing all go through it.
package stepper

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/batch"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train/options"
)

const (
	// CollectEvery is how long steps are queued before their losses are fetched, which waits for the device.
	CollectEvery = 100 * time.Millisecond
)

// Setup is what a Stepper is made from.
type Setup struct {
	Target  backends.Target
	Text    string // If it is set, it stands for the option Data.
	Stdin   io.Reader
	Notify  func(string)
	Corpus  *corpus.Corpus
	HeldOut checkpoints.HeldOut
	Trial   bool // It says whether the steps are only timed.
}

// Load sets Corpus to the one that o describes.
func (s *Setup) Load(ctx context.Context, o corpus.Options) (err error) {
	if s.Ranks().Size() > 1 && s.ReadsStdin(o) {
		return options.Invalid("data", "or -val_data cannot be standard input with several ranks; name a file")
	}
	stdin := s.Stdin
	if s.Text != "" {
		o.Data, stdin = "-", strings.NewReader(s.Text)
	}
	s.Corpus, err = corpus.Load(ctx, o, stdin, s.Notify)
	return err
}

// ReadsStdin reports whether Load would read standard input, which can be done only once.
func (s Setup) ReadsStdin(o corpus.Options) bool {
	hasStdin := func(source string) bool { return slices.Contains(strings.Split(source, corpus.SourceSeparator), "-") }
	return s.Text == "" && hasStdin(o.Data) || hasStdin(o.ValData)
}

// Stepper is an open Session, with the batches of a run.
type Stepper struct {
	*session.Session
	Model      model.Config
	Splits     batch.Splits
	Schedule   Schedule
	ValBatches int // A validation scores so many of Splits.Val.

	ranks  Ranks
	batch  session.Batch
	losses []float32
}

// Open opens a device, and says how it was chosen. The parameters are yet to be written.
func (s Setup) Open(o options.Options) (*Stepper, error) {
	splits, err := o.Split(s.Corpus, s.HeldOut)
	if err != nil {
		return nil, err
	}
	open := session.Open
	if s.Trial {
		open = session.OpenTrial
	}
	config := o.Config(s.Corpus.Vocab.Size())
	s.Target.Precision, s.Target.Variant = o.Precision, o.Variant
	opened, err := open(s.Target, session.Spec{
		Model: config, Rows: o.BatchSize, Steps: o.SeqLength, Resets: o.NeedsResets(),
		Dropout: float32(o.Dropout), Seed: uint64(o.Seed), Method: o.Optim,
		MuonSteps: o.MuonSteps, MuonRows: o.MuonRows,
	})
	if err != nil {
		return nil, err
	}
	for _, notice := range opened.Notices() {
		s.Notify(notice)
	}
	positions := o.BatchSize * o.SeqLength
	buffer := session.Batch{Inputs: make([]int32, positions), Targets: make([]int32, positions)}
	if o.NeedsResets() {
		buffer.Resets = make([]bool, positions)
	}
	return &Stepper{
		Session: opened, Model: config, Splits: splits, Schedule: NewSchedule(o, splits.Train.Len()),
		ValBatches: o.ValBatches(splits.Val.Len()),
		ranks:      s.Ranks(), batch: buffer,
	}, nil
}

// InitialParams returns the weights that a new model starts from.
func (s *Stepper) InitialParams() []float32 {
	o := &s.Schedule.planned
	if o.Init == "scaled" {
		return s.Model.InitScaled(uint64(o.Seed))
	}
	return s.Model.Init(uint64(o.Seed))
}

// SaveBytes is the host's memory that one save takes: a copy of each float32 that it writes.
func (s *Stepper) SaveBytes() uint64 {
	return 4 * uint64(s.Size(session.Params)+s.Size(session.Moments)+s.Size(session.Carry))
}

// fill makes s.batch the batch with the given index, and returns the number of its targets.
func (s *Stepper) fill(batches batch.Batches, i int) int {
	batches.Fill(i, s.batch.Inputs, s.batch.Targets, s.batch.Resets)
	targets := len(s.batch.Targets)
	for k, target := range s.batch.Targets {
		if target == batch.NoTarget {
			s.batch.Targets[k] = session.NoTarget
			targets--
		}
	}
	return targets
}

// Step queues a training step, counted from 1. Its batch, masks and rate depend on that number alone.
func (s *Stepper) Step(step int) {
	s.fill(s.Splits.Train, step-1)
	s.Backward(s.batch, uint64(step))
	s.Update(s.Schedule.Update(step))
}

// ProfileStep takes a training step, and times each of its kernels.
func (s *Stepper) ProfileStep(step int) ([]session.KernelTime, error) {
	s.fill(s.Splits.Train, step-1)
	return s.Profile(s.batch, uint64(step), s.Schedule.Update(step))
}

// Wait returns the losses of the queued batches, which are valid until the next call.
func (s *Stepper) Wait() (losses []float32, err error) {
	s.losses, err = s.Losses(s.losses[:0])
	return s.losses, err
}

// TimeStep writes the initial weights, trains for about so long, and returns the least time that a step took.
func (s *Stepper) TimeStep(ctx context.Context, limit time.Duration) (time.Duration, error) {
	if err := s.Write(session.Params, s.InitialParams()); err != nil {
		return 0, err
	}
	return s.ranks.Clock(ctx).Least(limit, s.TimedSteps(ctx))
}

// TimedSteps is work that trains on, from the first step. It ends early if any rank's ctx does.
func (s *Stepper) TimedSteps(ctx context.Context) timing.Work {
	taken := 0
	return func(n int) error {
		for range n {
			if _, err := s.ranks.Poll(ctx); err != nil {
				return err
			}
			taken++
			s.Step(taken)
		}
		_, err := s.Wait()
		return err
	}
}

// TimedEvals is a timing.Work that scores the last batch again and again.
func (s *Stepper) TimedEvals(n int) error {
	for range n {
		s.Eval(s.batch)
	}
	_, err := s.Wait()
	return err
}

// Score returns the mean loss of the symbols in the first count batches, and their number. If those hold no
// target, it reads on to the first that does. It starts from a zero state, and leaves the state of training alone.
// No training step may be queued. Now and then it calls progress with the share done.
func (s *Stepper) Score(
	ctx context.Context, batches batch.Batches, count int, progress func(done float64),
) (loss float64, symbols int, err error) {
	if err := s.Write(session.EvalCarry, make([]float32, s.Size(session.EvalCarry))); err != nil {
		return 0, 0, err
	}
	var targets []int // Each queued batch's loss is a mean over so many.
	var sum float64
	var collected time.Time
	for i := 0; i < count; i++ {
		now, stop := s.ranks.Poll(ctx)
		if stop != nil {
			return 0, 0, stop
		}
		if len(targets) == 0 {
			collected = now
		}
		targets = append(targets, s.fill(batches, i))
		s.Eval(s.batch)
		if i == count-1 && symbols == 0 && slices.Max(targets) == 0 {
			count = min(count+1, batches.Len())
		}
		if i < count-1 && now.Sub(collected) < CollectEvery {
			continue
		}
		losses, err := s.Wait()
		if err != nil {
			return 0, 0, err
		}
		for k, loss := range losses {
			sum += float64(loss) * float64(targets[k])
			symbols += targets[k]
		}
		targets = targets[:0]
		progress(float64(i+1) / float64(count))
	}
	return sum / float64(symbols), symbols, nil
}

// MatmulWeights counts the weights that a symbol is multiplied by. The first layer's input is a lookup instead.
func MatmulWeights(config model.Config) float64 {
	layout := config.Layout()
	weights := layout.DecoderWeight.Len() - layout.Layers[0].WeightIH.Len()
	for _, layer := range layout.Layers {
		weights += layer.WeightIH.Len() + layer.WeightHH.Len()
	}
	return float64(weights)
}
