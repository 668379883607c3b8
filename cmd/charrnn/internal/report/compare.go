package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/options"
)

const comparedTemperature = 0.8

// comparison is the part of a page that sets runs side by side.
type comparison struct {
	Rows           []runRow
	Options        []string // The runs differ in these.
	HasAliases     bool     // It is set if any of those shows aliases.
	ByStep, ByTime *chart   // Each is nil if no run has the points.
	Warning        string
	Copying        string
}

type runRow struct {
	Index   int // This is the run's place in Report.Runs, which also gives its colour.
	Name    string
	Group   string // It names the runs whose losses compare, unless all do.
	Loss    string
	IsBest  bool // It marks the best of a group that has others.
	Doubted bool // It is set if the loss may rest on trained text.
	Trained string
	Params  string
	Values  []string // There is one for each of comparison.Options.
	Sample  sampleText
}

// Color is the number of a row's colour in page.css.
func (r runRow) Color() int { return r.Index % colors }

// lossBasis is what must be equal for two validation losses to compare.
type lossBasis struct {
	heldOut, vocab string
	doubted        bool // The weights may have been trained on that text.
}

func basisOf(run Run, index int) lossBasis {
	c := run.Checkpoint
	symbols := slices.Sorted(slices.Values(c.Vocab.Symbols()))
	basis := lossBasis{vocab: fmt.Sprint(c.Vocab.Bytes(), symbols, c.Vocab.Labels()), doubted: !run.HeldOut}
	o, err := train.Recorded(c)
	switch {
	case err != nil || c.Run.CorpusSHA256 == "":
		basis.heldOut = fmt.Sprint(index) // It does not say which text it held out, so it stands alone.
	case c.Run.ValSHA256 != "":
		basis.heldOut = fmt.Sprint(c.Run.ValSHA256, c.List != nil)
	case c.List != nil || o.Holdout == "tail":
		basis.heldOut = fmt.Sprint(c.Run.CorpusSHA256, c.List != nil, o.Unique, o.TrainFrac, o.ValFrac)
	default:
		strips := cmp.Or(o.HoldoutBatch, fmt.Sprintf("%dx%d", o.BatchSize, o.SeqLength))
		basis.heldOut = fmt.Sprint(c.Run.CorpusSHA256, o.TrainFrac, o.ValFrac, strips)
	}
	if c.Run.HeldOut != nil && c.Run.HeldOut.Scored != nil {
		basis.heldOut += fmt.Sprint(c.Run.HeldOut.Scored)
	}
	return basis
}

// rank sets each run's Group, and returns a row for each: the largest group first, and the best of each group first.
// Losses that may rest on trained text come after all others, and none of them is called best.
func (r Report) rank() (rows []runRow, groups []lossBasis) {
	var scored []int
	var unscored []runRow
	for i, run := range r.Runs {
		if run.ValLoss == nil {
			unscored = append(unscored, runRow{Index: i, Loss: "none"})
		} else {
			scored = append(scored, i)
		}
	}
	slices.SortStableFunc(scored, func(a, b int) int { return cmp.Compare(*r.Runs[a].ValLoss, *r.Runs[b].ValLoss) })
	members := map[lossBasis][]int{}
	for _, i := range scored {
		basis := basisOf(r.Runs[i], i)
		if members[basis] == nil {
			groups = append(groups, basis)
		}
		members[basis] = append(members[basis], i)
	}
	standing := func(group lossBasis) int {
		if group.doubted {
			return len(members[group]) - len(r.Runs)
		}
		return len(members[group])
	}
	slices.SortStableFunc(groups, func(a, b lossBasis) int { return standing(b) - standing(a) })
	for g, group := range groups {
		for place, i := range members[group] {
			r.Runs[i].Group = new(g + 1)
			row := runRow{Index: i, Loss: fmt.Sprintf("%.4f", *r.Runs[i].ValLoss), Doubted: group.doubted}
			row.IsBest = place == 0 && len(members[group]) > 1 && !group.doubted
			if len(groups) > 1 {
				row.Group = fmt.Sprint("group ", g+1)
			}
			rows = append(rows, row)
		}
	}
	return append(rows, unscored...), groups
}

// compare completes the rows that rank has returned.
func (r Report) compare(ctx context.Context, rows []runRow, groups []lossBasis) (*comparison, error) {
	c := &comparison{Rows: rows, Warning: explainGroups(groups)}
	if c.Warning != "" {
		r.Notify(strings.ToLower(c.Warning[:1]) + strings.TrimSuffix(c.Warning[1:], "."))
	}
	var text *corpus.Corpus
	var textKey string // Most runs share their corpus, which is then read once.
	for i := range rows {
		row, run := &rows[i], r.Runs[rows[i].Index]
		row.Name, row.Params = r.distinctName(row.Index), withCommas(len(run.Checkpoint.Params))
		key := ""
		if run.History != nil {
			row.Trained = describeTraining(run.History)
			key = fmt.Sprint(run.History.CorpusSHA256, run.Checkpoint.Vocab.Symbols())
		}
		if key != textKey || text == nil {
			text, _ = reload(ctx, run.Checkpoint) // Without it, no passage is marked as copied.
			textKey = key
		}
		samples, legend, err := subject{r, run, runCorpus{whole: text}}.markedSamples(ctx, comparedTemperature)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", run.Name, err)
		}
		row.Sample, c.Copying = samples[0], cmp.Or(c.Copying, legend)
	}
	r.listDifferences(c)
	if slices.Contains(c.Options, "eval_iters") {
		c.Warning += " The runs differ in -eval_iters, so some may have scored only the start of the held-out text;" +
			" eval -split val scores all of it."
	}
	c.ByStep, c.ByTime = r.validationChart(rows, "step"), r.validationChart(rows, "seconds")
	return c, nil
}

// distinctName numbers the runs that share a name.
func (r Report) distinctName(i int) string {
	for k, other := range r.Runs {
		if k != i && other.Name == r.Runs[i].Name {
			return fmt.Sprintf("%s (%d)", term.Printable(other.Name), i+1)
		}
	}
	return term.Printable(r.Runs[i].Name)
}

var (
	// These options take one of charrnn's own words, or a size. Any other text may be a path, or come from the corpus.
	publicOptions = strings.Fields(`model optim schedule init precision holdout holdout_batch
		items encoding format delimiter header`)
	// These have no bearing on a run's result.
	idleOptions = strings.Fields("checkpoint_dir savefile keep eval_val_every replanned variant accurate_gpu_timing")
	// These are shown first, from the last backwards.
	architecture = strings.Fields("rnn_size num_layers model")
)

// listDifferences fills in the options that two runs are known to differ in, the architecture first. Of an
// imported run, only the architecture is known.
func (r Report) listDifferences(c *comparison) {
	recorded := make([]train.Options, len(r.Runs))
	for i, run := range r.Runs {
		recorded[i], _ = run.Options() // Defaults stand in for what cannot be read.
	}
	fields := slices.SortedFunc(slices.Values(options.Fields), func(a, b options.Field) int {
		rank := slices.Index(architecture, b.Name) - slices.Index(architecture, a.Name)
		return cmp.Or(rank, cmp.Compare(a.Name, b.Name))
	})
	for _, field := range fields {
		values := make([]any, len(r.Runs)) // A value that is not known stays nil.
		var distinct []any
		for i, run := range r.Runs {
			if run.IsOurs() || slices.Contains(architecture, field.Name) {
				values[i] = field.Get(recorded[i])
			}
			if values[i] != nil && !slices.Contains(distinct, values[i]) {
				distinct = append(distinct, values[i])
			}
		}
		if len(distinct) < 2 || slices.Contains(idleOptions, field.Name) {
			continue
		}
		c.Options = append(c.Options, field.Name)
		aliases := slices.DeleteFunc(distinct, func(value any) bool { return value == "" })
		for i, row := range c.Rows {
			value := values[row.Index]
			text, isText := value.(string)
			shown := term.Printable(fmt.Sprint(value))
			switch {
			case value == nil:
				shown = "?"
			case value == "":
				shown = "–"
			case isText && !r.ShowCorpus && !slices.Contains(publicOptions, field.Name):
				shown, c.HasAliases = fmt.Sprint("#", 1+slices.Index(aliases, value)), true
			case field.Is(options.Path):
				shown = withoutFolder(text)
			}
			c.Rows[i].Values = append(c.Rows[i].Values, shown)
		}
	}
}

// explainGroups says why some losses do not compare, if that is so.
func explainGroups(groups []lossBasis) string {
	if len(groups) < 2 {
		return ""
	}
	var causes []string
	note := func(cause string, applies func(lossBasis) bool) {
		if slices.ContainsFunc(groups, applies) {
			causes = append(causes, cause)
		}
	}
	note("their held-out text differs or is unknown", func(g lossBasis) bool { return g.heldOut != groups[0].heldOut })
	note("their vocabulary differs", func(g lossBasis) bool { return g.vocab != groups[0].vocab })
	note("some may have been trained on their held-out text", func(g lossBasis) bool { return g.doubted })
	return fmt.Sprintf("Runs compare only within each of %d groups, since %s."+
		" To rank them all, eval each on one file that is new to them.", len(groups), strings.Join(causes, ", and "))
}
