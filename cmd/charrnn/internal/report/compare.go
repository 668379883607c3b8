package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
)

const comparedTemperature = 0.8

// comparison is the part of a page that sets runs side by side.
type comparison struct {
	Rows           []runRow
	HasAliases     bool   // It is set if any setting shows an alias.
	ByStep, ByTime *chart // Each is nil if no run has the points.
	Warning        string
	Copying        []string
}

type runRow struct {
	Index    int // This is the run's place in Report.Runs, which also gives its colour.
	Name     string
	Group    string // It names the runs whose losses compare, unless all do.
	Loss     string
	IsBest   bool // It marks the best of a group that has others.
	Caveat   string
	Trained  string
	Params   string
	Settings []setting // These are the options in which the runs differ.
	Sample   sampleText
	legend   string // It says what is marked in the sample.
}

// Color is the number of a row's colour in page.css.
func (r runRow) Color() int { return r.Index % colors }

// rank sets each run's Group and Rank, and returns a row for each: the largest group first, and the best of each
// group first. Losses that may rest on trained text come after all others, and none of them is called best.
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
			r.Runs[i].Group, r.Runs[i].Rank = new(g+1), new(place+1)
			row := runRow{Index: i, Loss: fmt.Sprintf("%.4f", *r.Runs[i].ValLoss), Caveat: r.Runs[i].caveat()}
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
	var text runCorpus
	var textKey string // Most runs share their corpus, which is then read once.
	for i := range rows {
		row, run := &rows[i], r.Runs[rows[i].Index]
		row.Name, row.Params = r.distinctName(row.Index), withCommas(len(run.Checkpoint.Params))
		key := ""
		if run.History != nil {
			row.Trained = describeTraining(run.History)
			key = fmt.Sprint(run.History.CorpusSHA256, run.Checkpoint.Vocab.Symbols())
		}
		if key != textKey || text.whole == nil {
			text.whole, text.err = reload(ctx, run.Checkpoint)
			textKey = key
		}
		written, err := subject{r, run, text}.markedSamples(ctx, comparedTemperature)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", run.Name, err)
		}
		row.Sample = written.shown[0]
		row.legend = written.legend
	}
	c.Copying = legendsOf(rows)
	r.listDifferences(c)
	c.ByStep, c.ByTime = r.validationChart(rows, "step"), r.validationChart(rows, "seconds")
	return c, nil
}

// legendsOf gives each legend once, with the names of its runs unless it is that of all.
func legendsOf(rows []runRow) (legends []string) {
	names := map[string][]string{}
	for _, row := range rows {
		if names[row.legend] == nil {
			legends = append(legends, row.legend)
		}
		names[row.legend] = append(names[row.legend], row.Name)
	}
	for i := 0; len(legends) > 1 && i < len(legends); i++ {
		legends[i] = strings.Join(names[legends[i]], ", ") + ": " + legends[i]
	}
	return legends
}

// Standing is a run's place in a comparison, for a terminal, where nothing needs an alias.
type Standing struct {
	Heading string // It has the loss, the run, and any group or caveat.
	Differs string // These are the flags in which the runs differ.
}

func (c *comparison) standings(runs []Run) (all []Standing) {
	for _, row := range c.Rows {
		var flags []string
		for _, s := range row.Settings {
			flags = append(flags, s.flag())
		}
		parts := slices.DeleteFunc([]string{runs[row.Index].Operand, row.Group, row.Caveat}, isEmpty)
		all = append(all, Standing{row.Loss + "  " + strings.Join(parts, ", "), strings.Join(flags, " ")})
	}
	return all
}

func isEmpty(text string) bool { return text == "" }

// distinctName numbers the runs that share a name.
func (r Report) distinctName(i int) string {
	for k, other := range r.Runs {
		if k != i && other.Name == r.Runs[i].Name {
			return fmt.Sprintf("%s (%d)", term.Printable(other.Name), i+1)
		}
	}
	return term.Printable(r.Runs[i].Name)
}
