package open

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/mpi"
)

// openDataParallel opens an engine for this rank's shard, and wraps it to act as one for the global batch.
func (t Request) openDataParallel(global engine.Spec) (Running, error) {
	world := t.Group.World
	if global.Rows < world.Size {
		return Running{}, fmt.Errorf("%d ranks cannot share a batch of %d rows; "+
			"use at most %[2]d ranks, or raise -batch_size", world.Size, global.Rows)
	}
	requestedThreads, local := t.Threads, world.LocalSpec(global)
	t.Threads = cmp.Or(t.Threads, world.Host.Threads)
	opened, err := t.openOwn(local)
	if err != nil {
		return Running{}, err
	}
	confined := requestedThreads == 0 && world.Host.Idle || requestedThreads > runtime.NumCPU()
	if opened.Device.Backend == drivers.CPU && confined {
		opened.Notices = append(opened.Notices, fmt.Sprintf("rank %d is bound to %d of its machine's cores; "+
			"mpirun --bind-to none, or srun --cpus-per-task, lets it use more", world.Rank, runtime.NumCPU()))
	}
	if world.Size == 1 {
		return opened, nil
	}
	placements, err := handshake(world, opened.Device, local.Rows)
	if err != nil {
		return Running{}, errors.Join(err, opened.Close())
	}
	opened.Engine, opened.Notices = world.Wrap(opened.Engine, global), append(opened.Notices, placements...)
	return opened, nil
}

// handshake checks that all ranks use the same precision, since their weights would otherwise drift apart.
// It returns a line for each rank that says where it runs.
func handshake(world *mpi.World, d backends.Device, rows int) ([]string, error) {
	precisions, err := world.Gather(d.Precisions[0])
	if err != nil {
		return nil, err
	}
	precisions = slices.Compact(slices.Sorted(slices.Values(precisions)))
	if len(precisions) > 1 {
		return nil, fmt.Errorf("the ranks' devices differ in their fastest precision (%s); give -precision fp32",
			strings.Join(precisions, ", "))
	}
	placement := fmt.Sprintf("rank %d on %s: %d rows, %s", world.Rank, world.Host.Name, rows, d)
	if d.Backend == drivers.CPU {
		placement += fmt.Sprint(", -threads ", d.Threads)
	}
	return world.Gather(placement)
}
