package sample

import (
	"context"
)

// A batch of this size runs at full speed, and stays in the processor's caches.
const (
	packedRows  = 48
	packedSteps = 16
)

// packer scores lines in the rows of a batch. A row takes the next line as soon as its own ends.
type packer struct {
	stream *stream
	vocab  int
	// These three are [steps, packedRows].
	inputs  []int32
	resets  []bool
	cursors []cursor
}

// cursor is a place in a window: the input ids[at], in a line that ends before ids[end].
type cursor struct{ line, at, end int }

// done reports whether the line has no symbol left to predict.
func (c cursor) done() bool { return c.at+1 >= c.end }

func (m *Model) openPacker() (*packer, error) {
	steps := min(max((1<<20)/(packedRows*m.c.Model.Vocab), 1), packedSteps)
	stream, err := m.streams.get(packedRows, steps)
	size := steps * packedRows
	return &packer{stream, m.c.Model.Vocab, make([]int32, size), make([]bool, size), make([]cursor, size)}, err
}

// score adds to the Loss and Symbols of each line in w.
func (p *packer) score(ctx context.Context, w *window) error {
	var rows [packedRows]cursor
	taken := cursor{line: -1} // the start of the last line that a row took
	for {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		used := 0
		for i := range p.inputs {
			row := &rows[i%packedRows]
			p.resets[i] = row.done()
			for row.done() && taken.line+1 < len(w.lines) {
				taken = cursor{taken.line + 1, taken.end, w.ends[taken.line+1]}
				*row = taken
			}
			if p.cursors[i] = *row; !row.done() {
				p.inputs[i], used = w.ids[row.at], (i/packedRows+1)*packedRows
				row.at++
			}
		}
		if used == 0 {
			return nil
		}
		logProbs, err := p.stream.Feed(p.inputs[:used], p.resets[:used])
		if err != nil {
			return err
		}
		for i, c := range p.cursors[:used] {
			if !c.done() {
				w.lines[c.line].Loss -= float64(logProbs[i*p.vocab+int(w.ids[c.at+1])])
				w.lines[c.line].Symbols++
			}
		}
	}
}
