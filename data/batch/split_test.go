package batch

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/data/corpus"
)

// TestMain gives the property tests a fixed seed, which the command line may replace.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The package has declared it.
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func load(t *testing.T, text string, o corpus.Options) *corpus.Corpus {
	t.Helper()
	o.Data = cmp.Or(o.Data, "-")
	c, err := corpus.Load(t.Context(), o, strings.NewReader(text), nil)
	must(t, err)
	return c
}

func corpusOf(t *testing.T, text string) *corpus.Corpus { return load(t, text, corpus.Options{}) }

func listOf(t *testing.T, text string) *corpus.Corpus {
	return load(t, text, corpus.Options{Lines: true})
}

func blankCorpus(t *testing.T, length int) *corpus.Corpus {
	return corpusOf(t, strings.Repeat(" ", length))
}

func splitBy(c *corpus.Corpus, rows, steps int, trainFrac, valFrac float64) (Splits, error) {
	return Split(c, Shape{Rows: rows, Steps: steps}, Holdout{TrainFrac: trainFrac, ValFrac: valFrac})
}

func idOf(c *corpus.Corpus, symbol rune) int32 {
	id, _ := c.Vocab.ID(symbol)
	return id
}

func sizesOf(s Splits) [3]int { return [3]int{s.Train.Len(), s.Val.Len(), s.Test.Len()} }

func TestSplitSizes(t *testing.T) {
	for _, test := range []struct {
		length     int
		train, val float64
		want       [3]int
	}{
		{1_115_394, 0.95, 0.05, [3]int{423, 23, 0}},
		{1_115_394, 0.9, 0.05, [3]int{401, 22, 23}},
		{1_115_394, 1, 0, [3]int{446, 0, 0}},
		{1_115_394, 0.95, 0, [3]int{423, 0, 23}},
		{25_000, 0.5, 0.01, [3]int{5, 1, 4}},
		{24_999, 0.95, 0.05, [3]int{8, 1, 0}},
		{25_000, 0.95, 0.05, [3]int{9, 1, 0}},
		{25_001, 0.95, 0.05, [3]int{9, 1, 0}},
		{25_000, 0.75, 0.25 - 1e-15, [3]int{7, 3, 0}},
		{25_000, 1, 1e-20, [3]int{9, 1, 0}},
		{250_000, 0.29, 0.57, [3]int{28, 56, 16}}, // As in Lua, the products fall just short.
	} {
		s, err := splitBy(blankCorpus(t, test.length), 50, 50, test.train, test.val)
		if err != nil || sizesOf(s) != test.want {
			t.Errorf("%+v: got %v, %v", test, sizesOf(s), err)
		}
	}
}

func TestSplitRefuses(t *testing.T) {
	c := blankCorpus(t, 5)
	_, err := splitBy(c, 50, 50, 0.95, 0.05)
	wantError(t, err, "read 5 symbols", "need 5000")
	_, err = splitBy(c, math.MaxInt, math.MaxInt, 1e-300, 0)
	wantError(t, err, "too small")
	_, err = splitBy(listOf(t, "a\na\n"), 1, 1, 0.95, 0.05)
	wantError(t, err, "1 distinct items", "need 2")
}

func TestTheSizeNeededIsExact(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		rows, steps := rapid.IntRange(1, 4).Draw(t, "rows"), rapid.IntRange(2, 4).Draw(t, "steps")
		percent := rapid.IntRange(1, 100).Draw(t, "train")
		train, val := float64(percent)/100, float64(rapid.IntRange(0, 100-percent).Draw(t, "val"))/100
		needed := int(minParts(Holdout{TrainFrac: train, ValFrac: val})) * rows * steps
		if _, err := splitBy(blankCorpus(test, needed-1), rows, steps, train, val); err == nil {
			t.Fatalf("fewer than %d symbols will do", needed)
		}
		extra := rapid.IntRange(0, 50).Draw(t, "extra")
		s, err := splitBy(blankCorpus(test, needed+extra), rows, steps, train, val)
		if err != nil || s.Train.Len() < 1 || (s.Val.Len() > 0) != (val > 0) || s.Test.Len() < 0 {
			t.Fatalf("got %v, %v", sizesOf(s), err)
		}
	})
}

func TestFill(t *testing.T) {
	// The rows are abcdefgh and ijklmnop; q is cut off, so a follows p.
	c := corpusOf(t, "abcdefghijklmnopq")
	s, err := splitBy(c, 2, 2, 0.5, 0.25)
	must(t, err)
	inputs, targets := make([]int32, 4), make([]int32, 4)
	spell := func(ids []int32) (text []byte) {
		for _, id := range ids {
			text = c.Vocab.Append(text, id)
		}
		return text
	}
	var got []string
	for _, batches := range []Batches{s.Train, s.Val, s.Test} {
		for i := range batches.Len() {
			batches.Fill(i, inputs, targets, nil)
			got = append(got, fmt.Sprintf("%s>%s", spell(inputs), spell(targets)))
		}
	}
	if want := []string{"aibj>bjck", "ckdl>dlem", "emfn>fngo", "gohp>hpia"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if allocs := testing.AllocsPerRun(10, func() { s.Train.Fill(1, inputs, targets, nil) }); allocs != 0 {
		t.Errorf("Fill allocates %v times", allocs)
	}
}
