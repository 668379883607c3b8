package sample

import (
	"context"
	"errors"
	"io"
	"slices"
)

// Line is the score of one line.
type Line struct {
	Text    string  // without the newline
	Cut     bool    // whether the line is too long to keep, and Text only its start
	Loss    float64 // the mean, in nats, or 0 if Symbols is
	Symbols int     // how many were scored
	Unseen  int     // how many the model does not know; see Model.UnseenLoss
}

// ScoreLines scores each line of a text from a zero hidden state, as following a newline, and with its own
// newline counted. A model that knows no newline scores a line after its first symbol. A list's
// model reads items as training did: without the space at their ends, and if they are words or
// span lines, with a Line for each. Lines of five dashes then part items too.
//
// It passes the lines to use in order, some at a time, in a slice that is valid only during the
// call. Memory does not grow with the text or with a line, and a line from a slow pipe does not
// wait for more. After an error, one Read of text may still be waiting.
func (m *Model) ScoreLines(ctx context.Context, text io.Reader, use func([]Line) error) (Unseen, error) {
	e, stop := newLiveEncoder(text, m.c)
	defer stop()
	err := m.scoreLines(ctx, e, use)
	return e.unseen, err
}

const (
	// longLine is the most symbols of a line that is kept whole and scored beside others.
	longLine = 2048
	// windowSymbols is enough to fill the rows of a batch evenly, even with the longest such lines.
	windowSymbols = 2 * packedRows * longLine
)

// window is the lines that have been read and not yet passed on.
type window struct {
	lines []Line  // until they are passed on, Loss is a sum
	ids   []int32 // the lines' known symbols, each line between newlines
	ends  []int   // of each line, in ids
	size  int     // symbols, the unseen ones too
}

// lineScorer scores lines of ordinary length side by side, and a long one alone as it is read.
type lineScorer struct {
	window
	model  *Model
	packer *packer
	long   *scorer // nil until a line is long
	text   []byte
}

func (m *Model) scoreLines(ctx context.Context, e *encoder, use func([]Line) error) (err error) {
	s := &lineScorer{model: m}
	if s.packer, err = m.openPacker(); err != nil {
		return err
	}
	defer func() {
		if s.packer.stream.release(); s.long != nil {
			s.long.stream.release()
		}
	}()
	e.readByItem(m)
	for {
		stopped := s.readLine(ctx, e)
		if len(s.lines) > 0 && (stopped != nil || s.size >= windowSymbols) {
			if err := s.flush(ctx, use); err != nil {
				return err
			}
		}
		if errors.Is(stopped, io.EOF) {
			return nil
		}
		if stopped != nil && !errors.Is(stopped, errPause) {
			return stopped
		}
	}
}

// readLine adds a line to the window. A pause, or the end of the text, comes only between lines.
func (s *lineScorer) readLine(ctx context.Context, e *encoder) (err error) {
	var line Line
	start := len(s.ids)
	defer func() {
		if err != nil {
			s.ids = s.ids[:start]
		}
	}()
	if s.model.start != noSymbol {
		s.ids = append(s.ids, s.model.start)
	}
	s.text = s.text[:0]
	for length := 1; ; length++ {
		symbol, id, err := e.read()
		if err != nil {
			return err
		}
		ended := symbol == e.end
		if id != noSymbol {
			s.ids = append(s.ids, id)
		} else if !ended {
			line.Unseen++
		}
		if !ended && length <= longLine {
			s.text = appendSymbol(s.text, symbol, s.model.c.Vocab.Bytes())
			continue
		}
		if line.Cut && (ended || length%longLine == 0) || !line.Cut && !ended {
			if err := s.scoreLongLine(ctx, &line, s.ids[start:]); err != nil {
				return err
			}
			s.ids = s.ids[:start]
		}
		if ended {
			line.Text = string(s.text)
			s.lines, s.ends, s.size = append(s.lines, line), append(s.ends, len(s.ids)), s.size+min(length, longLine)
			return nil
		}
	}
}

// scoreLongLine adds the next part of a long line to its score.
func (s *lineScorer) scoreLongLine(ctx context.Context, line *Line, ids []int32) error {
	if s.long == nil {
		long, err := s.model.openScorer()
		if err != nil {
			return err
		}
		s.long = long
	}
	if !line.Cut {
		line.Cut = true
		if err := s.long.restart(noSymbol); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(ids, s.long.steps) {
		losses, err := s.long.read(ctx, chunk)
		if err != nil {
			return err
		}
		for _, loss := range losses {
			if loss != noLoss {
				line.Loss, line.Symbols = line.Loss+float64(loss), line.Symbols+1
			}
		}
	}
	return nil
}

func (s *lineScorer) flush(ctx context.Context, use func([]Line) error) error {
	if err := s.packer.score(ctx, &s.window); err != nil {
		return err
	}
	for i := range s.lines {
		line := &s.lines[i]
		loss, symbols := s.model.chargeUnseen(line.Unseen)
		line.Symbols += symbols
		line.Loss = (line.Loss + loss) / float64(max(line.Symbols, 1))
		if !isFinite(line.Loss) {
			return errOverflow
		}
	}
	err := use(s.lines)
	s.window = window{lines: s.lines[:0], ids: s.ids[:0], ends: s.ends[:0]}
	return err
}
