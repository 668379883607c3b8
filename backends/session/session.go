// Package session runs a model on a device: a Session trains, and a Stream predicts. It is not a stable API.
package session

import "github.com/charrnn/charrnn/backends"

// TEMPORARY: the code moves here once its callers have.
type (
	Session    = backends.Session
	Stream     = backends.Stream
	Spec       = backends.Spec
	Batch      = backends.Batch
	Optimizer  = backends.Optimizer
	Region     = backends.Region
	KernelTime = backends.KernelTime
)

// TEMPORARY
const (
	NoTarget  = backends.NoTarget
	Params    = backends.Params
	Grads     = backends.Grads
	Moments   = backends.Moments
	Carry     = backends.Carry
	EvalCarry = backends.EvalCarry
)

// TEMPORARY
var (
	Open       = backends.Open
	OpenStream = backends.OpenStream
	Methods    = backends.Methods
)

// OpenTrial is Open for a Session that is only timed.
func OpenTrial(target backends.Target, spec Spec) (*Session, error) {
	spec.Trial = true
	return Open(target, spec)
}
