package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/train"
)

const comparedTemperature = 0.8

// comparison is the part of a page that sets runs side by side.
type comparison struct {
	Rows           []runRow // those whose losses compare stand together, the best first
	Options        []string // that differ
	HasAliases     bool     // whether any of them shows aliases
	ByStep, ByTime *chart   // nil if no run has the points
	Warning        string   // if some losses do not compare
	Copying        string
}

type runRow struct {
	Index   int // in Report.Runs, which also gives its colour
	Name    string
	Group   string // names the runs whose losses compare; "" if all do
	Loss    string
	IsBest  bool // of its group, if that has others
	Trained string
	Params  string
	Values  []string // of Options
	Sample  sampleText
	Doubted bool    // whether its loss may rest on trained text
	group   int     // counted from 1; 0 if it has no loss
	loss    float64 // infinite if there is none
	basis   lossBasis
}

// Color is the number of a row's colour in page.css.
func (r runRow) Color() int { return r.Index % colors }

// lossBasis is what must be equal for two validation losses to compare.
type lossBasis struct {
	heldOut, vocab string
	scored         string // the parts of the held-out text that count; empty for all
	unknown        bool   // whether the held-out text is
	doubted        bool   // whether the weights may have been trained on it
}

func basisOf(c *checkpoints.Checkpoint, index int) lossBasis {
	basis := lossBasis{vocab: fmt.Sprint(c.Vocab.Bytes(), slices.Sorted(slices.Values(c.Vocab.Symbols())), c.Vocab.Labels())}
	o, err := train.Recorded(c)
	switch {
	case err != nil || c.Run == nil || c.Run.CorpusSHA256 == "":
		basis.heldOut, basis.unknown = fmt.Sprint(index), true
	case c.Run.ValSHA256 != "":
		basis.heldOut = fmt.Sprint(c.Run.ValSHA256, o.Lines)
	case o.Lines || o.Holdout == "tail":
		basis.heldOut = fmt.Sprint(c.Run.CorpusSHA256, o.Lines, o.Unique, o.TrainFrac, o.ValFrac)
	default:
		basis.heldOut = fmt.Sprint(c.Run.CorpusSHA256, o.TrainFrac, o.ValFrac, cmp.Or(o.HoldoutBatch, fmt.Sprintf("%dx%d", o.BatchSize, o.SeqLength)))
	}
	if c.Run != nil && c.Run.HeldOut != nil && c.Run.HeldOut.Scored != nil {
		basis.scored = fmt.Sprint(c.Run.HeldOut.Scored)
	}
	basis.doubted = !train.IsHeldOut(c)
	return basis
}

// newRow returns the part of a run's row by which it is ranked.
func newRow(c *checkpoints.Checkpoint, index int) runRow {
	row := runRow{Index: index, Loss: "none", loss: math.Inf(1), basis: basisOf(c, index)}
	if loss, ok := c.ValLoss(); ok {
		row.Loss, row.loss, row.Doubted = fmt.Sprintf("%.4f", loss), loss, row.basis.doubted
	}
	return row
}

// Groups numbers, for each run, the group of those whose losses compare with its own. The first group is 1,
// and a run without a validation loss gets 0.
func (r Report) Groups() []int {
	var c comparison
	for i, run := range r.Runs {
		c.Rows = append(c.Rows, newRow(run.Checkpoint, i))
	}
	c.rank()
	groups := make([]int, len(r.Runs))
	for _, row := range c.Rows {
		groups[row.Index] = row.group
	}
	return groups
}

func (r Report) compare(ctx context.Context) (*comparison, error) {
	var c comparison
	var options []map[string]string
	corpora := map[string]runCorpus{} // most runs share theirs
	aliases := aliases{}
	for i, run := range r.Runs {
		row := newRow(run.Checkpoint, i)
		row.Name, row.Params = r.distinctName(i), withCommas(len(run.Checkpoint.Params))
		if run.History != nil {
			row.Trained = describeTraining(run.History)
		}
		key := fmt.Sprint(row.basis.heldOut, run.Checkpoint.Vocab.Symbols())
		if run.Checkpoint.Run != nil {
			key += run.Checkpoint.Run.CorpusSHA256
		}
		if _, known := corpora[key]; !known {
			clear(corpora)
			corpora[key] = findCorpus(ctx, run.Checkpoint)
		}
		samples, legend, err := subject{r, run, corpora[key]}.markedSamples(ctx, comparedTemperature)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", run.Name, err)
		}
		row.Sample, c.Copying = samples[0], cmp.Or(c.Copying, legend)
		c.Rows, options = append(c.Rows, row), append(options, r.optionsOf(run, aliases))
	}
	c.listDifferences(options)
	c.HasAliases = slices.ContainsFunc(c.Options, func(name string) bool { return aliases[name] != nil })
	if c.rank(); c.Warning != "" {
		r.Notify(strings.ToLower(c.Warning[:1]) + strings.TrimSuffix(c.Warning[1:], "."))
	}
	if slices.ContainsFunc(options, func(o map[string]string) bool { return o["eval_iters"] != options[0]["eval_iters"] }) {
		c.Warning = strings.TrimSpace(c.Warning + " The runs differ in -eval_iters, so some may have scored only the start of the held-out text; eval -split val scores all of it.")
	}
	c.ByStep, c.ByTime = r.validationChart(c.Rows, false), r.validationChart(c.Rows, true)
	return &c, nil
}

// distinctName numbers the runs that share a name.
func (r Report) distinctName(i int) string {
	for k, other := range r.Runs {
		if k != i && other.Name == r.Runs[i].Name {
			return fmt.Sprintf("%s (%d)", visible(other.Name), i+1)
		}
	}
	return visible(r.Runs[i].Name)
}

// publicOptions take one of charrnn's own words, or a size. Any other text may be a path, or come from the corpus.
var publicOptions = strings.Fields("model optim schedule init precision holdout holdout_batch items encoding")

// aliases lists the values that each option has had, so that a page can tell them apart without showing them.
type aliases map[string][]string

func (a aliases) of(option, value string) string {
	if !slices.Contains(a[option], value) {
		a[option] = append(a[option], value)
	}
	return fmt.Sprint("#", 1+slices.Index(a[option], value))
}

// optionsOf returns the options that bear on a run's result. Of an imported run, only the architecture is known.
func (r Report) optionsOf(run Run, aliases aliases) map[string]string {
	c := *run.Checkpoint
	c.Run = run.History
	o, _ := train.Recorded(&c) // defaults stand in for what cannot be read
	text, _ := json.Marshal(o)
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&fields)
	values := map[string]string{}
	for name, field := range fields {
		value := fmt.Sprint(field)
		_, isText := field.(string)
		switch {
		case slices.Contains([]string{"checkpoint_dir", "savefile", "keep", "eval_val_every", "replanned", "variant", "accurate_gpu_timing"}, name):
		case (c.Run == nil || c.Run.ImportedFrom != "") && !slices.Contains([]string{"model", "rnn_size", "num_layers"}, name):
		case value != "" && isText && !r.ShowCorpus && !slices.Contains(publicOptions, name):
			values[name] = aliases.of(name, value)
		case value != "" && slices.Contains([]string{"data", "val_data", "init_from"}, name):
			values[name] = withoutFolder(value)
		default:
			values[name] = cmp.Or(visible(value), "–")
		}
	}
	return values
}

// listDifferences fills in the options that two runs are known to differ in, the architecture first.
func (c *comparison) listDifferences(options []map[string]string) {
	values := map[string][]string{}
	for _, run := range options {
		for name, value := range run {
			if !slices.Contains(values[name], value) {
				values[name] = append(values[name], value)
			}
		}
	}
	first := []string{"rnn_size", "num_layers", "model"} // backwards
	c.Options = slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return len(values[name]) < 2 })
	slices.SortStableFunc(c.Options, func(a, b string) int { return slices.Index(first, b) - slices.Index(first, a) })
	for i := range c.Rows {
		for _, name := range c.Options {
			c.Rows[i].Values = append(c.Rows[i].Values, cmp.Or(options[i][name], "?"))
		}
	}
}

// rank sorts the rows: the largest group first, and the best of each group first. Losses that may rest on
// trained text come after all others, and none of them is called best.
func (c *comparison) rank() {
	var groups []lossBasis
	sizes := map[lossBasis]int{}
	slices.SortStableFunc(c.Rows, func(a, b runRow) int { return cmp.Compare(a.loss, b.loss) })
	for _, row := range c.Rows {
		if math.IsInf(row.loss, 1) {
			continue
		}
		if sizes[row.basis]++; sizes[row.basis] == 1 {
			groups = append(groups, row.basis)
		}
	}
	standing := func(group lossBasis) int {
		if group.doubted {
			return sizes[group] - len(c.Rows)
		}
		return sizes[group]
	}
	slices.SortStableFunc(groups, func(a, b lossBasis) int { return standing(b) - standing(a) })
	groupOf := func(row runRow) int {
		if math.IsInf(row.loss, 1) {
			return len(groups)
		}
		return slices.Index(groups, row.basis)
	}
	slices.SortStableFunc(c.Rows, func(a, b runRow) int { return cmp.Or(groupOf(a)-groupOf(b), cmp.Compare(a.loss, b.loss)) })
	for i, row := range c.Rows {
		if group := groupOf(row); group < len(groups) {
			c.Rows[i].group = group + 1
			c.Rows[i].IsBest = sizes[row.basis] > 1 && !row.Doubted && (i == 0 || groupOf(c.Rows[i-1]) != group)
			if len(groups) > 1 {
				c.Rows[i].Group = fmt.Sprint("group ", group+1)
			}
		}
	}
	if len(groups) > 1 {
		c.Warning = explainGroups(groups)
	}
}

func explainGroups(groups []lossBasis) string {
	cause, cure := "the runs differ in their vocabulary", "A larger one makes a loss slightly higher, and losses on bytes and on characters have different units."
	otherVocab := slices.ContainsFunc(groups, func(g lossBasis) bool { return g.vocab != groups[0].vocab })
	scoresOtherParts := func(g lossBasis) bool { return g.heldOut == groups[0].heldOut && g.scored != groups[0].scored }
	switch {
	case slices.ContainsFunc(groups, func(g lossBasis) bool { return g.unknown }):
		cause, cure = "some checkpoints do not record their held-out text", "eval scores them all on one file."
	case slices.ContainsFunc(groups, func(g lossBasis) bool { return g.doubted }):
		cause = "some models may have been trained on their held-out text"
		cure = "eval scores them all on a file that is new to them."
	case slices.ContainsFunc(groups, scoresOtherParts):
		cause = "some runs leave out held-out text that their weights were trained on"
		cure = "eval scores them all on a file that is new to them."
	case slices.ContainsFunc(groups, func(g lossBasis) bool { return g.heldOut != groups[0].heldOut }):
		cause, cure = "the runs differ in their held-out text", "On one corpus, give all runs the same -val_frac and -holdout_batch, or the same -val_data."
		if otherVocab {
			cause += " and vocabulary"
		}
	}
	return fmt.Sprintf("Losses compare only within each of %d groups, since %s. %s", len(groups), cause, cure)
}
