package sample

import (
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

func TestAModelServesManyGoroutinesAsIfEachWereAlone(t *testing.T) {
	c := randomModel(t, "\nabc", "utf-8")
	m := NewModel(c, backends.Target{})
	var calls sync.WaitGroup
	for i := range 12 {
		o := Options{Prime: "abc"[:i%4], N: 1 + i, Length: 30, Temperature: 1, Seed: int64(i)}
		want := generate(t, c, o)
		wantScore, _ := ScoreText(t.Context(), strings.NewReader(want), c, backends.Target{})
		calls.Go(func() {
			for range 3 {
				var got strings.Builder
				err := m.Generate(t.Context(), &got, o)
				score, scoreErr := m.ScoreText(t.Context(), strings.NewReader(want))
				err = errors.Join(err, scoreErr)
				if err != nil || got.String() != want || score.Loss != wantScore.Loss {
					t.Errorf("got %q and %v (%v), want %q and %v", &got, score.Loss, err, want, wantScore.Loss)
				}
			}
		})
	}
	calls.Wait()
	if idle := len(m.streams.idle); idle == 0 || idle > maxIdleStreams {
		t.Errorf("it kept %d streams", idle)
	}
	if m.Close() != nil || !errors.Is(m.Generate(t.Context(), io.Discard, Defaults()), errClosed) {
		t.Error("the model was not closed")
	}
}

func TestLogProbIsWhatScoringGives(t *testing.T) {
	c := listModel(t, "\nabc", "x")
	c.Vocab, _ = data.NewVocab([]rune{'\n', 'a', -1, -2}, false, []string{"news"})
	c.List.Labels = map[string]int{"news": 1}
	m, err := NewModel(c, backends.Target{}).WithLabel("News")
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	o := Options{N: 30, Length: 2000, Temperature: 2, Match: `^a(\n*a)*$`}
	err = m.GenerateEach(t.Context(), o, func(item Text) error {
		score, err := m.ScoreText(t.Context(), strings.NewReader(item.Text))
		total := score.Loss * float64(score.Symbols)
		if !near(total, -item.LogProb, 1e-3) || item.Label != "news" || item.Stopped != "end" {
			t.Errorf("%+v scores %+v", item, score)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestNoRepeat(t *testing.T) {
	for _, o := range []Options{
		{Prime: "abab", NoRepeat: 3}, {NoRepeat: 1, Temperature: 1}, {NoRepeat: 5, Temperature: 0.2},
	} {
		o.Length = 200
		text, seen := generate(t, randomModel(t, "\nabcd", "utf-8"), o), map[string]bool{}
		for i := o.NoRepeat; i <= len(text); i++ {
			if run := text[i-o.NoRepeat : i]; seen[run] {
				t.Errorf("%q has %q twice", text, run)
			} else {
				seen[run] = true
			}
		}
		if len(text) < 5 {
			t.Errorf("%+v gave only %q", o, text)
		}
	}
	_, err := collect(t, listModel(t, "\nab"), 1, Options{Match: "aaa", NoRepeat: 2, Length: 9, Temperature: 1})
	if !errors.Is(err, errNoMatchFound) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkTenCharacters(b *testing.B) {
	c, o := defaultModel(b), Options{Length: 10, Temperature: 1}
	b.Run("bare steps", func(b *testing.B) {
		stream, err := session.OpenStream(backends.Target{}, c.Model, c.Params, 1, 1)
		for b.Loop() {
			for i := 0; i < o.Length && err == nil; i++ {
				_, err = stream.Feed([]int32{int32(i)}, nil)
			}
		}
		if err != nil || stream.Close() != nil {
			b.Fatal(err)
		}
	})
	b.Run("open model", func(b *testing.B) {
		m := NewModel(c, backends.Target{})
		defer m.Close()
		for b.Loop() {
			if err := m.Generate(b.Context(), io.Discard, o); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkLargeVocabulary(b *testing.B) {
	c := defaultModel(b)
	var symbols []rune
	for symbol := range rune(20_000) {
		symbols = append(symbols, '一'+symbol)
	}
	c.Vocab, _ = data.NewVocab(symbols, false, nil)
	c.Model = model.Config{Cell: model.LSTM, Vocab: len(symbols), Hidden: 128, Layers: 2}
	c.Params = c.Model.Init(1)
	m := NewModel(c, backends.Target{})
	defer m.Close()
	for name, topP := range map[string]float64{"plain": 1, "top_p": 0.9} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				o := Options{Length: 100, Temperature: 1, TopP: topP}
				if err := m.Generate(b.Context(), io.Discard, o); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
