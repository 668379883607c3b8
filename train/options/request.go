package options

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
)

// Given is the names of the options that the user has chosen, and that nothing else may choose.
type Given []string

// Has reports whether any of the named options is given.
func (g Given) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(g, name) })
}

// Without returns the names that are not given.
func (g Given) Without(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return g.Has(name) })
}

// Copy returns base, but with the given options as they are in values.
func (g Given) Copy(base, values Options) Options {
	for _, f := range Fields {
		if g.Has(f.Name) {
			f.in(&base).Set(f.in(&values))
		}
	}
	return base
}

// Request is the options that a user has given.
type Request struct {
	Given
	values Options
}

// NewRequest takes as given the options that differ from their defaults, and those that are named.
func NewRequest(o Options, named []string) (Request, error) {
	var given Given
	defaults := Defaults()
	for _, f := range Fields {
		if f.Get(o) == f.Get(defaults) && !slices.Contains(named, f.Name) {
			continue
		}
		given = append(given, f.Name)
		value := f.in(&o)
		if f.Is(Nonempty) && value.String() == "" {
			return Request{}, Invalid(f.Name, `cannot be ""; leave it out, or give it a value`)
		}
		if f.Is(Caseless) || len(f.choices()) > 0 {
			value.SetString(strings.ToLower(value.String()))
		}
	}
	unknown := given.Without(named)
	switch {
	case len(unknown) > 0:
		return Request{}, fmt.Errorf("%q is given, but is not the name of an option", unknown[0])
	case given.Has("lines") && !o.Lines && o.IsList():
		return Request{}, Invalid("lines", "0 makes the corpus one text, and another flag a list; give only one")
	case o.Lines && o.Items != "" && o.Items != "line":
		return Request{}, Invalid("lines", "is -items line, so it cannot go with -items %s; give only one", o.Items)
	}
	return Request{given, o}, nil
}

// ForCorpus returns the request with -lines given, if nothing else says what an item is, and the corpus is of
// a format that holds items.
func (r Request) ForCorpus(ctx context.Context) Request {
	if !r.Has("lines") && !r.values.IsList() && r.values.HoldsItems(ctx) {
		r.Given, r.values.Lines = append(slices.Clip(r.Given), "lines"), true
	}
	return r
}

// Over lays the request over base, which is the defaults or comes from a checkpoint. The result is yet to be validated.
func (r Request) Over(base Options) (Options, error) {
	o := r.over(base)
	switch {
	case r.Has("unique") && r.values.Unique && !o.IsList():
		return o, Invalid("unique", "is for a list; say what an item is, as with -lines or -column")
	case r.Has("train_frac", "val_frac") && o.ValData != "":
		return o, Invalid("val_data", "lets all of the corpus train, so -train_frac and -val_frac have nothing "+
			"to divide; leave them out")
	}
	return o, nil
}

// over also sets the options that follow from the given ones.
func (r Request) over(base Options) Options {
	if base.Column != "" && r.values.Lines && !r.Has("column", "items") {
		r.Given = Given{"lines"}.Without(r.Given) // It says no more than that the column is a list.
	}
	if r.Has("lines", "items", "separator") {
		base.Lines, base.Items, base.Separator = false, "", ""
	}
	if r.Has("lines") && !r.values.Lines {
		base.Column, base.JQ, base.Label, base.Weight = "", "", "", ""
	}
	if r.Has("column", "jq") {
		base.Lines = false
		base.Format = strings.Replace(base.Format, "text", "auto", 1) // A plain text has no columns.
	}
	o := r.Copy(base, r.values).withOneSpelling()

	// Rounding gives the fraction that the user would have typed: 1 - 0.07 is not 0.93.
	rest := func(share float64) float64 { return math.Round((1-share)*1e12) / 1e12 }
	switch {
	case o.ValFrac != base.ValFrac && !r.Has("train_frac"):
		o.TrainFrac = rest(o.ValFrac)
	case o.TrainFrac != base.TrainFrac && !r.Has("val_frac") && o.TrainFrac <= 1:
		o.ValFrac = min(o.ValFrac, rest(o.TrainFrac))
	}
	return o
}

// withOneSpelling leaves each kind of list one way to be written, so that equal options mean equal lists.
// Lines is the spelling of a plain list of lines, and of no other.
func (o Options) withOneSpelling() Options {
	if o.Lines {
		o.Items = cmp.Or(o.Items, "line")
	}
	o.Unique = o.Unique && o.IsList()
	o.Lines = o.IsList() && o.Column == "" && o.Separator == "" && cmp.Or(o.Items, "line") == "line"
	if o.Lines {
		o.Items = ""
	}
	return o
}

// Inherit returns the base of a new run that starts from the weights of a run with the options was.
// On that run's own corpus, it has the same reading and split.
func (r Request) Inherit(was Options, ownCorpus bool) Options {
	base := Given(Names(Inherited)).Copy(Defaults(), was)
	// The kind of item is passed on, but not a column, since the new corpus may not be a table.
	base.Lines = was.IsList()
	if !was.ChoosesValues() && !r.Has("column", "jq") {
		base.Lines, base.Items, base.Separator = was.Lines, was.Items, was.Separator
	}
	if !ownCorpus {
		return base
	}
	was = was.PinStrips()
	asked := r.over(was)
	overruled := map[string]bool{}
	for _, f := range Fields {
		if f.group() != "" && f.Get(asked) != f.Get(was) {
			overruled[f.group()] = true
		}
	}
	for _, f := range Fields {
		if f.Is(Corpus) && !overruled[f.group()] {
			f.in(&base).Set(f.in(&was))
		}
	}
	return base
}

// Recorded returns the options of the run that wrote c, with defaults for any that c lacks.
func Recorded(c *checkpoints.Checkpoint) (Options, error) {
	o, defaults := Defaults(), Defaults()
	if c.List != nil {
		// A bare export has only these. A run that records no such option counted each item once.
		o.Items, o.Separator = c.List.Items, c.List.Separator
		o.Unique = c.Run != nil
	}
	if c.Run != nil && len(c.Run.Options) > 0 {
		o.Format = ""
		if err := json.Unmarshal(c.Run.Options, &o); err != nil {
			return defaults, fmt.Errorf("the checkpoint's options cannot be read: %w", err)
		}
	}
	// A run that records no format, and has no column, read plain text from a file of any name.
	if o.Format == "" && o.Column == "" {
		o.Format = "text"
	}
	// Some records hold a zero for these defaults.
	o.Format = cmp.Or(o.Format, defaults.Format)
	o.Encoding = cmp.Or(o.Encoding, defaults.Encoding)
	o.Holdout = cmp.Or(o.Holdout, defaults.Holdout)
	o.EmbeddingRate = cmp.Or(o.EmbeddingRate, defaults.EmbeddingRate)
	o.Lines = c.List != nil && o.Column == "" && o.Separator == ""
	return o.WithModel(c.Model).withOneSpelling(), nil
}
