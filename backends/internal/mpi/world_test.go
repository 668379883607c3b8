package mpi

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

// mpichLauncher returns the path of the launcher with which a test runs itself again on several ranks.
func mpichLauncher(t *testing.T) string {
	t.Helper()
	if !dl.Supported || testenv.UnderRace() {
		t.Skip("needs a build that loads libraries, without the race detector's allocations")
	}
	launcher, err := exec.LookPath("mpirun.mpich")
	testenv.Need(t, err == nil, "MPICH (Debian: mpich)")
	return launcher
}

// thisTest is the command of a rank that runs t again.
func thisTest(t *testing.T) []string {
	return []string{os.Args[0], "-test.timeout", "30s", "-test.run", t.Name()}
}

func mustRun(t *testing.T, command *exec.Cmd) {
	t.Helper()
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}

// A late rank reads the last all-reduce together with what the others send once they have left it.
func TestAJobEndsThoughARankIsLate(t *testing.T) {
	w := Launched(os.Getenv)
	if w == nil {
		launcher := mpichLauncher(t)
		late := []string{":", "-n", "1", "env", "LD_PRELOAD=" + testenv.BuildLibrary(t, "testdata/late.c")}
		job := exec.Command(launcher, slices.Concat([]string{"-n", "1"}, thisTest(t), late, thisTest(t))...)
		job.Env = append(os.Environ(), "MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo")
		mustRun(t, job)
		return
	}
	if err := w.Leave(w.Join()); err != nil {
		t.Error(err)
	}
}

func TestCollectivesAllocateNothing(t *testing.T) {
	w := Launched(os.Getenv)
	if w == nil {
		mustRun(t, exec.Command(mpichLauncher(t), append([]string{"-n", "2"}, thisTest(t)...)...))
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
