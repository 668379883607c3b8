package mpi

import (
	"os"
	"runtime"
	"strings"
)

// Host describes a rank's machine, and its local rank there.
type Host struct {
	Name    string
	Rank    int // the local rank: its index among the ranks on this machine
	Threads int // this rank's share of the cores that it may run on
	// Idle is whether the launcher has bound this machine's ranks so that they leave cores unused.
	Idle bool
}

func (w *World) findHost() error {
	name, _ := os.Hostname() // without names, all count as one machine
	cores := allowedCores(os.Getpid())
	placements, err := w.Gather(name + "\n" + strings.Join(cores, " "))
	if err == nil {
		w.Host = hostOf(placements, w.Rank, runtime.GOMAXPROCS(0))
		w.Host.Idle = len(cores) > 0 && coresInUse(placements, name) < len(allowedCores(os.Getppid()))
	}
	return err
}

// hostOf works out a rank's Host. Each placement is a rank's host name and its allowed cores, on two
// lines. Ranks with the same placement divide the threads among them.
func hostOf(placements []string, rank, threads int) Host {
	name, _, _ := strings.Cut(placements[rank], "\n")
	host, before, sharing := Host{Name: name}, 0, 0
	for other, placement := range placements {
		if other < rank && strings.HasPrefix(placement, name+"\n") {
			host.Rank++
		}
		if other == rank {
			before = sharing
		}
		if placement == placements[rank] {
			sharing++
		}
	}
	_, share := Shard(threads, before, sharing)
	host.Threads = max(share, 1)
	return host
}

func coresInUse(placements []string, name string) int {
	used := map[string]bool{}
	for _, placement := range placements {
		if cores, ok := strings.CutPrefix(placement, name+"\n"); ok {
			for core := range strings.FieldsSeq(cores) {
				used[core] = true
			}
		}
	}
	return len(used)
}

// Shard divides n things among the ranks as evenly as it can, and returns one rank's range.
func Shard(n, rank, ranks int) (first, count int) {
	each, rest := n/ranks, n%ranks
	return rank*each + min(rank, rest), each + int(boolToInt(rank < rest))
}
