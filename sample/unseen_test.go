package sample

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

func TestEachUnseenSymbolIsChargedAndCounted(t *testing.T) {
	const symbols = "\n eghiknt"
	for name, test := range map[string]struct {
		c      *checkpoints.Checkpoint
		unseen int
	}{
		"characters": {randomModel(t, symbols, "utf-8"), 6},
		"bytes":      {randomModel(t, symbols, "bytes"), 15},
		"a list":     {listModel(t, symbols), 6},
	} {
		score := func(m *Model, text string) Score {
			score, err := m.ScoreText(t.Context(), strings.NewReader(text))
			if err != nil {
				t.Fatal(err)
			}
			return score
		}
		m := NewModel(test.c, backends.Target{})
		defer m.Close()
		plain := score(m, "the king")
		count := plain.Symbols + test.unseen
		total := plain.Loss*float64(plain.Symbols) + float64(test.unseen)*math.Log(1000*float64(len(symbols)))
		for _, text := range []string{"the 日本語ΩΩΩking", "日本語the kingΩΩΩ"} {
			got := score(m, text)
			want := total / float64(count)
			if got.Symbols != count || got.Unseen.Count != test.unseen || !(math.Abs(got.Loss-want) < 1e-6) {
				t.Errorf("%s: %s gives %+v, want %v over %d", name, text, got, want, count)
			}
			skipped := score(m.SkippingUnseen(), text)
			if skipped.Loss != plain.Loss || skipped.Symbols != plain.Symbols {
				t.Errorf("%s: with skipping, %s gives %+v, want %+v", name, text, skipped, plain)
			}
		}
	}
}

func TestAPromptLosesWholeCharacters(t *testing.T) {
	// These are the bytes of П, р, и, е and т. Those of в and м begin as theirs do.
	c := randomModel(t, "\u00d0\u00d1\u009f\u0080\u00b8\u00b5\u0082 ", "bytes")
	for prompt, want := range map[string]string{
		"Привет мир":       "Приет ир",
		"Пв":               "П",
		"т\xd0":            "т\xd0",
		"\x80\xd0\xd0\xb2": "\x80\xd0",
		"т\xe2\x82 ":       "т\x82 ",
	} {
		if got := generate(t, c, Options{Prime: prompt}); got != want {
			t.Errorf("%q goes in as %q, want %q", prompt, got, want)
		}
		next := func(text string) []Prediction {
			predictions, _, err := open(t, c).Next(t.Context(), strings.NewReader(text))
			if err != nil {
				t.Fatal(err)
			}
			return predictions
		}
		if !slices.Equal(next(prompt), next(want)) {
			t.Errorf("what follows %q is not what follows %q", prompt, want)
		}
	}
}

func TestNovelNeedsTheHashes(t *testing.T) {
	var items strings.Builder
	bare := listModel(t, "\nab", "a").Bare()
	err := Generate(t.Context(), &items, bare, backends.Target{}, Options{Length: 9, Novel: true})
	if err == nil || !strings.Contains(err.Error(), "-bare 0") || items.Len() > 0 {
		t.Errorf("got %q and %v", &items, err)
	}
}
