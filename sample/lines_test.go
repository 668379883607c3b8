package sample

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

func linesOf(t testing.TB, c *checkpoints.Checkpoint, text io.Reader) (all []Line) {
	t.Helper()
	if _, err := open(t, c).ScoreLines(t.Context(), text, func(lines []Line) error {
		all = append(all, lines...)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestEachLineScoresAsItDoesAlone(test *testing.T) {
	if testing.Short() {
		test.Skip("its long lines are slow under the race detector")
	}
	lengths := rapid.OneOf(rapid.IntRange(0, 9), rapid.IntRange(0, 9), rapid.IntRange(0, 60))
	long := rapid.SampledFrom([]int{0, longLine - 1, longLine, longLine + 1, 2*longLine + 5})
	models := []*checkpoints.Checkpoint{randomModel(test, "\nabé", "utf-8"), randomModel(test, "abé", "utf-8")}
	source, scores := []rune(strings.Repeat("ab?éb", longLine)), []map[string]Score{{}, {}}
	rapid.Check(test, func(t *rapid.T) {
		which := rapid.IntRange(0, 1).Draw(t, "model")
		c := models[which]
		var lines []string
		for range rapid.IntRange(0, 120).Draw(t, "lines") {
			start := rapid.IntRange(0, 2).Draw(t, "start")
			lines = append(lines, string(source[start:][:lengths.Draw(t, "length")]))
		}
		for range 2 {
			at := rapid.IntRange(0, len(lines)).Draw(t, "at")
			lines = slices.Insert(lines, at, string(source[:long.Draw(t, "long")]))
		}
		lines = append(lines, "ba")
		end := rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end")
		got := linesOf(test, c, strings.NewReader(strings.Join(lines, "\n")+end))
		if len(got) != len(lines) {
			t.Fatalf("got %d lines, want %d", len(got), len(lines))
		}
		for i, line := range lines {
			alone, known := scores[which][line]
			if !known { // The error is for a line with nothing to predict.
				text := []string{"\n" + line + "\n", line}[which] // The second model knows no newline.
				alone, _ = ScoreText(test.Context(), strings.NewReader(text), c, backends.Target{Threads: 1})
				scores[which][line] = alone
			}
			symbols := []rune(line)
			shown := string(symbols[:min(len(symbols), longLine)])
			want := Line{shown, len(symbols) > longLine, got[i].Loss, alone.Symbols, strings.Count(line, "?")}
			if got[i] != want || !near(got[i].Loss, alone.Loss, 1e-4) {
				t.Fatalf("line %d: got %+v, want %+v with a loss of %v", i, got[i], want, alone.Loss)
			}
		}
	})
}

func TestLinesOutgrowAWindow(t *testing.T) {
	if testing.Short() {
		t.Skip("several windows are slow under the race detector")
	}
	const copies = fullWindow / 4
	lines := linesOf(t, randomModel(t, "\nab", "utf-8"), strings.NewReader(strings.Repeat("abb\nbabab\n", copies)))
	if !slices.Equal(lines, slices.Repeat(lines[:2], copies)) {
		t.Errorf("the %d lines are not %d copies of %+v", len(lines), copies, lines[:2])
	}
}

func TestASlowPipeIsScoredLineByLine(t *testing.T) {
	c := listModel(t, "\nabé")
	want := linesOf(t, c, strings.NewReader("ab\néa\néb\nbb\na"))
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		var got []Line
		results, done := make(chan Line, len(want)), make(chan error)
		go func() {
			_, err := open(t, c).ScoreLines(t.Context(), reader, func(lines []Line) error {
				for _, line := range lines {
					results <- line
				}
				return nil
			})
			done <- err
		}()
		for _, piece := range []string{"ab\r\ne", "\u0301a\n\xc3", "\xa9b\n", "bb\na"} {
			if _, err := io.WriteString(writer, piece); err != nil {
				t.Fatal(err)
			}
			got = append(got, <-results)
		}
		if err := errors.Join(writer.Close(), <-done); err != nil || !slices.Equal(append(got, <-results), want) {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	})
}

// slowReader gives a byte a second.
type slowReader struct{ source io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(time.Second)
	return iotest.OneByteReader(r.source).Read(p)
}

func TestPausesDoNotChangeTheText(t *testing.T) {
	c := randomModel(t, "\nabé", "utf-8")
	want := linesOf(t, c, strings.NewReader("ab\né\nb\n"))
	for name, text := range map[string]string{
		"CRLF":   "\uFEFFab\r\ne\u0301\r\nb",
		"gzip":   gzipped(t, "ab\né\nb\n"),
		"UTF-16": "\xff\xfea\x00b\x00\n\x00\xe9\x00\n\x00b\x00\n\x00",
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := linesOf(t, c, slowReader{strings.NewReader(text)}); !slices.Equal(got, want) {
				t.Errorf("%s: got %+v, want %+v", name, got, want)
			}
		})
	}
}

func ignoreLines([]Line) error { return nil }

func TestAFailedReadIsReported(t *testing.T) {
	text := io.MultiReader(strings.NewReader("ab\na"), iotest.ErrReader(io.ErrClosedPipe))
	_, err := open(t, listModel(t, "\nab")).ScoreLines(t.Context(), text, ignoreLines)
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestALineHasALimit(t *testing.T) {
	text := strings.NewReader("ab\n" + strings.Repeat("a", maxHeldBytes+1))
	var got []Line
	_, err := open(t, listModel(t, "\nab")).ScoreLines(t.Context(), text, func(lines []Line) error {
		got = append(got, lines...)
		return nil
	})
	if len(got) != 1 || err == nil || !strings.Contains(err.Error(), "over 16 MiB") {
		t.Errorf("got %d lines and %v", len(got), err)
	}
}

func TestItemsAreCutAsInTraining(t *testing.T) {
	const text = "\n a\n a \n\n%\na a\n-----\n a\n"
	for _, test := range []struct {
		items, separator string
		want             []string
	}{
		{"file", "", []string{" a\n a \n\n%\na a", "a"}},
		{"paragraph", "", []string{" a\n a", "%\na a", "a"}},
		{"", "%", []string{" a\n a", "a a", "a"}},
		{"line", "", []string{"a", "a", "%", "a a", "a"}},
		{"word", "", []string{"a", "a", "%", "a", "a", "-----", "a"}},
	} {
		c := listModel(t, "\n a.")
		c.Vocab, _ = data.NewVocab([]rune{'\n', ' ', 'a', -1}, false, nil)
		c.List.Items, c.List.Separator = test.items, test.separator
		var got []string
		for _, line := range linesOf(t, c, strings.NewReader(text)) {
			got = append(got, line.Text)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestAListIsScoredByItems(t *testing.T) {
	c := listModel(t, "\nab ")
	var sum float64
	for _, line := range linesOf(t, c, strings.NewReader("ab\nb  a\n")) {
		sum += line.Loss * float64(line.Symbols)
	}
	score, err := ScoreText(t.Context(), strings.NewReader("\n ab\t \n \n\nb  a "), c, backends.Target{})
	if err != nil || score.Symbols != 8 || score.Unseen.Count != 0 || !near(score.Loss, sum/8, 1e-6) {
		t.Errorf("got %+v and %v, want %v over 8", score, err, sum/8)
	}
}

func TestSurprisesAddUpAndEqualNext(t *testing.T) {
	text := strings.Repeat("ab?é", 70) + "\nba\nb\n"
	for _, c := range []*checkpoints.Checkpoint{randomModel(t, "\nabé", "utf-8"), listModel(t, "\nabé")} {
		m, read, sum, scored := open(t, c), "", 0.0, 0
		unseen, err := m.ScoreSymbols(t.Context(), strings.NewReader(text), func(surprises []Surprise) error {
			for _, s := range surprises {
				if s.Unseen != (s.Text == "?") || s.Scored != (read != "" || c.List != nil) {
					t.Errorf("after %q got %+v", read, s)
				}
				if s.Scored {
					sum, scored = sum+s.Loss, scored+1
				}
				if s.Scored && !s.Unseen {
					next, _, err := m.Next(t.Context(), strings.NewReader(read))
					at := slices.IndexFunc(next, func(p Prediction) bool { return p.Text == s.Text })
					if err != nil || !near(next[at].LogProb, -s.Loss, 1e-5) || next[at].LogProb > next[0].LogProb {
						t.Fatalf("after %q, %+v is not in %v (%v)", read, s, next, err)
					}
				}
				read += s.Text
			}
			return nil
		})
		whole, wholeErr := ScoreText(t.Context(), strings.NewReader(text), c, backends.Target{})
		err = errors.Join(err, wholeErr)
		addsUp := scored == whole.Symbols && near(sum/float64(scored), whole.Loss, 1e-5)
		if err != nil || read != text || unseen.Count != 70 || !addsUp {
			t.Errorf("got %v over %d symbols (%v), want %+v", sum/float64(scored), scored, err, whole)
		}
	}
}

func BenchmarkScoreLines(b *testing.B) {
	const lines = 100_000
	m, text := NewModel(defaultModel(b), backends.Target{}), strings.Repeat("emma\nolivia\nisabella\nsophia\n", lines/4)
	defer m.Close()
	for b.Loop() {
		if _, err := m.ScoreLines(b.Context(), strings.NewReader(text), ignoreLines); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(lines*float64(b.N)/b.Elapsed().Seconds(), "lines/s")
}
