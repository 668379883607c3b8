package report

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// untrained returns a report on a model that knows the symbols of text.
func untrained(t *testing.T, config model.Config, text string, bytes bool) subject {
	t.Helper()
	symbols, encoding := []rune(text), "utf-8"
	if bytes {
		symbols, encoding = nil, "bytes"
		for _, b := range []byte(text) {
			symbols = append(symbols, rune(b))
		}
	}
	slices.Sort(symbols)
	vocab, err := data.NewVocab(slices.Compact(symbols), bytes, nil)
	must(t, err)
	config.Vocab = vocab.Size()
	c := &checkpoints.Checkpoint{Model: config, Vocab: vocab, Encoding: encoding, Params: config.InitScaled(1)}
	return subject{Report: Report{Text: strings.NewReader(text), Notify: func(string) {}},
		Run: Run{Name: "model", Checkpoint: c}}
}

// pageOf writes the page of a subject, and of any other runs.
func pageOf(t *testing.T, s subject, others ...Run) string {
	t.Helper()
	s.History = s.Checkpoint.Run
	s.Runs = append([]Run{s.Run}, others...)
	var page strings.Builder
	_, err := s.Write(t.Context(), &page)
	must(t, err)
	return page.String()
}

var small = model.Config{Cell: model.LSTM, Hidden: 8, Layers: 2}

func traceOf(t *testing.T, r subject) (trace, string) {
	t.Helper()
	r.corpus = findCorpus(t.Context(), r.Checkpoint)
	ids, source, err := r.chooseText(t.Context())
	must(t, err)
	traced, err := traceText(r.Checkpoint, r.Target, ids)
	must(t, err)
	return traced, source
}

// shown is the text of a trace, with | for a gap and between glyphs the separator.
func shown(t trace, separator string) string {
	var texts []string
	for _, g := range t {
		if g.Gap {
			g.Text = "|"
		}
		texts = append(texts, g.Text)
	}
	return strings.Join(texts, separator)
}

func TestSurpriseIsEvalsLoss(t *testing.T) {
	for name, c := range map[string]struct {
		text, glyphs string
		bytes, list  bool
	}{
		"characters": {text: "aé\n😀\x01b", glyphs: "a é \n 😀 \\x01 b"},
		"bytes":      {text: "aé\xff\xe8\xaa\x00語\xe8", glyphs: `a é \xff \xe8 \xaa \x00 語 \xe8`, bytes: true},
		"a list":     {text: "\nab\n\n\nba\nb", glyphs: "a b \n b a \n b \n", list: true},
	} {
		r := untrained(t, small, c.text, c.bytes)
		if c.list {
			r.Checkpoint.List = checkpoints.NewList(checkpoints.HashItems("ab"))
		}
		traced, _ := traceOf(t, r)
		want, err := sample.ScoreText(t.Context(), strings.NewReader(c.text), r.Checkpoint, backends.Target{})
		must(t, err)
		if got := traced.meanBits() * math.Ln2; !(math.Abs(got-want.Loss) < 1e-5) || shown(traced, " ") != c.glyphs {
			t.Errorf("%s: got a loss of %v for %q, want %v for %q", name, got, shown(traced, " "), want.Loss, c.glyphs)
		}
	}
}

func TestAUnitThatTracksAFeatureComesFirst(t *testing.T) {
	text := strings.Repeat("She said \"not at all\", and left.\nThen \"why\" came up again and again.\n", 5)
	traced, _ := traceOf(t, untrained(t, small, text, false))
	inside := float32(-1)
	for _, g := range traced {
		if g.char == '"' {
			inside = -inside
		}
		g.state[3*small.Hidden+5], g.state[0] = -3*inside, 0
	}
	units := rankUnits(small, traced)
	first, last := units[0], units[len(units)-1]
	if first.Name != "layer 1, cell 5" || first.Feature != "inside quotes" || !(first.Correlation <= -0.999) ||
		first.Levels[7:11] != "__00" {
		t.Errorf("the first is %+v", first)
	}
	if len(units) != small.StateSize() || last.Name != "layer 0, unit 0" || last.Feature != "" {
		t.Errorf("the last of %d is %+v", len(units), last)
	}
}

// trained returns a report on a model of 2,000 lines that each hold their own number.
func trained(t *testing.T, lines bool) (r subject, corpus string) {
	t.Helper()
	for i := range 2000 {
		corpus += fmt.Sprintf("%04d\n", i)
	}
	o := train.Defaults()
	o.CheckpointDir = t.TempDir()
	o.Data, o.Lines = filepath.Join(o.CheckpointDir, "input.txt"), lines
	o.RNNSize, o.BatchSize, o.SeqLength, o.MaxIters = 8, 2, 10, 1
	must(t, os.WriteFile(o.Data, []byte(corpus), 0o600))
	result, err := train.Job{Options: o, Target: backends.Target{Backend: "cpu"}}.Run(t.Context())
	must(t, err)
	r.Checkpoint, err = checkpoints.Load(result.Best)
	must(t, err)
	r.Notify = func(string) {}
	return r, corpus
}

func TestHeldOutTextIsShadedOnlyOnRequest(t *testing.T) {
	r, corpus := trained(t, false)
	if _, source := traceOf(t, r); source != "sampled" {
		t.Errorf("the default is %s text", source)
	}

	// The last 5% of each of two rows, whose first symbol is no target.
	r.ShowCorpus = true
	traced, source := traceOf(t, r)
	want := corpus[950*5+1:1000*5+1] + "|" + corpus[1950*5+1:] + "0"
	if got := shown(traced, ""); got != want || source != "held-out" {
		t.Errorf("got %s text %q, want %q", source, got, want)
	}

	must(t, os.WriteFile(r.Checkpoint.Run.Corpus, []byte(corpus+"1\n"), 0o600))
	r.corpus = findCorpus(t.Context(), r.Checkpoint)
	if _, _, err := r.chooseText(t.Context()); err == nil || !strings.Contains(err.Error(), "the corpus has changed") {
		t.Errorf("a changed corpus gave %v", err)
	}
}

func TestAListsHeldOutTextIsItsValidationSplit(t *testing.T) {
	r, _ := trained(t, true)
	r.ShowCorpus = true
	traced, source := traceOf(t, r)
	want, _ := r.Checkpoint.ValLoss()
	if got := traced.meanBits() * math.Ln2; len(traced) != 100*5 || !(math.Abs(got-want) < 1e-5) ||
		source != "held-out" {
		t.Errorf("got a loss of %v for %s text %q, want %v", got, source, shown(traced, ""), want)
	}
}

func TestAComparisonNumbersWhatItMustNotName(t *testing.T) {
	run := func(options string) subject {
		s := untrained(t, small, prose, false)
		s.Checkpoint.Run = &checkpoints.Run{Options: []byte(options)}
		s.History = s.Checkpoint.Run
		return s
	}
	first := run(`{"data":"/a/input.txt","column":"salary"}`)
	second := run(`{"data":"/b/input.txt","optim":"muon","format":"auto"}`)
	page := pageOf(t, first, second.Run)
	for _, want := range []string{
		"column <b>#1</b></span> <span>data <b>#1</b></span> <span>optim <b>rmsprop</b>",
		"column <b>–</b></span> <span>data <b>#2</b></span> <span>optim <b>muon</b>", "numbered",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestALargeModelAndALongRunGiveAModestPage(t *testing.T) {
	if testing.Short() {
		t.Skip("it ranks thousands of units")
	}
	asManyUnitsAs3x512 := model.Config{Cell: model.LSTM, Hidden: 32, Layers: 48}
	r := untrained(t, asManyUnitsAs3x512, strings.Repeat("the cat sat.\n", 10_000), false)
	r.Checkpoint.Run = &checkpoints.Run{TrainLosses: slices.Repeat([]float32{2, 3}, 500_000)}
	var notices strings.Builder
	r.Notify = func(notice string) { notices.WriteString(notice) }
	if page := pageOf(t, r); len(page) > 3_600_000 ||
		notices.String() != "the page shows the first 976 symbols of the text" {
		t.Errorf("the page has %d bytes, with the notices %q", len(page), &notices)
	}
}

func TestDownsamplingKeepsMeans(t *testing.T) {
	points := []point{{0, math.NaN()}, {0, math.Inf(1)}}
	for i := range 2 * maxPoints {
		points = append(points, point{float64(i), float64(i % 2)})
	}
	if got := downsample(points); len(got) != maxPoints || got[1] != (point{2.5, 0.5}) {
		t.Errorf("got %v", got)
	}
}

func TestAnyHistoryCanBeDrawn(t *testing.T) {
	for _, run := range []checkpoints.Run{
		{TrainLosses: []float32{4}},
		{TrainLosses: []float32{0, 0, 0}},
		{Validations: []checkpoints.Validation{{Step: 0, Loss: 2}}},
		{Validations: []checkpoints.Validation{{Step: -1, Loss: 2}, {Step: 5, Loss: 1e308},
			{Step: math.MaxInt64, Loss: 1}}},
	} {
		_, grounds := gather(&run, yardsticks{blind: 4}, copyShares{}).judge()
		if c := lossChart(&run); c == nil || strings.Contains(fmt.Sprint(*c, grounds), "NaN") {
			t.Errorf("%+v gave %v", run, c)
		}
	}
}

func TestRuinedWeightsAreAnError(t *testing.T) {
	r := untrained(t, small, "abc", false)
	copy(r.Checkpoint.Model.Layout().DecoderBias.In(r.Checkpoint.Params), []float32{math.MaxFloat32, -math.MaxFloat32})
	r.Runs = []Run{r.Run}
	if _, err := r.Write(t.Context(), new(strings.Builder)); err == nil || !strings.Contains(err.Error(), "ruined") {
		t.Errorf("got %v", err)
	}
}

func TestAnNgramsProbabilitiesAddUpToOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const vocab = 4
		ids := rapid.SliceOfN(rapid.Int32Range(0, vocab-1), 0, 300)
		model, h := newNgram(vocab, vocab, 300), newHistory()
		for _, id := range ids.Draw(t, "training") {
			model.add(&h, id)
			h.push(id)
		}
		for _, next := range ids.Draw(t, "scored") {
			sum := 0.0
			for id := range int32(vocab) {
				sum += math.Exp(-model.loss(&h, id))
			}
			if !(math.Abs(sum-1) < 1e-9) {
				t.Fatalf("after %v they add up to %v", h, sum)
			}
			h.push(next)
		}
	})
}

func TestAListsNgramStartsEachItemAfresh(t *testing.T) {
	r, _ := trained(t, true)
	r.corpus = findCorpus(t.Context(), r.Checkpoint)
	// A held-out number is one of 2,000, and was never counted. Its five symbols share that surprise.
	if got := r.measure(); got.ngram < math.Log(2000)/5 || got.ngram > got.blind {
		t.Errorf("got %+v", got)
	}
}

func TestBaselinesAndCopiedPassages(t *testing.T) {
	r, corpus := trained(t, false)
	r.corpus = findCorpus(t.Context(), r.Checkpoint)
	want, heldOut := 0.0, corpus[950*5+1:1000*5+1]+corpus[1950*5+1:]+"0"
	training := corpus[1:950*5+1] + corpus[1000*5+1:1950*5+1]
	for _, symbol := range heldOut {
		count := strings.Count(training, string(symbol))
		want -= math.Log(float64(count)/float64(len(training))) / float64(len(heldOut))
	}
	if got := r.measure(); got.blind != math.Log(11) || !(math.Abs(got.unigram-want) <= 1e-3) {
		t.Errorf("got %+v, want ln 11 and %v", got, want)
	}

	finder, long, short := newCopyFinder(r.Checkpoint.Vocab), corpus[5000:5030], corpus[6000:6029]
	text := "999" + long + "999" + short + "999"
	finder.seek(text)
	finder.scan(r.corpus.whole)
	passages := []passage{{"999", false}, {long, true}, {"999" + short + "999", false}}
	if got := finder.split(text, 1); !slices.Equal(got, passages) {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyWhatTheRunScoredIsShaded(t *testing.T) {
	r, corpus := trained(t, false)
	r.ShowCorpus = true
	r.Checkpoint.Run.HeldOut.Scored = []data.Span{{From: 1970 * 5, To: 1980 * 5}, {From: 1990 * 5, To: 1995 * 5}}
	traced, _ := traceOf(t, r)
	if got, want := shown(traced, ""), corpus[1970*5:1980*5]+"|"+corpus[1990*5:1995*5]; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
