package sample

import (
	"errors"
	"slices"
	"sync"

	"github.com/charrnn/charrnn/backends"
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
	idle   []*stream // the most recently used is last
	closed bool
	err    error // the first from closing a stream
}

// stream is a backends.Stream that is on loan from a pool.
type stream struct {
	*backends.Stream
	pool        *streamPool
	rows, steps int
}

// get returns a stream with a zero hidden state.
func (p *streamPool) get(rows, steps int) (*stream, error) {
	for {
		s, err := p.takeIdle(rows, steps)
		if err != nil {
			return nil, err
		}
		if s == nil {
			break
		}
		if s.Reset() == nil {
			return s, nil
		}
		_ = s.Close() // it has failed, which its last user was told
	}
	opened, err := backends.OpenStream(p.target, p.c.Model, p.c.Params, rows, steps)
	if err != nil {
		return nil, err
	}
	return &stream{opened, p, rows, steps}, nil
}

func (p *streamPool) takeIdle(rows, steps int) (*stream, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return nil, errClosed
	}
	for i, s := range slices.Backward(p.idle) {
		if s.rows == rows && s.steps == steps {
			p.idle = slices.Delete(p.idle, i, i+1)
			return s, nil
		}
	}
	return nil, nil
}

// release gives s back to its pool.
func (s *stream) release() {
	p := s.pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, s)
	p.trim()
}

// trim closes the streams that the pool has no room for.
func (p *streamPool) trim() {
	for len(p.idle) > maxIdleStreams || p.closed && len(p.idle) > 0 {
		if err := p.idle[0].Close(); p.err == nil {
			p.err = err
		}
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *streamPool) close() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.closed = true
	p.trim()
	return p.err
}
