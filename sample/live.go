package sample

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
)

// errPause says that the text has stopped for now, at the end of a line.
var errPause = errors.New("the text has paused")

// maxLineDelay is the longest that a whole line waits for others to join it.
const maxLineDelay = 20 * time.Millisecond

// newLiveEncoder is for a text that may arrive slowly: its read can return errPause.
// Calling stop ends the reading.
func newLiveEncoder(text io.Reader, c *checkpoints.Checkpoint) (e *encoder, stop func()) {
	live := &liveText{model: c, chunks: make(chan chunk, 4), noPauses: isFile(text)}
	stopped := make(chan struct{})
	go pump(text, live.chunks, stopped)
	return encoderOf(live, c), func() { close(stopped) }
}

func isFile(text io.Reader) bool {
	file, ok := text.(fs.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// chunk is what one Read gave.
type chunk struct {
	data []byte
	err  error
}

func pump(text io.Reader, chunks chan<- chunk, stopped <-chan struct{}) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := text.Read(buffer)
		select {
		case chunks <- chunk{bytes.Clone(buffer[:n]), err}:
		case <-stopped:
			return
		}
		if err != nil {
			return
		}
	}
}

// liveText decodes a text in bursts. A decoder reads far ahead to detect the encoding, and holds back a
// symbol in case an accent follows, so it would stall on a slow source. When the source pauses, liveText
// therefore gives the decoder an EOF after a whole line, and starts a new decoder for the next burst.
type liveText struct {
	model   *checkpoints.Checkpoint
	chunks  chan chunk
	decoder io.RuneReader // of this burst; nil between bursts
	bursts  int           // that have ended

	noPauses bool             // whether bursts never end early
	ready    []byte           // for the decoder
	held     []byte           // the start of a line, kept back so that the burst can end before it
	deadline <-chan time.Time // nil until the burst has a whole line
	midLine  bool             // whether the burst so far ends inside a line
	err      error            // of the source
}

func (l *liveText) ReadRune() (symbol rune, size int, err error) {
	if l.decoder == nil {
		if l.decoder, err = newDecoder(l, l.model, l.bursts > 0); err != nil {
			return 0, 0, err
		}
	}
	symbol, size, err = l.decoder.ReadRune()
	if err != nil && l.err == nil && errors.Is(err, io.EOF) {
		l.decoder, l.deadline = nil, nil
		l.bursts++
		return 0, 0, errPause
	}
	return symbol, size, err
}

// Read gives the bytes of the burst.
func (l *liveText) Read(p []byte) (int, error) {
	for len(l.ready) == 0 {
		if l.err != nil {
			return 0, l.err
		}
		deadline := l.deadline
		if l.midLine || len(l.chunks) > 0 {
			deadline = nil
		}
		select {
		case c := <-l.chunks:
			l.receive(c)
		case <-deadline:
			return 0, io.EOF
		}
	}
	n := copy(p, l.ready)
	l.ready = l.ready[n:]
	return n, nil
}

// isCompressedOrWide reports whether a text's head may be gzip, UTF-16 or UTF-32.
func isCompressedOrWide(head []byte) bool {
	return bytes.IndexByte(head, 0) >= 0 || slices.Contains([]string{"\x1f\x8b", "\xff\xfe", "\xfe\xff"}, string(head[:min(len(head), 2)]))
}

const maxHeld = 64 << 10

func (l *liveText) receive(c chunk) {
	l.held, l.err = append(l.held, c.data...), c.err
	if firstLine := l.bursts == 0 && l.deadline == nil; firstLine && !l.model.Vocab.Bytes() && isCompressedOrWide(l.held) {
		l.noPauses = true // the byte of a newline is no place to cut
	}
	cut := bytes.LastIndexByte(c.data, '\n')
	switch {
	case l.noPauses || c.err != nil || cut < 0 && len(l.held) > maxHeld:
		l.ready, l.held, l.midLine = l.held, nil, true
	case cut >= 0:
		cut += len(l.held) - len(c.data) + 1
		l.ready, l.held, l.midLine = l.held[:cut], l.held[cut:], false
		if l.deadline == nil {
			l.deadline = time.After(maxLineDelay)
		}
	}
}
