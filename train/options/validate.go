package options

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/model"
)

// Invalid returns a *model.FieldError, whose reason reads on from the option's name.
func Invalid(name, format string, args ...any) error {
	return &model.FieldError{Name: name, Reason: fmt.Sprintf(format, args...)}
}

// Validate returns a *model.FieldError for the first option that a run cannot have.
func (o Options) Validate() error {
	for _, f := range Fields {
		if err := f.check(o); err != nil {
			return err
		}
	}
	const slack = 1e-9 // This forgives the rounding in two fractions that add up to 1.
	_, _, isShape := parseShape(o.HoldoutBatch)
	_, plansParse := ParseReplanned(o.Replanned)
	switch {
	case o.TrainFrac+o.ValFrac > 1+slack:
		return Invalid("train_frac", "%v and -val_frac %v add up to more than 1; give only one, and the other follows",
			o.TrainFrac, o.ValFrac)
	case o.HoldoutBatch != "" && !isShape:
		return Invalid("holdout_batch", "must be a batch size and a length, as in 50x50, not %q", o.HoldoutBatch)
	case !plansParse:
		return Invalid("replanned", "must be a list of STEP:END, with rising steps that do not pass their ends")
	case o.WeightDecay != 0 && o.Optim == "rmsprop":
		return Invalid("weight_decay", "must be 0 unless -optim is adamw or muon, not %v", o.WeightDecay)
	case o.DecoderDecay != 0 && o.Optim == "rmsprop":
		return Invalid("decoder_decay", "must be 0 unless -optim is adamw or muon, not %v", o.DecoderDecay)
	case o.MuonSteps != 3 && o.MuonSteps != 5:
		return Invalid("muon_steps", "must be 3 or 5, not %d", o.MuonSteps)
	case strings.ContainsAny(o.Savefile, `/\`):
		return Invalid("savefile", "must be a name without a folder (that is -checkpoint_dir), not %q", o.Savefile)
	}
	return cmp.Or(o.Config(1).Validate(), o.Options.Validate())
}

// check applies the tags "oneof" and "range".
func (f Field) check(o Options) error {
	value, choices := f.in(&o), f.choices()
	if len(choices) > 0 && !slices.Contains(choices, value.String()) {
		return Invalid(f.Name, "must be %s, not %q", quote.Or(choices), value)
	}
	interval, isBounded := f.tag.Lookup("range")
	if !isBounded {
		return nil
	}
	x, _ := strconv.ParseFloat(fmt.Sprint(value), 64) // It is a number.
	inside, words := within(x, interval)
	if !inside {
		return Invalid(f.Name, "must be %s, not %v", words, value)
	}
	// Devices compute in float32, where a number may become zero or infinite, or reach an end of its range.
	rounded := float64(float32(x))
	inside, _ = within(rounded, interval)
	if value.CanFloat() && (!inside || math.IsInf(rounded, 0) || rounded == 0 && x != 0) {
		return Invalid(f.Name, "must be %s as a float32, which makes %v of %v", words, rounded, x)
	}
	return nil
}

// within reports whether x lies in an interval such as "[0,1)" or "(0,)", and puts that into words. NaN lies in none.
func within(x float64, interval string) (inside bool, words string) {
	from, to, _ := strings.Cut(interval[1:len(interval)-1], ",")
	low, _ := strconv.ParseFloat(from, 64)
	high, _ := strconv.ParseFloat(to, 64)
	inside, words = x >= low, "at least "+from
	if interval[0] == '(' {
		inside, words = x > low, "more than "+from
	}
	switch {
	case to == "":
		return inside, words
	case strings.HasSuffix(interval, ")"):
		return inside && x < high, words + " and less than " + to
	}
	return inside && x <= high, words + " and at most " + to
}

// EarlierEnd is an entry of Options.Replanned. Up to the step Until, the schedule was to end at the step End.
type EarlierEnd struct{ Until, End int }

// ParseReplanned reads a list such as "900:3000,2100:2900".
func ParseReplanned(list string) (ends []EarlierEnd, ok bool) {
	last := 0
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		var e EarlierEnd
		_, err := fmt.Sscanf(entry+"\n", "%d:%d\n", &e.Until, &e.End)
		if err != nil || e.Until <= last || e.End < e.Until {
			return nil, false
		}
		ends = append(ends, e)
		last = e.Until
	}
	return ends, true
}

// change returns the first option with a trait in which o differs from was, and says how. The name is "" if none does.
func (o Options) change(was Options, trait Trait) (name, how string) {
	for _, f := range Fields {
		before, now := f.Get(was), f.Get(o)
		if !f.Is(trait) || before == now {
			continue
		}
		if before == "" || now == "" {
			return f.Name, fmt.Sprintf("cannot change from %q to %q", before, now)
		}
		return f.Name, fmt.Sprintf("cannot change from %v to %v", before, now)
	}
	return "", ""
}

// CheckResumes refuses the changes that would leave a run's weights, state or place in the corpus without meaning.
func (o Options) CheckResumes(was Options) error {
	name, how := o.withStripShape().change(was.withStripShape(), Fixed)
	switch {
	case o.InitFrom != was.InitFrom:
		return Invalid("init_from", "starts a new run and -resume continues one; give only one of them")
	case (o.ValData == "") != (was.ValData == ""):
		name, how = "val_data", "cannot be added or dropped"
	case name == "":
		return nil
	}
	return Invalid(name, "%s in a resumed run; leave it out, or start a new run", how)
}
