package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/train/options"
)

var (
	// These options take one of charrnn's own words, or a size. Any other text may be a path, or come from the corpus.
	publicOptions = strings.Fields(`model optim schedule init precision holdout holdout_batch
		items encoding format delimiter header`)
	// These have no bearing on a run's result.
	idleOptions = strings.Fields("checkpoint_dir savefile keep eval_val_every replanned variant accurate_gpu_timing")
	// These are shown first, from the last backwards.
	architecture = strings.Fields("rnn_size num_layers model")
)

// setting is a run's value of an option.
type setting struct {
	Name  string
	Shown string // The page has this, which may be an alias.
	value any    // It is nil if it is not known.
}

func (s setting) flag() string {
	text := fmt.Sprint(s.value)
	switch {
	case s.value == nil:
		return "-" + s.Name + " ?"
	case text == "":
		return "no -" + s.Name
	}
	return "-" + s.Name + " " + quote.Shell(strings.ReplaceAll(text, corpus.SourceSeparator, " "))
}

// knownOptions returns the options that a run records. An imported run has only a few.
func (r Run) knownOptions() map[string]any {
	o, _ := r.Options() // Defaults stand in for what cannot be read.
	var recorded map[string]json.RawMessage
	if r.History != nil {
		_ = json.Unmarshal(r.History.Options, &recorded) // Then none is known.
	}
	known := map[string]any{}
	for _, field := range options.Fields {
		if r.IsOurs() || recorded[field.Name] != nil || slices.Contains(architecture, field.Name) {
			known[field.Name] = field.Get(o)
		}
	}
	return known
}

// listDifferences fills in the options that two runs are known to differ in, the architecture first.
func (r Report) listDifferences(c *comparison) {
	known := make([]map[string]any, len(r.Runs))
	for i, run := range r.Runs {
		known[i], r.Runs[i].Differs = run.knownOptions(), map[string]any{}
	}
	fields := slices.SortedFunc(slices.Values(options.Fields), func(a, b options.Field) int {
		rank := slices.Index(architecture, b.Name) - slices.Index(architecture, a.Name)
		return cmp.Or(rank, cmp.Compare(a.Name, b.Name))
	})
	for _, field := range fields {
		var distinct []any
		for _, values := range known {
			if value := values[field.Name]; value != nil && !slices.Contains(distinct, value) {
				distinct = append(distinct, value)
			}
		}
		if len(distinct) < 2 || slices.Contains(idleOptions, field.Name) {
			continue
		}
		distinct = slices.DeleteFunc(distinct, func(value any) bool { return value == "" })
		for i, row := range c.Rows {
			value := known[row.Index][field.Name]
			text, isText := value.(string)
			shown := fmt.Sprint(value)
			switch {
			case value == nil:
				shown = "?"
			case value == "":
				shown = "–"
			case isText && !r.ShowCorpus && !slices.Contains(publicOptions, field.Name):
				shown, c.HasAliases = fmt.Sprint("#", 1+slices.Index(distinct, value)), true
			case field.Is(options.Path):
				shown = shortestEnd(text, distinct)
			}
			c.Rows[i].Settings = append(c.Rows[i].Settings, setting{field.Name, term.Printable(shown), value})
			r.Runs[row.Index].Differs[field.Name] = value
		}
	}
}

// shortestEnd names a source by as few of its last names as tell it from the others.
func shortestEnd(source string, all []any) string {
	end := func(source any, names int) string {
		parts := strings.Split(filepath.ToSlash(corpus.Describe(fmt.Sprint(source))), "/")
		return strings.Join(parts[max(len(parts)-names, 0):], "/")
	}
	names := 1
	isAlike := func(other any) bool { return other != source && end(other, names) == end(source, names) }
	for names < len(source) && slices.ContainsFunc(all, isAlike) {
		names++
	}
	return end(source, names)
}
