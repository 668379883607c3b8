package sample

import (
	"errors"
	"slices"
	"sync"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
)

// maxIdleStreams bounds the copies of the weights that are kept for later calls.
const maxIdleStreams = 8

var errClosed = errors.New("the model has been closed")

// streamPool keeps streams between calls, since opening one takes far longer than a short text does.
type streamPool struct {
	c      *checkpoints.Checkpoint
	target backends.Target

	mutex  sync.Mutex
	idle   []*stream // The most recently used one is last.
	closed bool
	err    error // Streams have failed to close with this.
}

type stream struct {
	*session.Stream
	rows, steps int
}

// get lends a stream with a zero hidden state.
func (p *streamPool) get(rows, steps int) (*stream, error) {
	s, closed := p.takeIdle(rows, steps)
	switch {
	case closed:
		return nil, errClosed
	case s != nil && s.Reset() == nil:
		return s, nil
	case s != nil:
		_ = s.Close() // It has failed, as its last user was told.
	}
	opened, err := session.OpenStream(p.target, p.c.Model, p.c.Params, rows, steps)
	return &stream{opened, rows, steps}, err
}

func (p *streamPool) takeIdle(rows, steps int) (s *stream, closed bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if i := slices.IndexFunc(p.idle, func(s *stream) bool { return s.rows == rows && s.steps == steps }); i >= 0 {
		s = p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	return s, p.closed
}

// put takes a stream back.
func (p *streamPool) put(s *stream) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, s)
	p.trim()
}

func (p *streamPool) close() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.closed = true
	p.trim()
	return p.err
}

// trim closes the streams that the pool has no room for.
func (p *streamPool) trim() {
	for len(p.idle) > maxIdleStreams || p.closed && len(p.idle) > 0 {
		p.err = errors.Join(p.err, p.idle[0].Close())
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}
