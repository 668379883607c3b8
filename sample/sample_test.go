package sample

import (
	"context"
	"errors"
	"flag"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// randomModel has weights large enough for its predictions to depend on the text so far.
func randomModel(t testing.TB, symbols, encoding string) *checkpoints.Checkpoint {
	t.Helper()
	vocab, err := data.NewVocab([]rune(symbols), encoding == "bytes", nil)
	if err != nil {
		t.Fatal(err)
	}
	config := model.Config{Cell: model.LSTM, Vocab: vocab.Size(), Hidden: 11, Layers: 2}
	params := config.Init(7)
	for i := range params {
		params[i] *= 25
	}
	return &checkpoints.Checkpoint{Model: config, Vocab: vocab, Encoding: encoding, Params: params}
}

func generate(t *testing.T, c *checkpoints.Checkpoint, o Options) string {
	t.Helper()
	var text strings.Builder
	if err := Generate(t.Context(), &text, c, backends.Target{}, o); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// open returns a model on one thread, which is closed when the test ends.
func open(t testing.TB, c *checkpoints.Checkpoint) *Model {
	m := NewModel(c, backends.Target{Threads: 1})
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// near is false for NaN.
func near(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance }

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The package has declared it.
	m.Run()
}

func TestSeedsRepeat(t *testing.T) {
	c := randomModel(t, "aβя🙂", "utf-8") // It has no newline to start from.
	o := Options{Length: 200, Temperature: 1, Seed: 1}
	first, again := generate(t, c, o), generate(t, c, o)
	o.Seed++
	isWhole := utf8.ValidString(first) && utf8.RuneCountInString(first) == 200
	if first != again || first == generate(t, c, o) || !isWhole {
		t.Errorf("got %q, then %q", first, again)
	}
}

func TestAPromptIsContinuedAsIfGenerated(t *testing.T) {
	c := randomModel(t, "\nabcé", "utf-8")
	whole := []rune(generate(t, c, Options{Prime: "abéc", Length: 700}))
	for _, cut := range []int{5, 256, 257, 258, 600} {
		got := generate(t, c, Options{Prime: string(whole[:cut]), Length: len(whole) - cut})
		if got != string(whole) {
			t.Errorf("after %d symbols the text goes on as %q, want %q", cut, got, string(whole))
		}
	}
	got, want := "\n"+generate(t, c, Options{Length: 50}), generate(t, c, Options{Prime: "\n", Length: 50})
	if got != want {
		t.Errorf("without a prime got %q, want %q", got, want)
	}
}

func TestUnseenSymbolsAreNamedAndSkipped(t *testing.T) {
	for _, c := range []struct{ encoding, prompt, names string }{
		{"utf-8", "aéb?é", `'é' '?'`},
		{"bytes", "aé?b", "0xc3 0xa9 0x3f"},
	} {
		checkpoint := randomModel(t, "abc", c.encoding)
		var unseen Unseen
		got := generate(t, checkpoint, Options{Prime: c.prompt, Length: 20, Unseen: func(u Unseen) { unseen = u }})
		want := generate(t, checkpoint, Options{Prime: "ab", Length: 20})
		if got != want || unseen.Count != 3 || unseen.String() != c.names {
			t.Errorf("%s: got %q, having skipped %d: %s", c.encoding, got, unseen.Count, unseen)
		}
	}
}

func TestDrawsFollowTheTemperedDistribution(t *testing.T) {
	logs := func(p ...float64) (logProbs []float32) {
		for _, x := range p {
			logProbs = append(logProbs, float32(math.Log(x)))
		}
		return logProbs
	}
	const draws = 100_000
	for _, c := range []struct {
		logProbs    []float32
		temperature float64
		want        [3]float64
	}{
		{logs(0.1, 0.6, 0.3), 1, [3]float64{0.1, 0.6, 0.3}},
		{logs(0.1, 0.6, 0.3), 0.5, [3]float64{1. / 46, 36. / 46, 9. / 46}},
		{logs(0.1, 0.6, 0.3), 0, [3]float64{0, 1, 0}},
		{logs(0.1, 0.6, 0.3), 1e-6, [3]float64{0, 1, 0}},
		{logs(0.1, 0.6, 0.3), 100, [3]float64{0.330, 0.336, 0.334}},
		{logs(0, 0, 1), 1, [3]float64{0, 0, 1}},
	} {
		weights, err := newSampler(3, Options{Temperature: c.temperature}).softmaxWeights(c.logProbs)
		if err != nil {
			t.Fatal(err)
		}
		random := rand.New(rand.NewPCG(1, 0))
		var shares [3]float64
		for range draws {
			shares[draw(weights, random)] += 1.0 / draws
		}
		for id, want := range c.want {
			if !near(shares[id], want, 0.01) || want == 0 && shares[id] > 0 {
				t.Errorf("%+v: drew %v", c, shares)
			}
		}
	}
	if _, err := newSampler(2, Options{Temperature: 1}).softmaxWeights(logs(0.5, math.NaN())); err == nil {
		t.Error("drew from NaN")
	}
}

func TestGenerateStops(t *testing.T) {
	c, endless := randomModel(t, "abc", "utf-8"), Options{Length: math.MaxInt}
	reader, writer := io.Pipe()
	reader.CloseWithError(io.ErrShortWrite)
	if err := Generate(t.Context(), writer, c, backends.Target{}, endless); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("with nowhere to write, got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Generate(ctx, io.Discard, c, backends.Target{}, endless); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled, got %v", err)
	}
}

func TestScoreEqualsOneSymbolAtATime(t *testing.T) {
	c := randomModel(t, "abcé", "utf-8")
	text := []rune(generate(t, c, Options{Length: 600, Temperature: 3}))
	stream, err := session.OpenStream(backends.Target{}, c.Model, c.Params, 1, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stream.Close() }()
	sums := []float64{0} // It is indexed by the number of symbols predicted.
	for i, symbol := range text[1:] {
		input, _ := c.Vocab.ID(text[i])
		target, _ := c.Vocab.ID(symbol)
		logProbs, err := stream.Feed([]int32{input}, nil)
		if err != nil {
			t.Fatal(err)
		}
		sums = append(sums, sums[i]-float64(logProbs[target]))
	}
	skipping := NewModel(c, backends.Target{}).SkippingUnseen()
	defer skipping.Close()
	for _, n := range []int{1, 255, 256, 257, 512, 599} {
		score, err := skipping.ScoreText(t.Context(), strings.NewReader("?"+string(text[:n+1])+"?"))
		want := sums[n] / float64(n)
		if err != nil || score.Symbols != n || score.Unseen.Count != 2 || !near(score.Loss, want, 1e-5) {
			t.Errorf("got %+v and %v, want %v over %d", score, err, want, n)
		}
	}
	for _, short := range []string{"", "a", "a??"} {
		if _, err := skipping.ScoreText(t.Context(), strings.NewReader(short)); err == nil {
			t.Errorf("scored %q", short)
		}
	}
}

func TestExtremeTemperatures(t *testing.T) {
	c := randomModel(t, "\nabcé", "utf-8")
	greedy := generate(t, c, Options{Length: 500})
	if cold := generate(t, c, Options{Length: 500, Temperature: 1e-6, Seed: 4}); cold != greedy {
		t.Errorf("at 1e-6 got %q, want the greedy %q", cold, greedy)
	}
	hot := generate(t, c, Options{Length: 5000, Temperature: 100})
	for _, symbol := range c.Vocab.Symbols() {
		if n := strings.Count(hot, string(symbol)); n < 850 || n > 1150 {
			t.Errorf("at 100, %q is %d of 5000 symbols", symbol, n)
		}
	}
	if err := Generate(t.Context(), io.Discard, c, backends.Target{}, Options{Length: 1, Temperature: -1}); err == nil {
		t.Error("sampled at -1")
	}
}

func TestASureModelDrawsNothingElse(t *testing.T) {
	const draws = 100_000
	for id, symbol := range []string{"a", "b", "c"} {
		c := randomModel(t, "abc", "utf-8")
		c.Model.Layout().DecoderBias.In(c.Params)[id] = 1000
		if got := generate(t, c, Options{Length: draws, Temperature: 1}); got != strings.Repeat(symbol, draws) {
			t.Errorf("sure of %q, it drew that %d times in %d bytes", symbol, strings.Count(got, symbol), len(got))
		}
	}
}

func TestALongPromptIsKeptAndNotCounted(t *testing.T) {
	prompt := strings.Repeat("aя\n🙂é", 1000)
	got := generate(t, randomModel(t, "\naéя🙂", "utf-8"), Options{Prime: prompt, Length: 7, Temperature: 1})
	if rest, ok := strings.CutPrefix(got, prompt); !ok || utf8.RuneCountInString(rest) != 7 {
		t.Errorf("the prime is followed by %q", rest)
	}
}
