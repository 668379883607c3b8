package mpi

import (
	"errors"
	"fmt"
	"time"
)

// World is all the ranks of a job. It is not safe for concurrent use.
//
// Every collective begins with a status all-reduce, a small message of fixed size. So a rank can Leave at
// any point: the others learn of it in their next collective, which fails, as do all later ones. Ranks
// that call different collectives also get an error, where plain MPI would hang.
type World struct {
	Rank, Size int
	Host       Host          // known after Join
	CommTime   time.Duration // spent in collectives so far

	marker    string // the variable by which the launcher is known
	libraries []string
	pmi       pmi
	library   *library // nil if there is only one rank
	joined    time.Time
	status    [statusSize]int64
	err       error
}

// The fields of the status message, which is all-reduced with MPI_MAX.
const (
	statusLeaving = iota
	statusKind
	statusNegKind // negated, so that the maximum gives the minimum kind
	statusStop
	statusClock
	statusSize
)

// The kinds of collective. A Sum uses its length as its kind, so that different lengths are caught.
const (
	kindLeave = -1 - iota
	kindPoll
	kindGather
)

var (
	errNotJoined            = errors.New("this rank has not joined the others, or has left them")
	errMismatchedCollective = errors.New("the ranks are not doing the same work; give them all the same command")
)

// Join loads the library and initializes MPI. A single rank needs no library.
func (w *World) Join() error {
	if w.Size != 1 {
		l, err := load(w.libraries)
		if err != nil {
			w.pmi.greet()
			return fmt.Errorf("%s says that a launcher started this process, but no MPI library can be used: %w\n"+
				"install the launcher's MPI, or set %s to its library's path, or to off for runs that share nothing",
				w.marker, err, envVariable)
		}
		rank, size := l.commQuery(l.commRank), l.commQuery(l.commSize)
		if rank != w.Rank || size != w.Size && w.Size != 0 {
			l.close()
			return fmt.Errorf("%s does not belong to the launcher that set %s: it makes this process rank %d of %d\n"+
				"set %s to the path of the launcher's library, or to off for runs that share nothing; "+
				"with srun, give --mpi=pmix or --mpi=pmi2",
				l.name, w.marker, rank, size, envVariable)
		}
		w.library, w.Size = l, size
	}
	w.joined = time.Now()
	return w.findHost()
}

// syncStatus runs the status all-reduce that begins a collective. The caller first sets any fields that it
// needs.
func (w *World) syncStatus(kind int, leaving error) error {
	if w.joined.IsZero() {
		return errNotJoined
	}
	if w.err != nil || w.library == nil {
		return w.err
	}
	w.status[statusKind], w.status[statusNegKind] = int64(kind), -int64(kind)
	w.status[statusLeaving] = boolToInt(kind == kindLeave)
	allReduce(w.library, w.status[:], w.library.int64, w.library.max)
	agreed := w.status[statusKind] == -w.status[statusNegKind]
	if !agreed {
		w.err = errMismatchedCollective
	}
	if w.status[statusLeaving] != 0 {
		w.gatherErrors(leaving)
	}
	return w.err
}

// gatherErrors gathers every rank's error, and stores the lowest failing rank's in w.err.
func (w *World) gatherErrors(own error) {
	var reason string
	if own != nil {
		reason = own.Error()
	}
	for rank, reason := range w.gather(reason) {
		if reason != "" {
			w.err = fmt.Errorf("rank %d: %s", rank, reason)
			return
		}
	}
}

func boolToInt(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (w *World) addCommTime(start time.Time) { w.CommTime += time.Since(start) }

// Sum all-reduces values with MPI_SUM, in place. It allocates nothing.
func (w *World) Sum(values []float32) error {
	defer w.addCommTime(time.Now())
	err := w.syncStatus(len(values), nil)
	if err == nil && w.library != nil {
		allReduce(w.library, values, w.library.float, w.library.sum)
	}
	return err
}

// Poll returns the time on rank 0's clock, and whether any rank wants to stop. The differences
// between such times are the same on every rank.
func (w *World) Poll(stop bool) (now time.Time, anyStop bool, err error) {
	defer w.addCommTime(time.Now())
	w.status[statusStop], w.status[statusClock] = boolToInt(stop), boolToInt(w.Rank == 0)*int64(time.Since(w.joined))
	if err := w.syncStatus(kindPoll, nil); err != nil {
		return time.Now(), true, err
	}
	return w.joined.Add(time.Duration(w.status[statusClock])), w.status[statusStop] != 0, nil
}

// Gather returns every rank's text.
func (w *World) Gather(text string) ([]string, error) {
	if err := w.syncStatus(kindGather, nil); err != nil {
		return nil, err
	}
	return w.gather(text), nil
}

// gather is an all-gather built on all-reduce: each rank fills its own part of a zeroed buffer.
func (w *World) gather(text string) []string {
	l := w.library
	if l == nil {
		return []string{text}
	}
	lengths := make([]int64, w.Size)
	lengths[w.Rank] = int64(len(text))
	allReduce(l, lengths, l.int64, l.max)
	starts := make([]int64, w.Size+1)
	for rank, length := range lengths {
		starts[rank+1] = starts[rank] + length
	}
	all := make([]byte, starts[w.Size])
	copy(all[starts[w.Rank]:], text)
	allReduce(l, all, l.byte, l.bitwiseOr)
	texts := make([]string, w.Size)
	for rank := range texts {
		texts[rank] = string(all[starts[rank]:starts[rank+1]])
	}
	return texts
}

// Leave ends this rank's part, and tells the others of its failure, if it has one. It returns that
// failure, or else another rank's. Leaving twice is harmless.
func (w *World) Leave(failure error) error {
	if w.library != nil {
		_ = w.syncStatus(kindLeave, failure) // it stays in w.err
		w.finalize()
	}
	if failure != nil {
		w.err = failure
	} else if w.err == nil {
		w.joined = time.Time{}
	}
	return w.err
}

// finalize ends the use of MPI, after the last collective.
func (w *World) finalize() {
	if w.library.avoidsFinalize && w.pmi.socket > 0 {
		w.pmi.finalize()
		w.library.abandon()
	} else {
		w.library.close()
	}
	w.library = nil
}
