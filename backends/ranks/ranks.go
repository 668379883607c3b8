// Package ranks joins the processes that an MPI launcher has started. It is not a stable API.
package ranks

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/charrnn/charrnn/backends/internal/mpi"
	"github.com/charrnn/charrnn/backends/timing"
)

// Group is the processes, called ranks, that an MPI launcher has started for data-parallel training. With
// a Group in its Target, a Session takes global batches and returns global results, but computes only this
// rank's shard of the rows. Every rank must make the same calls in the same order; only a Read of Params,
// Grads or Moments may be left out. A nil Group is a process on its own.
type Group struct {
	World *mpi.World // This is for the packages under backends.
}

// Launched returns this process's Group, or nil if no launcher started it. It loads no library.
func Launched() *Group {
	if world := mpi.Launched(os.Getenv); world != nil {
		return &Group{world}
	}
	return nil
}

// Rank is this process's number, from 0.
func (g *Group) Rank() int {
	if g == nil {
		return 0
	}
	return g.World.Rank
}

// LocalRank is this process's number among the ranks on its machine. It is known after Join.
func (g *Group) LocalRank() int {
	if g == nil {
		return 0
	}
	return g.World.Host.Rank
}

// Size is the number of ranks. Before Join it is 0 if the launcher does not say.
func (g *Group) Size() int {
	if g == nil {
		return 1
	}
	return g.World.Size
}

// Join loads and initializes MPI, calls work, and finalizes MPI. A process can do so only once. If work
// fails on one rank, the Group's calls and Sessions fail on the others, so that none waits for ever. Join
// returns work's error, or else another rank's.
func (g *Group) Join(work func() error) error {
	if g == nil {
		return work()
	}
	if err := g.World.Join(); err != nil {
		return g.World.Leave(err)
	}
	return g.World.Leave(work())
}

// Poll is a collective call (an all-reduce) that lets all ranks make the same decision. It returns the
// time on rank 0's clock, and an error if any rank's ctx is done. The error is context.Cause(ctx), or
// context.Canceled if only another rank's ctx is done.
func (g *Group) Poll(ctx context.Context) (time.Time, error) {
	if g == nil {
		return timing.Now(), context.Cause(ctx)
	}
	now, stop, err := g.World.Poll(ctx.Err() != nil)
	if stop {
		err = cmp.Or(err, context.Cause(ctx), context.Canceled)
	}
	return now, err
}

// Gather is an all-gather: it returns every rank's text, in order of rank.
func (g *Group) Gather(text string) ([]string, error) {
	if g == nil {
		return []string{text}, nil
	}
	return g.World.Gather(text)
}
