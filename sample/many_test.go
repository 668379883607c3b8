package sample

import (
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

func collect(t testing.TB, c *checkpoints.Checkpoint, threads int, o Options) (texts []string, err error) {
	m := NewModel(c, backends.Target{Threads: threads})
	defer m.Close()
	err = m.GenerateEach(t.Context(), o, func(text Text) error {
		texts = append(texts, text.Text)
		return nil
	})
	return texts, err
}

func TestTextsDependOnNeitherCountNorThreads(t *testing.T) {
	c := randomModel(t, "\nabcé", "utf-8")
	for _, prompt := range []string{"", "a", strings.Repeat("abéc", 100)} {
		o := Options{Prime: prompt, Length: 40, Temperature: 2, Stop: "ab", N: 250}
		all, err := collect(t, c, 1, o)
		if err != nil || len(all) != o.N || len(slices.Compact(slices.Sorted(slices.Values(all)))) < o.N/2 {
			t.Fatalf("got %q and %v", all, err)
		}
		for _, text := range all {
			made, prompted := strings.CutPrefix(text, prompt)
			_, rest, stopped := strings.Cut(made, "ab")
			if !prompted || rest != "" || !stopped && len([]rune(made)) != o.Length {
				t.Errorf("%q does not end at its first stop, or at its length", made)
			}
		}
		// Each count gives the sequences other rows, and other sequences before them in those.
		for threads, n := range map[int]int{1: 1, 2: 7, 3: 97, 4: 250} {
			o.N = n
			if got, err := collect(t, c, threads, o); err != nil || !slices.Equal(got, all[:n]) {
				t.Errorf("%d texts on %d threads are not the first of 250 (%v)", n, threads, err)
			}
		}
	}
}

func TestHowTextsAreSeparated(t *testing.T) {
	c := randomModel(t, "\nabc", "utf-8")
	for stop, between := range map[string]string{"": "\n-----\n", "\n": "\n"} {
		o := Options{N: 3, Length: 30, Temperature: 2, Stop: stop}
		texts, err := collect(t, c, 0, o)
		if got, want := generate(t, c, o), strings.Join(texts, between)+"\n"; err != nil || got != want {
			t.Errorf("got %q, want %q (%v)", got, want, err)
		}
		if stop != "" && strings.Contains(strings.Join(texts, ""), stop) {
			t.Errorf("the lines %q hold a newline", texts)
		}
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestTheFirstOfManyTextsStreams(t *testing.T) {
	m := open(t, randomModel(t, "abc", "utf-8"))
	err := m.Generate(t.Context(), failingWriter{io.ErrShortWrite}, Options{N: 5, Length: math.MaxInt})
	if !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
}

func TestTopKAndTopPEqualSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var logProbs []float32
		for _, tenths := range rapid.SliceOfN(rapid.IntRange(-90, 0), 1, 40).Draw(t, "tenths") {
			logProbs = append(logProbs, float32(tenths)/10)
		}
		o := Options{Temperature: 0.7}
		plain, _ := newSampler(len(logProbs), o).softmaxWeights(logProbs)
		o.TopK = rapid.IntRange(0, 45).Draw(t, "k")
		o.TopP = rapid.SampledFrom([]float64{1e-20, 0.313, 0.707, 0.991, 1}).Draw(t, "p")
		got, err := newSampler(len(logProbs), o).softmaxWeights(logProbs)

		var ids []int
		for id := range plain {
			ids = append(ids, id)
		}
		slices.SortStableFunc(ids, func(a, b int) int { return int(10*logProbs[b]-0.5) - int(10*logProbs[a]-0.5) })
		if o.TopK > 0 {
			ids = ids[:min(o.TopK, len(ids))]
		}
		want, total := make([]float64, len(plain)), 0.0
		for _, id := range ids {
			total += plain[id]
		}
		for _, id := range ids {
			if sum(want) < o.TopP*total || o.TopP == 1 {
				want[id] = plain[id]
			}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v (%v), want %v", got, err, want)
		}
	})
}

func TestExpNegMatchesMathExp(t *testing.T) {
	for x := 0.0; x < negligibleNats; x += 0.0137 {
		if got, want := expNeg(x), math.Exp(-x); !near(got/want, 1, 1e-6) {
			t.Fatalf("expNeg(%v) = %v, want %v", x, got, want)
		}
	}
}

// defaultModel has the sizes that train gives a model of tinyshakespeare.
func defaultModel(b *testing.B) *checkpoints.Checkpoint {
	symbols := []rune{'\n'}
	for symbol := range rune(64) {
		symbols = append(symbols, ';'+symbol)
	}
	vocab, err := data.NewVocab(symbols, false, nil)
	if err != nil {
		b.Fatal(err)
	}
	config := model.Config{Cell: model.LSTM, Vocab: vocab.Size(), Hidden: 128, Layers: 2}
	return &checkpoints.Checkpoint{Model: config, Vocab: vocab, Encoding: "utf-8", Params: config.Init(1)}
}

func BenchmarkGenerate(b *testing.B) {
	const symbols = 96_000
	c := defaultModel(b)
	for name, o := range map[string]Options{"one": {N: 1}, "top_p": {N: 1, TopP: 0.9}, "many": {N: 96}} {
		b.Run(name, func(b *testing.B) {
			o.Length, o.Temperature = symbols/o.N, 1
			for b.Loop() {
				if err := Generate(b.Context(), io.Discard, c, backends.Target{}, o); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(symbols*float64(b.N)/b.Elapsed().Seconds(), "symbols/s")
		})
	}
}
