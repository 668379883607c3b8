package mpi

import (
	"os"
	"os/exec"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

// The test runs itself again on two ranks.
func TestCollectivesAllocateNothing(t *testing.T) {
	w := Launched(os.Getenv)
	if w == nil {
		if !dl.Supported || testenv.UnderRace() {
			t.Skip("needs a build that loads libraries, without the race detector's allocations")
		}
		launcher, err := exec.LookPath("mpirun.mpich")
		testenv.Need(t, err == nil, "MPICH (Debian: mpich)")
		if out, err := exec.Command(launcher, "-n", "2", os.Args[0], "-test.timeout", "1m", "-test.run", t.Name()).CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, out)
		}
		return
	}
	if err := w.Join(); err != nil {
		t.Fatal(err)
	}
	values := make([]float32, 100)
	allocations := testing.AllocsPerRun(10, func() {
		values[7] = float32(1 + w.Rank)
		err := w.Sum(values)
		if _, stop, pollErr := w.Poll(w.Rank == 1); err != nil || pollErr != nil || !stop || values[7] != 3 {
			t.Errorf("the sum is %v (%v), and stop is %v (%v)", values[7], err, stop, pollErr)
		}
	})
	if err := w.Leave(nil); err != nil || allocations > 0 {
		t.Errorf("%v allocations (%v)", allocations, err)
	}
}
