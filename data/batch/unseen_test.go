package batch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
)

// prose returns text of the given length, in lines, of which no window recurs in it or under another seed.
func prose(seed uint64, length int) string {
	random, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, length)
	for i := range text {
		text[i] = "abcdefghijklmnopqrstuvwxyz    \n"[random.IntN(31)]
	}
	return string(text)
}

func splitsOf(t *testing.T, c *corpus.Corpus, h Holdout) Splits {
	t.Helper()
	s, err := Split(c, Shape{Rows: 7, Steps: 20}, h)
	must(t, err)
	return s
}

// seenOf is a sketch of whole corpora.
func seenOf(t *testing.T, corpora ...*corpus.Corpus) data.Seen {
	seen := data.Seen{Complete: true}
	for _, c := range corpora {
		seen = splitsOf(t, c, Holdout{TrainFrac: 1, Tail: true}).Train.Sketch(seen)
	}
	return seen
}

// heldOutWhole holds out all of a corpus.
func heldOutWhole(c *corpus.Corpus) Batches {
	if c.List != nil {
		return heldOutItems(c, c.List.Items, Shape{Rows: 7, Steps: 20})
	}
	return heldOutText(c, contiguous(0, c.Len()), Shape{Rows: 7, Steps: 20})
}

func countTargets(b Batches) (count int) {
	inputs, targets := make([]int32, b.shape.Rows*b.shape.Steps), make([]int32, b.shape.Rows*b.shape.Steps)
	for i := range b.Len() {
		b.Fill(i, inputs, targets, nil)
		count += len(slices.DeleteFunc(slices.Clone(targets), func(id int32) bool { return id == NoTarget }))
	}
	return count
}

func TestWithoutAgreesWithASet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var spans, holes []span
		for at := 0; at < 40; at += 1 + random.IntN(9) {
			spans = appendSpan(spans, between(at, at+random.IntN(6)))
			from := random.IntN(50) - 5
			holes = append(holes, between(from, from+1+random.IntN(7)))
		}
		rest := without(spans, slices.Clone(holes))
		for i := range 50 {
			has := func(s span) bool { return s.From <= i && i < s.To }
			if contains(rest, i) != (slices.ContainsFunc(spans, has) && !slices.ContainsFunc(holes, has)) {
				t.Fatalf("%v without %v is %v, which is wrong about %d", spans, holes, rest, i)
			}
		}
	}
}

// The oracle is how the text was put together: old and new passages in turn.
func TestNoTrainedSymbolIsScoredAndMostOthersAre(t *testing.T) {
	for _, size := range []int{5000, 200_000} {
		old, passage := prose(1, size), size/10
		var text strings.Builder
		for k := range 10 {
			text.WriteString(prose(uint64(2+k), passage) + "é" + old[(9-k)*passage:][:passage-1])
		}
		rewrapped := strings.ReplaceAll(text.String(), "\n", " ")
		heldOut := heldOutWhole(corpusOf(t, rewrapped))
		scored, sure := heldOut.Unseen(Batches{}, seenOf(t, corpusOf(t, old)))
		for i := range 2 * size {
			// The sketch lacks the first symbol of its text, which is never a target.
			if i%(2*passage) > passage+1 && contains(scored, i) {
				t.Fatalf("of %d symbols, number %d is scored although it was trained on", 2*size, i)
			}
		}
		only := heldOut.Only(scored)
		if only.Symbols() < size*95/100 || countTargets(only) != only.Symbols() || !sure {
			t.Errorf("of %d new symbols, %d are scored, with %d targets (sure: %v)",
				size, only.Symbols(), countTargets(only), sure)
		}
	}
}

func TestASketchIsBoundedThroughAnyChain(t *testing.T) {
	seen := seenOf(t, corpusOf(t, prose(0, 2_000_000)))
	var small []*corpus.Corpus
	for seed := range uint64(30) {
		small = append(small, corpusOf(t, prose(1+seed, 20_000)))
		seen = splitsOf(t, small[seed], Holdout{TrainFrac: 1}).Train.Sketch(seen)
	}
	if len(seen.Marks) > maxMarks[windowMarks]+maxMarks[lineMarks] {
		t.Errorf("the sketch has %d marks", len(seen.Marks))
	}
	for i, c := range []*corpus.Corpus{corpusOf(t, prose(0, 50_000)), small[0], small[29]} {
		heldOut := heldOutWhole(c)
		scored, _ := heldOut.Unseen(Batches{}, seen)
		if left := heldOut.Only(scored).Symbols(); left > 200 { // The strips leave out the last few symbols.
			t.Errorf("%d symbols of corpus %d are scored", left, i)
		}
	}
	scored, sure := heldOutWhole(corpusOf(t, prose(99, 50_000))).Unseen(Batches{}, seen)
	if scored != nil || !sure {
		t.Errorf("of a new text, %v is scored (sure: %v)", scored, sure)
	}
	if _, sure = heldOutWhole(corpusOf(t, prose(99, 300))).Unseen(Batches{}, seen); sure {
		t.Error("so coarse a sketch cannot be sure of so short a text")
	}
}

func TestItemsAndLinesAreKnownInEitherForm(t *testing.T) {
	listed := func(text string) *corpus.Corpus { return load(t, text, corpus.Options{Items: "paragraph"}) }
	few, many, fresh := numbered("old %d\n", 300), numbered("old %d\n", 20_000), numbered("new %d\n", 300)
	paragraphs, faces := strings.ReplaceAll(few, "9\n", "9\n\n"), ":-)\n; -(\n"
	allParagraphs := strings.ReplaceAll(few+fresh, "9\n", "9\n\n")
	for name, test := range map[string]struct {
		trained, heldOut *corpus.Corpus
		atLeast          int // This many of the new lines must be scored.
	}{
		"two lists":                {listOf(t, few), listOf(t, few+fresh), 300},
		"a list, then a text":      {listOf(t, few), corpusOf(t, few+fresh), 300},
		"a text, then a list":      {corpusOf(t, "\n"+few), listOf(t, few+fresh), 300},
		"paragraphs, then lines":   {listed(paragraphs), listOf(t, few+fresh), 300},
		"lines, then paragraphs":   {listOf(t, few), listed(allParagraphs), 300},
		"only punctuation":         {listOf(t, faces), listOf(t, faces+fresh), 300},
		"a list, then in capitals": {listOf(t, strings.ToUpper(few)), listOf(t, few+fresh), 300},
		"only a sample of lines":   {corpusOf(t, "\n"+many), listOf(t, many+fresh), 20},
	} {
		heldOut := heldOutWhole(test.heldOut)
		scored, sure := heldOut.Unseen(Batches{}, seenOf(t, test.trained))
		var text []byte
		if test.heldOut.List != nil {
			for _, it := range heldOut.Only(scored).items {
				text = append(text, test.heldOut.Text(it.Start, it.Length)...)
			}
		} else {
			for _, span := range scored {
				text = append(text, test.heldOut.Text(span.From, span.Len())...)
			}
		}
		hasOld := strings.Contains(string(text), "old") || strings.Contains(string(text), "-")
		if hasOld || strings.Count(string(text), "new") < test.atLeast || !sure {
			t.Errorf("%s: %q is scored (sure: %v)", name, text, sure)
		}
	}
}

// shuffledLines returns the lines of a text in another order.
func shuffledLines(text string) string {
	lines := strings.Split(text, "\n")
	shuffle(rand.New(rand.NewPCG(1, 2)), lines)
	return strings.Join(lines, "\n")
}

// excerpts returns passages of a text from far apart, each on a line.
func excerpts(text string, length int) (lines string) {
	for at := 0; at+length < len(text); at += 2000 {
		lines += strings.ReplaceAll(text[at:at+length], "\n", " ") + "\n"
	}
	return lines
}

func TestTrainedTextInAnotherFormIsNeverTakenForNew(t *testing.T) {
	old := strings.ReplaceAll(prose(1, 1_000_000), "z", ",")
	seen, part := seenOf(t, corpusOf(t, old)), old[:50_000]
	for name, test := range map[string]struct {
		corpus  *corpus.Corpus
		inDoubt bool // Otherwise next to nothing may be scored.
	}{
		"in capitals":         {corpusOf(t, strings.ToUpper(part)), false},
		"indented":            {corpusOf(t, strings.ReplaceAll(part, "\n", "\n  ")), false},
		"without punctuation": {corpusOf(t, strings.ReplaceAll(part, ",", "")), false},
		"shuffled":            {corpusOf(t, shuffledLines(part)), false},
		"excerpts as a list":  {listOf(t, excerpts(old, 100)), false},
		"excerpts as a text":  {corpusOf(t, excerpts(old, 150)), true},
	} {
		heldOut := heldOutWhole(test.corpus)
		scored, sure := heldOut.Unseen(Batches{}, seen)
		left := heldOut.Only(scored).Symbols()
		if test.inDoubt && sure || !test.inDoubt && left > heldOut.Symbols()/100 {
			t.Errorf("%s: %d of %d symbols are scored (sure: %v)", name, left, heldOut.Symbols(), sure)
		}
	}

	// Text that is added to the old one is scored whole.
	heldOut := heldOutWhole(corpusOf(t, part+prose(2, 20_000)))
	scored, sure := heldOut.Unseen(Batches{}, seen)
	if left := heldOut.Only(scored).Symbols(); left < 19_000 || left > 20_000 || !sure {
		t.Errorf("of 20,000 new symbols, %d are scored (sure: %v)", left, sure)
	}
}

func TestLinesDrawnFromTheTrainingTextGoUnscored(t *testing.T) {
	trained := numbered("this is the line of number %d\n", 2000)
	drawn, fresh := shuffledLines(trained)[:4000], numbered("new %d\n", 200)
	c := corpusOf(t, trained+drawn+"\n"+fresh)
	trainFrac := float64(len(trained)) / float64(c.Len())
	s := splitsOf(t, c, Holdout{TrainFrac: trainFrac, ValFrac: 1 - trainFrac, Tail: true})
	scored, _ := s.Val.Unseen(s.Train, data.Seen{})
	if left := s.Val.Only(scored).Symbols(); left < len(fresh)-30 || left > len(fresh)+30 {
		t.Errorf("%d symbols are scored, and %d are new", left, len(fresh))
	}
}

func TestShortLinesMayRecur(t *testing.T) {
	play := func(seed uint64) *corpus.Corpus {
		var text strings.Builder
		for i := range uint64(200) {
			fmt.Fprintf(&text, "SPEAKER NUMBER %d:\n%s\n", i%100, prose(1000*seed+i, 20))
		}
		return corpusOf(t, text.String())
	}
	s := splitsOf(t, play(1), Holdout{TrainFrac: 0.95, ValFrac: 0.05})
	scored, sure := s.Val.Unseen(s.Train, seenOf(t, play(2)))
	if scored != nil || !sure {
		t.Errorf("%v is scored (sure: %v)", scored, sure)
	}
}

func TestRepeatsGoUnscoredFromATenthOn(t *testing.T) {
	trained := prose(1, 18_000)
	for repeated, want := range map[int]int{0: 2000, 150: 2000, 250: 1750, 1980: 0} {
		c := corpusOf(t, trained+"é"+trained[5000:][:repeated]+"é"+prose(2, 1998-repeated))
		s := splitsOf(t, c, Holdout{TrainFrac: 0.9, ValFrac: 0.1, Tail: true})
		scored, _ := s.Val.Unseen(s.Train, data.Seen{})
		// A window's oldest symbols have few bits in its hash, so a passage may seem a little longer than it is.
		if got := countTargets(s.Val.Only(scored)); got > want || got < want-8 {
			t.Errorf("with %d symbols repeated, %d are scored, want %d", repeated, got, want)
		}
	}
	// Each strip is shorter than a window.
	s := splitsOf(t, corpusOf(t, strings.Repeat(prose(1, 1000), 3)), Holdout{TrainFrac: 0.96, ValFrac: 0.04})
	if scored, _ := s.Val.Unseen(s.Train, data.Seen{}); s.Val.Only(scored).Len() != 0 {
		t.Errorf("of three copies, %v is scored", scored)
	}
}

func TestATextIsOnOneSideUnderAllItsLabels(t *testing.T) {
	table := "name,kind\n"
	for i := range 300 {
		table += fmt.Sprintf("text%d,k%d\n", i/10, i%10)
	}
	for _, unique := range []bool{false, true} {
		c := load(t, table, corpus.Options{Column: "name", Label: "kind", Unique: unique})
		s := splitsOf(t, c, Holdout{TrainFrac: 0.85, ValFrac: 0.07})
		sides := map[uint64]int{}
		for side, b := range []Batches{s.Train, s.Val, s.Test} {
			for _, it := range b.items {
				sides[it.Hash] |= 1 << side
			}
		}
		texts := map[int]int{}
		for _, side := range sides {
			texts[side]++
		}
		if texts[1] != 25 || texts[2] != 3 || texts[4] != 2 {
			t.Errorf("the texts lie on these sides: %v", texts)
		}
	}
}

// Checkpoints hold marks, so a change of the hashes would make every stored sketch blind.
func TestMarksNeverChange(t *testing.T) {
	const line = "The quick brown fox jumps over the lazy dog, and then runs home.\n"
	const marks = "[-525bef9861420900 -29f20952f3ce93c0 -29f20952f3ce9380 -a38b84646a0d700 62c75f1a26bb3a00]"
	got := fmt.Sprintf("%x", seenOf(t, listOf(t, line), corpusOf(t, " "+line)).Marks)
	if got != marks {
		t.Errorf("the marks are %s, and were %s", got, marks)
	}
}
