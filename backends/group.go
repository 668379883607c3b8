package backends

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/mpi"
	"github.com/charrnn/charrnn/backends/timing"
)

// Group is the processes, called ranks, that an MPI launcher has started for data-parallel training. With
// a Group in its Target, a Session takes global batches and returns global results, but computes only this
// rank's shard of the rows. Every rank must make the same calls in the same order; only a Read of Params,
// Grads or Moments may be left out. A nil Group is a process on its own.
type Group struct{ world *mpi.World }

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
	return g.world.Rank
}

// Size is the number of ranks. Before Join it is 0 if the launcher does not say.
func (g *Group) Size() int {
	if g == nil {
		return 1
	}
	return g.world.Size
}

// Join loads and initializes MPI, calls work, and finalizes MPI. A process can do so only once. If work
// fails on one rank, the Group's calls and Sessions fail on the others, so that none waits for ever. Join
// returns work's error, or else another rank's.
func (g *Group) Join(work func() error) error {
	if g == nil {
		return work()
	}
	if err := g.world.Join(); err != nil {
		return g.world.Leave(err)
	}
	return g.world.Leave(work())
}

// Poll is a collective call (an all-reduce) that lets all ranks make the same decision. It returns the
// time on rank 0's clock, and an error if any rank's ctx is done. The error is context.Cause(ctx), or
// context.Canceled if only another rank's ctx is done.
func (g *Group) Poll(ctx context.Context) (time.Time, error) {
	if g == nil {
		return timing.Now(), context.Cause(ctx)
	}
	now, stop, err := g.world.Poll(ctx.Err() != nil)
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
	return g.world.Gather(text)
}

// Sharing returns the size of each rank's shard of the batch, in rows, and the time that this rank has so
// far spent in communication, waiting included. Without a Group, rankRows is nil.
func (s *Session) Sharing() (rankRows []int, exchanging time.Duration) {
	if s.group == nil {
		return nil, 0
	}
	for rank := range s.group.Size() {
		_, rows := mpi.Shard(s.spec.Rows, rank, s.group.Size())
		rankRows = append(rankRows, rows)
	}
	return rankRows, s.group.world.CommTime
}

// localDeviceIndex is this rank's choice among n devices on its machine.
func (g *Group) localDeviceIndex(n int) int {
	if g == nil || n == 0 {
		return 0
	}
	return g.world.Host.Rank % n
}

// localGPU narrows a back end's GPUs to the one for this rank.
func (g *Group) localGPU(gpus []candidate) []candidate {
	if g.Size() == 1 || len(gpus) == 0 {
		return gpus
	}
	return gpus[g.localDeviceIndex(len(gpus)):][:1]
}

// openDataParallel opens an engine for this rank's shard, and wraps it to act as one for the global batch.
func (t Target) openDataParallel(global engine.Spec) (running, error) {
	world := t.Group.world
	if global.Rows < world.Size {
		return running{}, fmt.Errorf("%d ranks cannot share a batch of %d rows; use at most %[2]d ranks, or raise -batch_size", world.Size, global.Rows)
	}
	requestedThreads, local := t.Threads, world.LocalSpec(global)
	t.Threads = cmp.Or(t.Threads, world.Host.Threads)
	opened, err := t.openOwn(local)
	if err != nil {
		return running{}, err
	}
	if opened.device.Backend == cpuBackend && (requestedThreads == 0 && world.Host.Idle || requestedThreads > runtime.NumCPU()) {
		opened.notices = append(opened.notices, fmt.Sprintf("rank %d is bound to %d of its machine's cores; "+
			"mpirun --bind-to none, or srun --cpus-per-task, lets it use more", world.Rank, runtime.NumCPU()))
	}
	if world.Size == 1 {
		return opened, nil
	}
	placements, err := handshake(world, opened.device, local.Rows)
	if err != nil {
		return running{}, errors.Join(err, opened.Close())
	}
	opened.Engine, opened.notices = world.Wrap(opened.Engine, global), append(opened.notices, placements...)
	return opened, nil
}

// handshake checks that all ranks use the same precision, since their weights would otherwise drift apart.
// It returns a line for each rank that says where it runs.
func handshake(world *mpi.World, d Device, rows int) ([]string, error) {
	precisions, err := world.Gather(d.Precisions[0])
	if err != nil {
		return nil, err
	}
	precisions = slices.Compact(slices.Sorted(slices.Values(precisions)))
	if len(precisions) > 1 {
		return nil, fmt.Errorf("the ranks' devices differ in their fastest precision (%s); give -precision fp32", strings.Join(precisions, ", "))
	}
	placement := fmt.Sprintf("rank %d on %s: %d rows, %s", world.Rank, world.Host.Name, rows, d)
	if d.Backend == cpuBackend {
		placement += fmt.Sprint(", -threads ", d.Threads)
	}
	return world.Gather(placement)
}
