package sample

import (
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

func listModel(t testing.TB, symbols string, items ...string) *checkpoints.Checkpoint {
	c := randomModel(t, symbols, "utf-8")
	c.List = checkpoints.NewList(checkpoints.HashItems(items...))
	return c
}

// spellings is start, and all that adds up to length symbols to it.
func spellings(start, symbols string, length int) []string {
	all := []string{start}
	if length > 0 {
		for _, symbol := range symbols {
			all = append(all, spellings(start+string(symbol), symbols, length-1)...)
		}
	}
	return all
}

// expressions are few and small, since package match has its own test against regexp.
var expressions = rapid.Custom(func(t *rapid.T) string {
	atoms := rapid.SampledFrom([]string{"a", "B", "é", "z", ".", "[^a]", `\w`, "^", "$", `\b`, "(a|B-)", "é+", "-?"})
	return strings.Join(rapid.SliceOfN(atoms, 1, 5).Draw(t, "atoms"), "")
})

// Asking for more new items than exist must give every one, so this holds the automaton, its
// distances and the tree of tried items to package regexp, in both directions.
func TestNovelMatchesAreExactlyThoseOfRegexp(test *testing.T) {
	const symbols = "aBé-"
	known := []string{"a", "Ba", "é-a", "aaaa"}
	c := listModel(test, "\n"+symbols, known...)
	rapid.Check(test, func(t *rapid.T) {
		o := Options{
			N: 1000, Novel: true, Temperature: 1,
			Match:  expressions.Draw(t, "match"),
			Seed:   rapid.Int64().Draw(t, "seed"),
			Prime:  rapid.SampledFrom([]string{"", "", "a", "é-"}).Draw(t, "prime"),
			Length: rapid.IntRange(0, 4).Draw(t, "length"),
		}
		expression := regexp.MustCompile(o.Match)
		fails := func(item string) bool { return item == "" || !expression.MatchString(item) }
		matches := slices.DeleteFunc(spellings(o.Prime, symbols, o.Length), fails)
		want := slices.DeleteFunc(slices.Clone(matches), func(item string) bool { return slices.Contains(known, item) })
		got, err := collect(test, c, 1, o)
		if !errors.Is(err, errExhausted) || !sameItems(got, want) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}

		o.Novel, o.N, o.Temperature = false, 20, rapid.SampledFrom([]float64{0, 1}).Draw(t, "temperature")
		got, err = collect(test, c, 1, o)
		if len(matches) == 0 && errors.Is(err, errExhausted) {
			return
		}
		if err != nil || len(got) != o.N || slices.ContainsFunc(got, func(item string) bool {
			return !slices.Contains(matches, item)
		}) {
			t.Fatalf("got %q and %v, want 20 of %q", got, err, matches)
		}
	})
}

func sameItems(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func TestAnIndentedItemOfTheListIsNotNovel(t *testing.T) {
	c := listModel(t, "\n a.", " a\na")
	c.Vocab, _ = data.NewVocab([]rune{'\n', ' ', 'a', -1}, false, nil)
	got, _ := collect(t, c, 1, Options{N: 9, Length: 5, Temperature: 1, Novel: true, Match: `^ a\na[ a]?$`})
	if !sameItems(got, []string{" a\naa"}) {
		t.Errorf("got %q", got)
	}
}

func TestARarePatternDoesNotMakeItemsRamble(t *testing.T) {
	c := listModel(t, "\nabcd")
	c.Model.Layout().DecoderBias.In(c.Params)[4] = -50
	o := Options{N: 40, Length: 2000, Temperature: 1}
	plain := generate(t, c, o)
	o.Match = "dddd$"
	steered := generate(t, c, o)
	if len(steered) > 2*len(plain)+o.N*len("dddd") || strings.Count(steered, "dddd\n") != o.N {
		t.Errorf("%d items take %d bytes, and %d without the pattern", o.N, len(steered), len(plain))
	}
}

func TestAPatternThatAllMatchChangesNothing(t *testing.T) {
	c, o := listModel(t, "\nabcd"), Options{N: 200, Length: 2000, Temperature: 0.8}
	plain := generate(t, c, o)
	o.Match = "."
	if generate(t, c, o) != plain {
		t.Error("the items differ")
	}
}

func TestNovelDrawsAreAsFairAsThrowingRepeatsAway(t *testing.T) {
	const rounds = 100_000
	// Items are three binary digits, and 000 has been tried.
	chances := []float64{0.8, 0.2}
	var want, shares [8]float64
	for item := 1; item < len(want); item++ {
		want[item] = chances[item/4] * chances[item/2%2] * chances[item%2] / (1 - 0.8*0.8*0.8)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for n := 0; n < rounds; {
		root := &trieNode{untried: 1}
		next := func() (item int32) {
			place := root
			for range 3 {
				place, _ = place.descend(slices.Clone(chances), random)
				item = 2*item + place.symbol
			}
			place.markExhausted()
			return item
		}
		if next() == 0 {
			shares[next()] += 1.0 / rounds
			n++
		}
	}
	for item := range want {
		if !near(shares[item], want[item], 0.005) {
			t.Fatalf("drew %v, want %v", shares, want)
		}
	}
}

func TestAnItemIsReadAsAfterANewline(t *testing.T) {
	list, text := listModel(t, "\nabcd"), randomModel(t, "\nabcd", "utf-8")
	o := Options{N: 150, Length: 2000, Temperature: 1, Prime: "ab"}
	items := generate(t, list, o)
	o.Prime, o.Stop = "\nab", "\n"
	if lines := strings.ReplaceAll(generate(t, text, o), "\n\n", "\n")[1:]; items != lines {
		t.Errorf("got %q, want %q", items, lines)
	}
}

func TestRequestsThatCannotBeMet(t *testing.T) {
	list, text, ofBytes := listModel(t, "\nab", "x"), randomModel(t, "\nab", "utf-8"), randomModel(t, "\nab", "bytes")
	ofBytes.List = list.List
	for _, c := range []struct {
		model   *checkpoints.Checkpoint
		options Options
		want    string
	}{
		{list, Options{Match: "z"}, "nothing made of the model's symbols matches `z`"},
		{list, Options{Match: "^a", Prime: "b"}, "nothing that starts with the prime"},
		{list, Options{Match: "a{30}"}, "takes 30 new symbols"},
		{list, Options{Match: "("}, "missing closing )"},
		{list, Options{Match: strings.Repeat("a{1000}", 30)}, "too large"},
		{list, Options{Novel: true, N: 2}, "only 1 that are new, of the 2 asked for"},
		{list, Options{Prime: "a\nb"}, "single line"},
		{list, Options{Stop: "a"}, "not for a list"},
		{listModel(t, "ab"), Options{}, "no newline"},
		{ofBytes, Options{Match: "é"}, "only ASCII"},
		{text, Options{Novel: true}, "train one with -lines"},
		{text, Options{Stop: "a!"}, "never seen '!'"},
		{text, Options{TopP: 2}, "top_p"},
	} {
		c.options.Length = 20
		if _, err := collect(t, c.model, 1, c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// exactly returns the probability of each item of up to length symbols, given that it matches.
func exactly(t *testing.T, c *checkpoints.Checkpoint, length int, expression string) map[string]float64 {
	m := NewModel(c, backends.Target{})
	defer m.Close()
	all, total, matches := map[string]float64{}, 0.0, regexp.MustCompile(expression)
	var visit func(item string, probability float64)
	visit = func(item string, probability float64) {
		next, _, err := m.Next(t.Context(), strings.NewReader(item))
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range next {
			switch chance := math.Exp(p.LogProb); {
			case p.Text != "\n" && len(item) < length:
				visit(item+p.Text, probability*chance)
			case p.Text == "\n" && item != "" && matches.MatchString(item):
				if len(item) == length { // It must end.
					chance = 1
				}
				all[item], total = probability*chance, total+probability*chance
			}
		}
	}
	visit("", 1)
	for item := range all {
		all[item] /= total
	}
	return all
}

// chiSquared returns Pearson's statistic in standard deviations above its mean. Rare items share a cell.
func chiSquared(items []string, want map[string]float64) float64 {
	counts, square := map[string]float64{}, func(x float64) float64 { return x * x }
	for _, item := range items {
		counts[item]++
	}
	statistic, cells, restSeen, restExpected := 0.0, 0.0, float64(len(items)), float64(len(items))
	for item, probability := range want {
		if expected := probability * float64(len(items)); expected >= 10 {
			statistic, cells = statistic+square(counts[item]-expected)/expected, cells+1
			restSeen, restExpected = restSeen-counts[item], restExpected-expected
		}
	}
	statistic += square(restSeen-restExpected) / max(restExpected, 1)
	return (statistic - cells) / math.Sqrt(2*cells)
}

func TestMatchesFollowTheExactDistribution(t *testing.T) {
	if testing.Short() {
		t.Skip("so many draws are slow under the race detector")
	}
	const symbols, length = "abc", 6
	c := listModel(t, "\n"+symbols, "x")
	c.Model.Layout().DecoderBias.In(c.Params)[3] -= 3
	methods := map[bool]bool{}
	for _, expression := range []string{"a", "b$", "^.{4,5}$", "cc", "^c.*bc$", "c.c.c", "ccc|abcab"} {
		o := Options{N: 10_000, Length: length, Temperature: 1, Match: expression}
		items, err := collect(t, c, 1, o)
		if z := chiSquared(items, exactly(t, c, length, expression)); err != nil || !(z <= 4) {
			t.Errorf("%s: the draws are %.1f standard deviations from the exact distribution (%v)", expression, z, err)
		}
		g, err := newGenerator(t.Context(), open(t, c), o)
		if err != nil {
			t.Fatal(err)
		}
		methods[g.constraint.HasLookahead()] = true
	}
	if len(methods) != 2 {
		t.Errorf("the patterns do not cover both common and rare matches: %v", methods)
	}
}

func TestTheFirstNovelMatchFollowsTheExactDistribution(t *testing.T) {
	if testing.Short() {
		t.Skip("so many draws are slow under the race detector")
	}
	c := listModel(t, "\nabc", "x")
	c.Model.Layout().DecoderBias.In(c.Params)[3] -= 3
	o := Options{Length: 4, Temperature: 1, Match: "cc", Novel: true}
	calibrated, err := newGenerator(t.Context(), open(t, c), o)
	if err != nil {
		t.Fatal(err)
	}
	var items []string
	for seed := range int64(2000) {
		g := *calibrated
		g.Seed, g.tried = seed, &trieNode{untried: 1}
		err := g.deliverInOrder(t.Context(), func(s *sequence) error {
			items = append(items, string(s.text))
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if z := chiSquared(items, exactly(t, c, 4, "cc")); !(z <= 4) {
		t.Errorf("the draws are %.1f standard deviations from the exact distribution", z)
	}
}

func TestTopKAndTopPHoldUnderAPattern(t *testing.T) {
	c := listModel(t, "\nabc", "x")
	o := Options{N: 1000, Length: 3, Temperature: 1, TopK: 2, Novel: true}
	want, _ := collect(t, c, 1, o)
	o.Match = "."
	if got, err := collect(t, c, 1, o); !errors.Is(err, errExhausted) || !sameItems(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	greedy := Options{N: 3, Length: 20, Match: "cac"}
	first := generate(t, c, greedy)
	greedy.Seed++
	if generate(t, c, greedy) != first || first != strings.Repeat(first[:len(first)/3], 3) {
		t.Errorf("a temperature of 0 gave %q, and other items with another seed", first)
	}
}
