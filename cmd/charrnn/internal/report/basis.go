package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/train"
)

// lossBasis is what must be equal for two validation losses to compare. A field that has no bearing is empty.
type lossBasis struct {
	unknown int // A run that does not say which text it held out stands alone, under its number.
	corpus  string
	valData string
	holdout string
	shares  string
	strips  string
	unique  string
	parts   string // They are the parts that count as unseen.
	start   string // It is the batches that were scored, if not all were.
	vocab   string
	doubted bool // The weights may have been trained on that text.
}

func basisOf(run Run, index int) lossBasis {
	c := run.Checkpoint
	symbols := slices.Sorted(slices.Values(c.Vocab.Symbols()))
	basis := lossBasis{vocab: fmt.Sprint(c.Vocab.Bytes(), symbols, c.Vocab.Labels()), doubted: !run.HeldOut}
	o, err := train.Recorded(c)
	text := c.Run.CorpusSHA256
	if c.Run.ImportedFrom != "" {
		text = c.Run.Corpus // Such a run knows its corpus only by its folder, and by its vocabulary.
	}
	switch {
	case err != nil || text == "":
		basis.unknown = index + 1
		return basis
	case c.Run.ValSHA256 != "":
		basis.valData = fmt.Sprint(c.Run.ValSHA256, c.List != nil)
	default:
		basis.valData, basis.corpus, basis.shares = "none", fmt.Sprint(text, c.List != nil), fmt.Sprint(o.Shares())
		if c.List != nil {
			basis.unique = fmt.Sprint(o.Unique)
		} else {
			basis.holdout = o.Holdout
		}
	}
	if basis.holdout == "strips" {
		basis.strips = cmp.Or(o.HoldoutBatch, o.Shape())
	}
	basis.parts, basis.start = "all", "all"
	if c.Run.HeldOut != nil && c.Run.HeldOut.Scored != nil {
		basis.parts = fmt.Sprint(c.Run.HeldOut.Scored)
	}
	if run.Scored == nil || *run.Scored < 1 {
		basis.start = fmt.Sprint(o.EvalIters, o.Shape())
	}
	return basis
}

// explainGroups says why some losses do not compare, if that is so.
func explainGroups(groups []lossBasis) string {
	if len(groups) < 2 {
		return ""
	}
	var causes []string
	// Between two corpora, how each was split is beside the point.
	note := func(cause string, field func(lossBasis) string) {
		for i, a := range groups {
			differs := func(b lossBasis) bool {
				isApart := a.corpus != b.corpus && a.corpus != "" && b.corpus != ""
				return !isApart && field(a) != field(b) && field(a) != "" && field(b) != ""
			}
			if slices.ContainsFunc(groups[:i], differs) {
				causes = append(causes, cause)
				return
			}
		}
	}
	var corpora []string
	for _, group := range groups {
		corpora = append(corpora, group.corpus)
	}
	if len(slices.Compact(slices.DeleteFunc(corpora, isEmpty))) > 1 {
		causes = append(causes, "their corpora differ")
	}
	note("they differ in -val_data", func(g lossBasis) string { return g.valData })
	note("they differ in -holdout", func(g lossBasis) string { return g.holdout })
	note("they differ in -train_frac or -val_frac", func(g lossBasis) string { return g.shares })
	note("the held-out strips move with the batch, unless -holdout tail or -holdout_batch fixes them",
		func(g lossBasis) string { return g.strips })
	note("they differ in -unique", func(g lossBasis) string { return g.unique })
	note("they left out different passages as trained on", func(g lossBasis) string { return g.parts })
	note("some scored only the start of the held-out text, as -eval_iters or a short budget has it",
		func(g lossBasis) string { return g.start })
	note("their vocabulary differs", func(g lossBasis) string { return g.vocab })
	if slices.ContainsFunc(groups, func(g lossBasis) bool { return g.doubted }) {
		causes = append(causes, "some may have been trained on their held-out text")
	}
	if slices.ContainsFunc(groups, func(g lossBasis) bool { return g.unknown > 0 }) {
		causes = append(causes, "some do not record their corpus")
	}
	return fmt.Sprintf("Runs compare only within each of %d groups, since %s."+
		" To rank them all, eval each on one file that is new to them.", len(groups), strings.Join(causes, ", and "))
}
