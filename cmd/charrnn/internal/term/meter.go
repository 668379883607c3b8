package term

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
)

// Meter shows how much of a text has been scored, once that has taken a while: on a terminal as a bar, and in a
// pipe as a line now and then. It shows nothing beside rows of results on a terminal, which are progress enough.
type Meter struct {
	Total int64 // It is the text's size in bytes, or 0 if that is unknown.

	out   *Output
	bar   *Bar
	every time.Duration
	due   time.Time
	done  int64
}

// NewMeter returns a Meter for work that prints rows as it goes, or else one result at its end.
func (c *Console) NewMeter(printsRows bool) *Meter {
	m := &Meter{out: c.Stderr, every: 10 * time.Second}
	if IsTerminal(c.Stderr.W) {
		m.bar, m.every = NewBar(c.Stderr), 500*time.Millisecond
	}
	if printsRows && IsTerminal(c.Stdout.W) {
		m.out = nil
	}
	m.due = time.Now().Add(m.every)
	return m
}

// Add counts so many more bytes as scored.
func (m *Meter) Add(bytes int) {
	m.done += int64(bytes)
	if m.out == nil || m.done == 0 || time.Now().Before(m.due) {
		return
	}
	m.due = time.Now().Add(m.every)
	status := "scored " + humanize.Bytes(uint64(m.done))
	if m.Total > 0 {
		status += " of " + humanize.Bytes(uint64(m.Total))
	}
	switch {
	case m.bar == nil:
		m.out.Printf("%s\n", status)
	case m.Total > 0:
		m.bar.Draw(float64(m.done)/float64(m.Total), status)
	default:
		_, _ = fmt.Fprintf(m.out, "\r%-20s", status)
	}
}

// Clear takes the meter off the screen.
func (m *Meter) Clear() {
	m.bar.Clear()
	if m.bar != nil && m.out != nil && m.Total == 0 && m.done > 0 {
		_, _ = fmt.Fprintf(m.out, "\r%20s\r", "")
	}
}

// Reader counts what has been read from text as scored, once more is asked for. It clears the meter at the end.
func (m *Meter) Reader(text io.Reader) io.Reader { return &meteredReader{meter: m, text: text} }

type meteredReader struct {
	meter *Meter
	text  io.Reader
	last  int
}

func (r *meteredReader) Read(p []byte) (_ int, err error) {
	r.meter.Add(r.last)
	r.last, err = r.text.Read(p)
	if err != nil {
		r.meter.Clear()
	}
	return r.last, err
}
