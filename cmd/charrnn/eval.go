package main

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
)

var evalCommand = command{
	name:     "eval",
	operands: "CHECKPOINT [FILE]",
	summary:  "Measure a model's loss on a file, on stdin, or on a split of a corpus",
	examples: []string{
		"charrnn eval cv chapter.txt",
		`echo "To be, or not to be" | charrnn eval cv -json`,
		"charrnn eval cv -data input.txt -split val",
		"charrnn eval cv names.txt -by line",
		`printf "To be, or n" | charrnn eval cv -next`,
	},
	run: runEval,
}

func runEval(c *console, f *flags) error {
	progress := &progress{console: c, shownAt: time.Now()}
	job := train.Job{Options: train.Defaults(), Stdin: c.Stdin, Report: progress.report}
	addOptionFlags(f, &job.Options)
	f.Lookup("label").Usage = "score items under the label of this `NAME`; with -split, the column that has the labels"
	f.Lookup("encoding").Usage = "the `NAME` of the encoding of the text or corpus, if that is not UTF-8"
	split := f.String("split", "val", "score the val or test split, cut as in the run unless flags say otherwise")
	by := f.String("by", "", "give a row for each `line|char`")
	unseenCost := f.String("unseen", "cost", "whether an unseen symbol is charged more than a blind guess: `cost|skip`")
	next := f.Bool("next", false, "give the probability of each symbol after the text")
	addDeviceFlags(f, &job.Target)
	operands, err := f.parse(1, 2)
	if err != nil {
		return err
	}
	job.Given, err = givenOptions(f)
	ofSplit := f.given("data", "data_dir", "val_data", "split")
	splitOnly := slices.IndexFunc(job.Given, func(name string) bool { return name != "label" && name != "encoding" })
	switch {
	case err != nil:
		return err
	case *by != "" && *by != "line" && *by != "char":
		return usagef("-by must be line or char, not %q", *by)
	case *unseenCost != "cost" && *unseenCost != "skip":
		return usagef("-unseen must be cost or skip, not %q", *unseenCost)
	case f.given("unseen") && *unseenCost == "cost" && *next:
		return usagef("-next scores nothing, so it leaves out unseen symbols as a prompt does; leave out -unseen")
	case *next && *by != "":
		return usagef("-next and -by print different things; give one of them")
	case ofSplit && (*next || *by != ""):
		return usagef("-by and -next take a FILE or stdin, not a split of a corpus; leave out -data and -split")
	case ofSplit && len(operands) == 2:
		return usagef("eval scores either FILE or a split of a corpus; leave out %s, or -data and -split", operands[1])
	case !ofSplit && splitOnly >= 0:
		return usagef("-%s describes a split; give -split too, and any other corpus with -data", job.Given[splitOnly])
	}
	checkpoint, _, err := load(operands[0])
	if err != nil {
		return err
	}

	buffer := bufio.NewWriterSize(c.Stdout, 64<<10)
	rows := rowWriter{&term.Output{W: buffer, Escapes: c.Stdout.Escapes}, buffer.Flush, f.json}
	if ofSplit {
		if _, err := checkpoint.Vocab.LabelID(job.Options.Label); err == nil {
			return usagef("a split has each item under its own label; to score under one label, give a FILE")
		}
		loss, symbols, err := job.ScoreSplit(context.Background(), checkpoint, *split)
		if err != nil {
			return err
		}
		return rows.score(sample.Score{Loss: loss, Symbols: symbols})
	}

	model, err := openModel(f, checkpoint, job.Target, job.Options.Label, job.Options.Encoding)
	if err != nil {
		return err
	}
	defer model.Close()
	if *unseenCost == "skip" || *next {
		model = model.SkippingUnseen()
	}
	return c.withText(append(operands, "-")[1], "the text to score", func(text io.Reader) error {
		unseen, err := rows.scoreText(model, text, *by, *next)
		c.noticeUnseen(unseen, "the text", model.UnseenLoss())
		return err
	})
}

// rowWriter prints results, with one write for many rows.
type rowWriter struct {
	*term.Output
	flush  func() error
	asJSON bool
}

func (w rowWriter) scoreText(model *sample.Model, text io.Reader, by string, next bool) (sample.Unseen, error) {
	ctx := context.Background()
	switch {
	case next:
		predictions, unseen, err := model.Next(ctx, text)
		return unseen, cmp.Or(err, w.predictions(predictions))
	case by == "char":
		return model.ScoreSymbols(ctx, text, w.surprises)
	case by == "line":
		number := 0
		return model.ScoreLines(ctx, text, func(lines []sample.Line) error {
			for _, line := range lines {
				number++
				w.line(number, line)
			}
			return w.flush()
		})
	}
	score, err := model.ScoreText(ctx, text)
	if err == nil {
		err = w.score(score)
	}
	return score.Unseen, err
}

func (w rowWriter) score(score sample.Score) error {
	row := newJSONScore(score.Loss, score.Symbols, score.Unseen.Count)
	if w.asJSON {
		w.JSON(row)
	} else {
		w.Printf("loss %.4f, %.4f bits a character, perplexity %.5g, over %d symbols\n",
			*row.Loss, *row.BitsPerChar, *row.Perplexity, row.Symbols)
	}
	return w.flush()
}

func (w rowWriter) line(number int, line sample.Line) {
	if w.asJSON {
		score, logProb := newJSONScore(line.Loss, line.Symbols, line.Unseen), -line.Loss*float64(line.Symbols)
		w.JSON(struct {
			Line int `json:"line"`
			jsonText
			Cut bool `json:"cut,omitempty"`
			jsonScore
			LogProb float64 `json:"log_prob"`
		}{number, newJSONText(line.Text), line.Cut, score, logProb})
		return
	}
	text := strings.ReplaceAll(line.Text, "\n", `\n`)
	if line.Cut {
		text += "..."
	}
	w.Printf("%s\t%d\t%d\t%s\n", formatLoss(line.Loss, line.Symbols > 0), line.Symbols, line.Unseen, text)
}

func (w rowWriter) surprises(surprises []sample.Surprise) error {
	count := map[bool]int{true: 1}
	for _, s := range surprises {
		if !w.asJSON {
			w.Printf("%s\t%q\n", formatLoss(s.Loss, s.Scored), s.Text)
			continue
		}
		w.JSON(struct {
			jsonText
			jsonScore
		}{newJSONText(s.Text), newJSONScore(s.Loss, count[s.Scored], count[s.Unseen])})
	}
	return w.flush()
}

func (w rowWriter) predictions(predictions []sample.Prediction) error {
	for _, p := range predictions {
		if !w.asJSON {
			w.Printf("%.6f\t%q\n", math.Exp(p.LogProb), p.Text)
			continue
		}
		w.JSON(struct {
			jsonText
			Prob    float64 `json:"prob"`
			LogProb float64 `json:"log_prob"`
		}{newJSONText(p.Text), math.Exp(p.LogProb), p.LogProb})
	}
	return w.flush()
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
