// Package rows prints what a model makes of a text: as lines whose cells are parted by tabs, or as JSON.
package rows

import (
	"bufio"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/sample"
)

// Writer prints rows, with one write for many.
type Writer struct {
	*term.Output
	Flush  func() error
	asJSON bool
}

// NewWriter returns a Writer that holds rows back until Flush.
func NewWriter(out *term.Output, asJSON bool) Writer {
	buffer := bufio.NewWriterSize(out, 64<<10)
	return Writer{&term.Output{W: buffer, Escapes: out.Escapes}, buffer.Flush, asJSON}
}

// Score prints the score of a whole text.
func (w Writer) Score(score sample.Score) error {
	row := newJSONScore(score.Loss, score.Symbols, score.Unseen.Count)
	if w.asJSON {
		w.JSON(row)
	} else {
		w.Printf("loss %.4f, %.4f bits a character, perplexity %.5g, over %d symbols\n",
			*row.Loss, *row.BitsPerChar, *row.Perplexity, row.Symbols)
	}
	return w.Flush()
}

// Line prints the score of a line or an item, whose number counts from 1.
func (w Writer) Line(number int, line sample.Line) {
	if w.asJSON {
		score, logProb := newJSONScore(line.Loss, line.Symbols, line.Unseen), -line.Loss*float64(line.Symbols)
		w.JSON(struct {
			Line int `json:"line"`
			Text
			Cut bool `json:"cut,omitempty"`
			jsonScore
			LogProb float64 `json:"log_prob"`
		}{number, NewText(line.Text), line.Cut, score, logProb})
		return
	}
	text := oneLine(line.Text)
	if line.Cut {
		text += "..."
	}
	w.Printf("%s\t%d\t%d\t%s\n", formatLoss(line.Loss, line.Symbols > 0), line.Symbols, line.Unseen, text)
}

// Surprises prints a row for each symbol.
func (w Writer) Surprises(surprises []sample.Surprise) error {
	count := map[bool]int{true: 1}
	for _, s := range surprises {
		if !w.asJSON {
			w.Printf("%s\t%q\n", formatLoss(s.Loss, s.Scored), s.Text)
			continue
		}
		w.JSON(struct {
			Text
			jsonScore
		}{NewText(s.Text), newJSONScore(s.Loss, count[s.Scored], count[s.Unseen])})
	}
	return w.Flush()
}

// Predictions prints a row for each symbol that may come next.
func (w Writer) Predictions(predictions []sample.Prediction) error {
	for _, p := range predictions {
		if !w.asJSON {
			w.Printf("%.6f\t%q\n", math.Exp(p.LogProb), p.Text)
			continue
		}
		w.JSON(struct {
			Text
			Prob    float64 `json:"prob"`
			LogProb float64 `json:"log_prob"`
		}{NewText(p.Text), math.Exp(p.LogProb), p.LogProb})
	}
	return w.Flush()
}

// jsonScore is the fields of every score. The numbers are null where no symbol was predicted.
type jsonScore struct {
	Loss        *float64 `json:"loss"`
	BitsPerChar *float64 `json:"bits_per_char"`
	Perplexity  *float64 `json:"perplexity"`
	Symbols     int      `json:"symbols"`
	Unseen      int      `json:"unseen,omitempty"`
}

func newJSONScore(loss float64, symbols, unseen int) jsonScore {
	if symbols == 0 {
		return jsonScore{Unseen: unseen}
	}
	return jsonScore{&loss, new(loss / math.Ln2), new(min(math.Exp(loss), math.MaxFloat64)), symbols, unseen}
}

func formatLoss(loss float64, scored bool) string {
	if !scored {
		return "-"
	}
	return strconv.FormatFloat(loss, 'f', 4, 64)
}

// Text is a text in JSON, whose strings cannot hold every byte.
type Text struct {
	UTF8 string `json:"text"`
	Hex  string `json:"text_hex,omitempty"`
}

// NewText adds the bytes in hexadecimal, unless they are UTF-8.
func NewText(text string) Text {
	if utf8.ValidString(text) {
		return Text{UTF8: text}
	}
	return Text{text, hex.EncodeToString([]byte(text))}
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }
func oneCell(text string) string { return strings.ReplaceAll(oneLine(text), "\t", `\t`) }
