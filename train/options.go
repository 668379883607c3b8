package train

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/model"
)

// Options describes a run, and is recorded in its checkpoints. Start from Defaults.
// The JSON names are the names of the command's flags.
type Options struct {
	Data     string `json:"data"`     // a source for data.Load
	Encoding string `json:"encoding"` // as in data.LoadOptions
	// Lines makes the corpus a list, whose items are learnt apart from each other. A run records it for
	// every list. It and the next seven options are as in data.LoadOptions.
	Lines     bool   `json:"lines"`
	Column    string `json:"column"`
	Items     string `json:"items"`
	Separator string `json:"separator"`
	Label     string `json:"label"`
	Recursive bool   `json:"recursive"`
	MinCount  int    `json:"min_count"`
	Unique    bool   `json:"unique"`

	// InitFrom is a checkpoint, or a folder of them, whose weights the run starts from.
	// Its architecture replaces Model, RNNSize and NumLayers. Without Data, the corpus is its run's.
	// On that corpus, the options that read and split it are its run's too.
	InitFrom  string     `json:"init_from"`
	Model     model.Cell `json:"model"`
	RNNSize   int        `json:"rnn_size"`
	NumLayers int        `json:"num_layers"`

	// BatchSize and SeqLength shrink if the corpus is too small for them.
	BatchSize int     `json:"batch_size"`
	SeqLength int     `json:"seq_length"`
	TrainFrac float64 `json:"train_frac"`
	ValFrac   float64 `json:"val_frac"` // 0 for no validation
	// Holdout is where a text's held-out part lies: strips, at the end of each row of the batches as
	// in char-rnn, or tail, at the end of the text.
	Holdout string `json:"holdout"`
	// HoldoutBatch, such as "50x50", is the BatchSize and SeqLength by which strips are cut. It shrinks
	// as they would. Empty stands for the run's own. Only strips of a text depend on it.
	HoldoutBatch string `json:"holdout_batch"`
	// ValData is a source to validate on. With it all of Data trains, whatever the four options above.
	ValData string `json:"val_data"`

	// Shuffle cuts a text into chunks of this many sequences, which each epoch reads in a new order,
	// each from a zero state. With 0, a row reads on through the text, as in char-rnn.
	Shuffle int `json:"shuffle"`

	Init  string `json:"init"`  // uniform for model.Config.Init, or scaled for InitScaled
	Optim string `json:"optim"` // rmsprop, adamw or muon
	// Schedule is step, for the two options on decay below, or linear: a constant learning rate that decays to
	// zero over the last 70% of MaxEpochs.
	Schedule string `json:"schedule"`
	// Replanned lists the ends that a linear schedule had before MaxEpochs, as in "900:3000,2100:2900":
	// up to step 900, the learning rate decayed towards zero at step 3000. A Budget sets it when the speed changes.
	Replanned   string  `json:"replanned"`
	Warmup      int     `json:"warmup"`       // steps of linear learning rate warm-up
	WeightDecay float64 `json:"weight_decay"` // for adamw and muon
	// EmbeddingRate is the multiple of the learning rate that adamw and muon give the first layer's input weights.
	EmbeddingRate float64 `json:"embedding_rate"`
	GradNorm      float64 `json:"grad_norm"` // the L2 norm that the mean loss's gradient is clipped to; 0 for none

	LearningRate           float64 `json:"learning_rate"`
	LearningRateDecay      float64 `json:"learning_rate_decay"`       // multiplies the learning rate at an epoch's end
	LearningRateDecayAfter float64 `json:"learning_rate_decay_after"` // the first epoch whose end does so
	DecayRate              float64 `json:"decay_rate"`                // of the squared-gradient average: RMSprop's alpha, Adam's beta2
	GradClip               float64 `json:"grad_clip"`
	Dropout                float64 `json:"dropout"`
	Seed                   int64   `json:"seed"`
	Precision              string  `json:"precision"` // replaces Job.Target's
	// Variant replaces Job.Target's, if it is set. A run records the one that it has used.
	Variant string `json:"variant"`

	MaxEpochs float64 `json:"max_epochs"`
	MaxIters  int     `json:"max_iters"` // the last step; 0 leaves it to MaxEpochs

	EvalValEvery  int    `json:"eval_val_every"` // steps between validations, each of which saves
	EvalIters     int    `json:"eval_iters"`     // the most batches in a validation; 0 for up to 2.5 million symbols
	CheckpointDir string `json:"checkpoint_dir"`
	Savefile      string `json:"savefile"` // a part of each checkpoint's name
	Keep          int    `json:"keep"`     // checkpoints kept beside the best; 0 keeps all

	// AccurateGPUTiming waits for the device after each step, so that each has its own time.
	AccurateGPUTiming bool `json:"accurate_gpu_timing"`
}

// Defaults returns char-rnn's defaults.
func Defaults() Options {
	return Options{
		Encoding: "auto",
		Model:    model.LSTM, RNNSize: 128, NumLayers: 2,
		BatchSize: 50, SeqLength: 50, TrainFrac: 0.95, ValFrac: 0.05, Holdout: "strips",
		Init: "uniform", Optim: "rmsprop", Schedule: "step", EmbeddingRate: 5,
		LearningRate: 2e-3, LearningRateDecay: 0.97, LearningRateDecayAfter: 10,
		DecayRate: 0.95, GradClip: 5, Seed: 123, Precision: "fp32",
		MaxEpochs:    50,
		EvalValEvery: 1000, CheckpointDir: "cv", Savefile: "lstm",
	}
}

// Recorded returns the options of the run that wrote c, with defaults for any that c lacks.
func Recorded(c *checkpoints.Checkpoint) (Options, error) {
	o := Defaults()
	if c.List != nil {
		// A bare export has only these. A run that records no such option counted each item once.
		o.Items, o.Separator = c.List.Items, c.List.Separator
		o.Unique = c.Run != nil
	}
	if c.Run != nil && len(c.Run.Options) > 0 {
		if err := json.Unmarshal(c.Run.Options, &o); err != nil {
			return o, fmt.Errorf("the checkpoint's options cannot be read: %w", err)
		}
	}
	o.setArchitecture(c.Model)
	o.Lines = c.List != nil
	o.EmbeddingRate = cmp.Or(o.EmbeddingRate, Defaults().EmbeddingRate) // In a record, 0 stands for the default.
	return o, nil
}

// byName returns the options by their JSON names. They must hold no NaN, as valid ones do not.
func (o Options) byName() (values map[string]json.RawMessage) {
	text, _ := json.Marshal(o)
	_ = json.Unmarshal(text, &values)
	return values
}

// OptionError is an option that a run cannot have.
type OptionError struct {
	Name   string // the option's JSON name
	Reason string
}

func (e *OptionError) Error() string { return "-" + e.Name + " " + e.Reason }

// fracSlack forgives the rounding in two fractions that add up to 1.
const fracSlack = 1e-9

// Validate returns an *OptionError for the first option that is out of range.
func (o Options) Validate() error {
	if field, ok := errors.AsType[*model.FieldError](cmp.Or(o.config(1).Validate(), o.LoadOptions().Validate())); ok {
		return (*OptionError)(field)
	}
	// Devices compute in float32, where a number may become zero or infinite. NaN fails every rule.
	positive := func(x float64) bool { return x <= math.MaxFloat32 && float32(x) > 0 }
	belowOne := func(x float64) bool { return x >= 0 && float32(x) < 1 }
	_, _, isShape := parseShape(o.HoldoutBatch)
	for _, rule := range []struct {
		name  string
		value any
		ok    bool
		want  string
	}{
		{"batch_size", o.BatchSize, o.BatchSize > 0, "at least 1"},
		{"seq_length", o.SeqLength, o.SeqLength > 0, "at least 1"},
		{"val_frac", o.ValFrac, belowOne(o.ValFrac), "at least 0 and less than 1"},
		{"train_frac", o.TrainFrac, o.TrainFrac > 0 && o.TrainFrac <= 1, "more than 0 and at most 1"},
		{"holdout", o.Holdout, slices.Contains([]string{"strips", "tail", ""}, o.Holdout), "strips or tail"},
		{"holdout_batch", o.HoldoutBatch, isShape || o.HoldoutBatch == "", "a batch size and a sequence length, as in 50x50"},
		{"init", o.Init, o.Init == "uniform" || o.Init == "scaled", "uniform or scaled"},
		{"optim", o.Optim, slices.Contains(backends.Methods(), o.Optim), oneOf(backends.Methods())},
		{"schedule", o.Schedule, o.Schedule == "step" || o.Schedule == "linear", "step or linear"},
		{"shuffle", o.Shuffle, o.Shuffle >= 0 && o.Shuffle <= math.MaxInt32, "a number of sequences, or 0 for none"},
		{"replanned", o.Replanned, validReplanned(o.Replanned), "a list of STEP:END, with rising steps that do not pass their ends"},
		{"eval_iters", o.EvalIters, o.EvalIters >= 0, "a number of batches, or 0 for no limit"},
		{"warmup", o.Warmup, o.Warmup >= 0, "a number of steps, 0 or more"},
		{"weight_decay", o.WeightDecay, o.WeightDecay == 0 || o.Optim != "rmsprop", "0 unless -optim is adamw or muon"},
		{"weight_decay", o.WeightDecay, o.WeightDecay == 0 || positive(o.WeightDecay), "0 or a positive float32"},
		{"embedding_rate", o.EmbeddingRate, positive(o.EmbeddingRate), "a positive float32"},
		{"grad_norm", o.GradNorm, o.GradNorm == 0 || positive(o.GradNorm), "a positive float32, or 0 for no limit"},
		{"learning_rate", o.LearningRate, positive(o.LearningRate), "a positive float32"},
		{"learning_rate_decay", o.LearningRateDecay, o.LearningRateDecay > 0 && o.LearningRateDecay <= 1, "more than 0 and at most 1"},
		{"learning_rate_decay_after", o.LearningRateDecayAfter, o.LearningRateDecayAfter == 0 || positive(o.LearningRateDecayAfter), "a number of epochs, 0 or more"},
		{"decay_rate", o.DecayRate, o.DecayRate > 0 && belowOne(o.DecayRate), "more than 0 and less than 1"},
		{"grad_clip", o.GradClip, positive(o.GradClip), "a positive float32"},
		{"dropout", o.Dropout, belowOne(o.Dropout), "at least 0 and less than 1"},
		{"precision", o.Precision, slices.Contains([]string{"fp32", "tf32", "fp16", "bf16", "auto"}, o.Precision), "fp32, tf32, fp16, bf16 or auto"},
		{"max_epochs", o.MaxEpochs, positive(o.MaxEpochs), "a positive number"},
		{"max_iters", o.MaxIters, o.MaxIters >= 0, "at least 1, or 0 for no limit"},
		{"eval_val_every", o.EvalValEvery, o.EvalValEvery > 0, "at least 1"},
		{"checkpoint_dir", `""`, o.CheckpointDir != "", "a folder"},
		{"savefile", o.Savefile, !strings.ContainsAny(o.Savefile, `/\`), "a name without a folder (that is -checkpoint_dir)"},
		{"keep", o.Keep, o.Keep >= 0, "at least 1, or 0 to keep all"},
	} {
		if x, isFloat := rule.value.(float64); !rule.ok && isFloat && x > math.MaxFloat32 {
			return &OptionError{rule.name, fmt.Sprintf("is too large at %v; it must be %s, and under 3e38", x, rule.want)}
		}
		if !rule.ok {
			return &OptionError{rule.name, fmt.Sprintf("must be %s, not %v", rule.want, rule.value)}
		}
	}
	if o.TrainFrac+o.ValFrac > 1+fracSlack {
		return &OptionError{"train_frac", fmt.Sprintf("%v and -val_frac %v add up to more than 1; give only one, and the other follows", o.TrainFrac, o.ValFrac)}
	}
	return nil
}

func oneOf(names []string) string {
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// checkResumes refuses the changes that would leave c's weights, state or place in the corpus
// without meaning.
func (o Options) checkResumes(c *checkpoints.Checkpoint) error {
	was, err := Recorded(c)
	if err != nil {
		return err
	}
	for _, fixed := range []struct {
		name     string
		now, was any
	}{
		{"model", o.Model, was.Model},
		{"rnn_size", o.RNNSize, was.RNNSize},
		{"num_layers", o.NumLayers, was.NumLayers},
		{"optim", o.Optim, was.Optim},
		{"batch_size", o.BatchSize, was.BatchSize},
		{"seq_length", o.SeqLength, was.SeqLength},
		{"shuffle", o.Shuffle, was.Shuffle},
		{"val_frac", o.ValFrac, was.ValFrac},
		{"train_frac", o.TrainFrac, was.TrainFrac},
		{"holdout", cmp.Or(o.Holdout, "strips"), cmp.Or(was.Holdout, "strips")},
		{"holdout_batch", formatShape(o.stripShape()), formatShape(was.stripShape())},
		{"encoding", o.Encoding, was.Encoding},
	} {
		if fixed.now != fixed.was {
			return cannotChange(fixed.name, fixed.was, fixed.now)
		}
	}
	if o.InitFrom != was.InitFrom {
		return &OptionError{"init_from", "starts a new run and -resume continues one; give only one of them"}
	}
	return nil
}

func cannotChange(name string, was, now any) error {
	if was == "" || now == "" {
		was, now = fmt.Sprintf("%q", was), fmt.Sprintf("%q", now)
	}
	return &OptionError{name, fmt.Sprintf("cannot change from %v to %v in a resumed run; leave it out, or start a new run", was, now)}
}

var errNoRun = errors.New("the checkpoint holds weights but no run to resume; start a new run from it with -init_from")

func (o *Options) setArchitecture(c model.Config) {
	o.Model, o.RNNSize, o.NumLayers = c.Cell, c.Hidden, c.Layers
}

func (o Options) config(vocab int) model.Config {
	return model.Config{Cell: o.Model, Vocab: vocab, Hidden: o.RNNSize, Layers: o.NumLayers}
}

func (o Options) initialParams(config model.Config) []float32 {
	if o.Init == "scaled" {
		return config.InitScaled(uint64(o.Seed))
	}
	return config.Init(uint64(o.Seed))
}
