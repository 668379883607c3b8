package options

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/model"
)

// request parses flags that are written as -name=value, or alone for a switch.
func request(line string) (Request, error) {
	var flags flag.FlagSet
	var given []string
	o := Defaults()
	o.Declare(&flags, "train")
	if err := flags.Parse(strings.Fields(line)); err != nil {
		return Request{}, err
	}
	flags.Visit(func(f *flag.Flag) { given = append(given, f.Name) })
	return NewRequest(o, given)
}

// over lays flags over base, and validates the result.
func over(base Options, line string) (Options, error) {
	r, err := request(line)
	if err != nil {
		return base, err
	}
	o, err := r.Over(base)
	return o, errors.Join(err, o.Validate())
}

func parsed(t *testing.T, line string) Options {
	t.Helper()
	o, err := over(Defaults(), line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return o
}

func refused(err error) string {
	if field, ok := errors.AsType[*model.FieldError](err); ok {
		return field.Name
	}
	return fmt.Sprint(err)
}

// A misspelt tag would otherwise go unnoticed.
func TestEachDeclarationIsWhole(t *testing.T) {
	traits := []Trait{Fixed, Inherited, Corpus, Split, Recipe, Path, Once, Nonempty, Caseless}
	var flags flag.FlagSet
	o := Defaults()
	o.Declare(&flags, "train")
	for _, f := range Fields {
		declared := flags.Lookup(f.Name)
		if declared == nil || f.tag.Get("help") == "" {
			t.Fatalf("%q is no flag, or has no help", f.Name)
		}
		if want, ok := f.tag.Lookup("default"); ok && declared.DefValue != want {
			t.Errorf("the default of %s is %s, not %s", f.Name, declared.DefValue, want)
		}
		for _, word := range f.words("is") {
			if !slices.Contains(traits, Trait(word)) {
				t.Errorf("%s has the unknown trait %s", f.Name, word)
			}
		}
		if others := (Given{"bench", "classify", "eval"}).Without(f.words("for")); len(others) > 0 {
			t.Errorf("%s is for the unknown commands %s", f.Name, others)
		}
	}
}

// Each option that is fixed, recorded or repeated is so through its declaration alone.
func TestAnyOptionIsGivenFixedAndRepeatedByItsTags(t *testing.T) {
	for _, f := range Fields {
		o := Defaults()
		switch value := f.in(&o); value.Kind() {
		case reflect.Bool:
			value.SetBool(true)
		case reflect.String:
			value.SetString("3x3")
		case reflect.Float64:
			value.SetFloat(0.123)
		default:
			value.SetInt(7)
		}
		r, err := NewRequest(o, nil)
		if err != nil || !slices.Equal(r.Given, Given{f.Name}) {
			t.Errorf("changing %s gives %v (%v)", f.Name, r.Given, err)
		}
		if !slices.Contains(strings.Fields(o.Command("cpu", -1)), "-"+f.Name) {
			t.Errorf("%s lacks -%s", o.Command("cpu", -1), f.Name)
		}
		isFixed := f.Is(Fixed) || f.Name == "init_from" || f.Name == "val_data"
		if got := refused(o.CheckResumes(Defaults())); (got == f.Name) != isFixed {
			t.Errorf("resuming with another %s gives %s", f.Name, got)
		}
	}
}

func TestEveryNumberIsChecked(t *testing.T) {
	for _, f := range Fields {
		for _, bad := range []float64{-1, math.NaN(), math.Inf(1), 1e39, 1e-50} {
			o := Defaults()
			switch value := f.in(&o); value.Kind() {
			case reflect.Int:
				value.SetInt(-1)
			case reflect.Float64:
				value.SetFloat(bad)
			default:
				continue
			}
			if refused(o.Validate()) != f.Name {
				t.Errorf("%s = %v gives %v", f.Name, bad, o.Validate())
			}
		}
	}
}

func TestWhatMakesNoSenseIsRefusedByName(t *testing.T) {
	for line := range strings.FieldsSeq(`-rnn_size=0 -num_layers=0 -batch_size=0 -seq_length=0 -train_frac=0
		-learning_rate=0 -learning_rate_decay=0 -decay_rate=0 -embedding_rate=0 -grad_clip=0 -max_epochs=0
		-eval_val_every=0 -dropout=0.99999999999 -holdout= -encoding= -checkpoint_dir= -items= -unique
		-replanned=9:5 -replanned=5:9x -replanned=5:9,5:9 -weight_decay=0.1 -lines=0|-column=a -lines|-items=word
		-separator=%|-lines -val_data=v|-val_frac=0.05`) {
		_, err := over(Defaults(), strings.ReplaceAll(line, "|", " "))
		want := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("-=|", r) })[0]
		if refused(err) != want {
			t.Errorf("%s gives %v", line, err)
		}
	}
	if _, err := NewRequest(Defaults(), []string{"rnnsize"}); err == nil {
		t.Error("an unknown name was given")
	}
}

func TestFlagsThatMeanTheSameGiveTheSameOptions(t *testing.T) {
	for a, b := range map[string]string{
		"-lines":           "-items=LINE",
		"-label=file":      "-lines -label=file",
		"-lines -column=a": "-items=line -column=a",
		"-val_frac=0.07":   "-val_frac=0.07 -train_frac=0.93",
		"-train_frac=0.99": "-train_frac=0.99 -val_frac=0.01",
		"-train_frac=0.5":  "-train_frac=0.5 -val_frac=0.05",
	} {
		o := parsed(t, a)
		if o != parsed(t, b) {
			t.Errorf("%s and %s differ", a, b)
		}
		// A plan is a request for itself.
		var needed []string
		for _, f := range Fields {
			if f.isNeeded(o, Defaults()) {
				needed = append(needed, f.Name)
			}
		}
		r, err := NewRequest(o, needed)
		if err != nil || r.over(Defaults()) != o {
			t.Errorf("the options of %s do not repeat (%v)", a, err)
		}
	}
}

func TestTheRepeatingCommandUndoesWhatWouldBeInherited(t *testing.T) {
	command := parsed(t, "-init_from=cv -lines").Command("cpu", -1)
	for _, want := range []string{"-dropout 0", "-min_count 0", "-unique false"} {
		if !strings.Contains(command, want) {
			t.Errorf("%s lacks %s", command, want)
		}
	}
}

func TestWhatANewRunInherits(t *testing.T) {
	const table, text = "-column=a -label=b -header=2 -val_frac=0.1 -dropout=0.3", "-batch_size=4 -min_count=2"
	for _, c := range []struct {
		was, given string
		ownCorpus  bool
		want       string
	}{
		{table, "", true, table},
		{table, "-lines", true, table},
		{table, "-column=a -header=3", true, table + " -header=3"},
		{table, "-column=c -val_data=v", true, "-column=c -header=2 -val_data=v -dropout=0.3"},
		{table, "", false, "-lines -dropout=0.3"},
		{table, "-lines=0 -dropout=0", false, ""},
		{"-separator=%", "", false, "-separator=%"},
		{"-separator=%", "-lines", false, "-lines"},
		{"-lines", "-column=a", false, "-column=a"},
		{text, "", true, "-holdout_batch=4x50 -min_count=2"},
		{text, "", false, ""},
	} {
		r, _ := request(c.given)
		got, err := over(r.Inherit(parsed(t, c.was), c.ownCorpus), c.given)
		if err != nil || got != parsed(t, c.want) {
			t.Errorf("%+v gives %s (%v)", c, got.Command("cpu", -1), err)
		}
	}
}

func fitted(t *testing.T, o Options, symbols int) (Options, *corpus.Corpus) {
	t.Helper()
	stdin := strings.NewReader(strings.Repeat("a", symbols))
	text, err := corpus.Load(t.Context(), corpus.Options{Data: "-"}, stdin, nil)
	if err == nil {
		o, err = o.Fit(text, func(string) {})
	}
	if err != nil {
		t.Fatal(err)
	}
	return o, text
}

func TestAnyFittedCorpusSplits(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		o, symbols := Defaults(), 110+random.IntN(6000)
		o.BatchSize, o.SeqLength = 1+random.IntN(60), 1+random.IntN(60)
		o.ValFrac = []float64{0, 0.001, 0.05, 0.5, 0.9}[random.IntN(5)]
		o.TrainFrac = []float64{0.1, 1 - o.ValFrac}[random.IntN(2)]
		once, text := fitted(t, o, symbols)
		twice, _ := fitted(t, once, symbols)
		splits, err := once.Split(text, checkpoints.HeldOut{})
		if err != nil || once != twice || splits.Train.Len() == 0 || o.ValFrac > 0 && splits.Val.Len() == 0 {
			t.Errorf("%d symbols with %+v are fitted to %s: %v", symbols, o, once.Shape(), err)
		}
	}
}

func TestTheHoldoutBatchShrinksAsARunsOwnWould(t *testing.T) {
	plain, _ := fitted(t, Defaults(), 3000)
	fixed, _ := fitted(t, parsed(t, "-batch_size=4 -seq_length=10 -holdout_batch=50x50"), 3000)
	if fixed.HoldoutBatch != plain.Shape() || plain.Shape() == "50x50" || fixed.BatchSize != 4 {
		t.Errorf("got %+v, want -holdout_batch %s", fixed, plain.Shape())
	}
}
