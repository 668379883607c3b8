//go:build linux && !static

package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/charrnn/charrnn/checkpoints"
)

// The launchers, under Debian's names. A hang ends with a time-out, and so fails the test.
const (
	openMPI = "timeout 60 mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader " +
		"--mca pml ob1 --mca odls_base_sigkill_timeout 0 "
	mpich = "timeout 60 mpirun.mpich "
)

// Five rows are uneven among two ranks and among three. Thirty steps pass an epoch's end.
const (
	anyRun = "charrnn train -json -rnn_size 8 -batch_size 5 -seq_length 6 -dropout 0.3 -val_frac 0.1 " +
		"-eval_val_every 20 -max_iters 30 "
	sharedRun  = anyRun + "-data input.txt "
	cpuRun     = sharedRun + "-backend cpu "
	cpuRunOn   = anyRun + "-backend cpu -data "
	endlessRun = cpuRun + "-max_iters 0 -max_epochs 1e6 "
)

func needMPI(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("each launch takes up to a second")
	}
	for _, launcher := range []string{"mpirun.openmpi", "mpirun.mpich"} {
		if _, err := exec.LookPath(launcher); err != nil && os.Getenv("CI") == "true" {
			t.Fatalf("needs %s, and nothing is skipped when CI=true", launcher)
		} else if err != nil {
			t.Skipf("needs %s (Debian: openmpi-bin and mpich)", launcher)
		}
	}
}

func newMPIWorkshop(t *testing.T) workshop {
	t.Helper()
	needMPI(t)
	return newWorkshop(t)
}

// wantAsAlone compares all that a run has computed with the run in the folder alone.
func (w workshop) wantAsAlone(folder string) {
	w.Helper()
	const reference = "alone"
	computed := func(c *checkpoints.Checkpoint) map[string][]float32 {
		var validations []float32
		for _, v := range c.Run.Validations {
			validations = append(validations, float32(v.Loss))
		}
		return map[string][]float32{
			"weight": c.Params, "moment": c.Run.Moments, "carried state": c.Run.Carry,
			"loss": c.Run.TrainLosses, "validation": validations,
		}
	}
	got := computed(w.latest(folder))
	for name, want := range computed(w.latest(reference)) {
		near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-4 }
		if len(want) == 0 || !slices.EqualFunc(got[name], want, near) {
			w.Errorf("%s differs from %s in a %s", folder, reference, name)
		}
	}
	if got, want := len(w.open(folder)), len(w.open(reference)); got != want {
		w.Errorf("%s holds %d checkpoints, want %d", folder, got, want)
	}
}

func TestRanksMatchOneProcess(t *testing.T) {
	w := newMPIWorkshop(t)
	w.shell(cpuRun+"-checkpoint_dir alone", 0)
	for name, launcher := range map[string]string{"openmpi": openMPI, "mpich": mpich} {
		for ranks, rows := range map[int]string{2: "[3,2]", 3: "[2,2,1]"} {
			folder := fmt.Sprint(name, ranks)
			out := w.shell(fmt.Sprintf("%s -n %d %s -checkpoint_dir %s", launcher, ranks, cpuRun, folder),
				0, `"rank_rows":`+rows)
			if steps := strings.Count(out, `"event":"step"`); steps != 30 {
				t.Errorf("%s printed %d steps", folder, steps)
			}
			w.wantAsAlone(folder)
		}
	}
}

// The last batches of a list leave some rows without any target.
func TestRanksShareAList(t *testing.T) {
	w := newMPIWorkshop(t)
	const run = cpuRunOn + "list.txt -lines -optim muon -grad_norm 0.1 "
	w.shell("(seq 60; seq -s x 30; seq -s y 20) >list.txt; "+run+"-checkpoint_dir alone", 0)
	w.shell(openMPI+"-n 3 "+run, 0)
	w.wantAsAlone("cv")
}

func TestRanksShareLabelledItemsOfSeveralLines(t *testing.T) {
	w := newMPIWorkshop(t)
	run := anyRun + "-backend cpu odd.txt even.txt -items paragraph -label file "
	w.shell(`printf '%s\nx\n\n' $(seq 1 2 60) >odd.txt; printf '%s\ny\n\n' $(seq 2 2 60) >even.txt; `+
		run+"-checkpoint_dir alone", 0)
	w.shell(mpich+"-n 2 "+run, 0)
	w.wantAsAlone("cv")
}

func TestRanksHoldOutTheSameText(t *testing.T) {
	run := strings.Replace(cpuRun, "-val_frac 0.1 ", "", 1)
	w := newMPIWorkshop(t)
	w.shell("tr a o <input.txt >other.txt; cp input.txt copy.txt", 0)
	for _, flags := range []string{"-holdout tail", "-holdout_batch 12x4", "-val_data other.txt"} {
		w.shell("rm -rf alone cv; "+run+flags+" -checkpoint_dir alone && "+mpich+"-n 2 "+run+flags, 0)
		w.wantAsAlone("cv")
	}
	w.shell(mpich+"-n 1 "+run+"-val_data copy.txt : -n 1 "+run+"-val_data other.txt",
		1, "rank 1 has a different -val_data")
}

func TestRanksTakeTheirOwnDevices(t *testing.T) {
	needMPI(t)
	w := newOpenCLWorkshop(t)
	w.shell(cpuRun+"-checkpoint_dir alone", 0)
	w.shell("OCL_ICD_VENDORS=pocl.icd POCL_DEVICES='basic pthread' "+openMPI+"-n 2 "+sharedRun+"-backend opencl",
		0, "3 rows, opencl 0", "2 rows, opencl 1")
	w.wantAsAlone("cv")
}

func TestARunResumesOnAnyNumberOfRanks(t *testing.T) {
	w := newMPIWorkshop(t)
	w.shell(cpuRun+"-eval_val_every 10 -checkpoint_dir alone", 0)
	w.shell(openMPI+"-n 3 "+cpuRun+"-eval_val_every 10 -max_iters 10", 0)
	w.shell("charrnn train -resume cv -max_iters 20", 0)
	w.shell("cp -r cv copy; "+mpich+"-n 1 charrnn train -resume cv -max_iters 30 : "+
		"-n 1 charrnn train -resume copy -max_iters 30", 0)
	w.wantAsAlone("cv")
}

func TestRanksGoOnForABudget(t *testing.T) {
	w := newMPIWorkshop(t)
	w.shell(cpuRun, 0)
	w.shell(mpich+"-n 2 charrnn train -resume cv -budget 1s", 0, "resuming after step 30 ")
	if run := w.latest("cv").Run; run.Step <= 30 || run.Validations[len(run.Validations)-1].Step != run.Step {
		t.Errorf("the run ended at step %d, with the validations %v", run.Step, run.Validations)
	}
}

func TestRanksKeepToABudget(t *testing.T) {
	w := newMPIWorkshop(t)
	out := w.shell(openMPI+"-n 2 charrnn train -data input.txt -batch_size 5 -seq_length 6 -backend cpu -budget 1s",
		0, "mpirun -n 2 charrnn train")
	_, repeat, _ := strings.Cut(out, "mpirun -n 2")
	repeat, _, _ = strings.Cut(repeat, "\n")
	w.shell(openMPI+"-n 2"+repeat+" -checkpoint_dir again", 0)
	w.wantSameBits(w.latest("again"), w.latest("cv"))
}

func TestRanksThatCannotWorkTogetherAreRefused(t *testing.T) {
	w := newMPIWorkshop(t)
	w.shell("tr a o <input.txt >other.txt; "+
		"for seed in 1 2; do "+cpuRun+"-seed $seed -checkpoint_dir from$seed; done", 0)
	pair := func(first, second string) string { return mpich + "-n 1 " + first + " : -n 1 " + second }
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{pair(cpuRun, cpuRunOn+"other.txt"), 1, "rank 1 has a different corpus"},
		{pair(cpuRun, cpuRun+"-seed 4"), 2, "-seed is 123 on rank 0 but 4 on rank 1"},
		{pair(cpuRun+"-init_from from1", cpuRun+"-init_from from2"), 1, "different checkpoint"},
		{pair(cpuRun, cpuRunOn+"./missing.txt"), 1, "charrnn: rank 1: "},
		{pair(cpuRun, "charrnn bench"), 1, "not doing the same work"},
		{mpich + "-n 2 " + cpuRun + "-sed 4", 2, "did you mean -seed"},
		{mpich + "-n 2 " + cpuRunOn + "-", 2, "cannot be standard input"},
		{mpich + "-n 2 " + cpuRun + "-batch_size 1", 1, "2 ranks cannot share a batch of 1"},
		{mpich + "-n 2 " + cpuRun + "-checkpoint_dir input.txt/cv", 1, "charrnn: cannot"},
		{mpich + "-n 2 " + cpuRun + "-learning_rate 1e30", 1, "diverged"},
		{"SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 CHARRNN_MPI=./missing.so " + cpuRun, 1, "no MPI library"},
		{"SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 CHARRNN_MPI=libmpich.so.12 " + cpuRun,
			1, "does not belong to the launcher that set SLURM_STEP_NUM_TASKS"},
	} {
		if out := w.shell(c.line, c.code, c.want); strings.Count(out, c.want) != 1 {
			t.Errorf("%s said it more than once:\n%s", c.line, out)
		}
	}
	// Hydra's exit code depends on which rank it sees end first. 124 is a time-out.
	w.shell(pair(cpuRun, "env CHARRNN_MPI=./missing.so "+cpuRun)+"; code=$?; test $code != 0 -a $code != 124",
		0, "no MPI library")
	if saved := w.files("cv/*"); len(saved) > 0 {
		t.Errorf("refused runs saved %v", saved)
	}
}

func TestARankSaysThatItWaitsForAnother(t *testing.T) {
	w := newMPIWorkshop(t)
	w.shell(mpich+"-n 1 charrnn version : -n 1 "+cpuRun+">log 2>&1 & "+
		"timeout 30 sh -c 'until grep -s waiting log; do sleep 0.1; done'; kill $!; wait", 0, "rank 1 is still waiting")
}

func TestOtherCommandsUnderALauncher(t *testing.T) {
	w := newMPIWorkshop(t)
	for setting, want := range map[string]int{"": 1, "off": 2} {
		out := w.shell("CHARRNN_MPI="+setting+" "+mpich+"-n 2 charrnn version", 0)
		if strings.Count(out, "linux/") != want {
			t.Errorf("with CHARRNN_MPI=%s, want %d versions in:\n%s", setting, want, out)
		}
	}
	w.shell(mpich+"-n 2 charrnn bench -json -backend cpu -rnn_size 8 -iters 3", 0, `"ranks":2,"comm_ms_per_batch":`)
	if out := w.shell("nproc", 0); strings.TrimSpace(out) != "1" {
		w.shell(openMPI+"--bind-to hwthread -n 1 "+cpuRun, 0, "--bind-to none")
	}
}

// signalRank starts an endless run on two ranks, signals one of them once a line holds the cue, and
// returns the exit code and all that was printed.
func (w workshop) signalRank(launcher, flags, cue string, rank int, signal syscall.Signal) (int, string) {
	w.Helper()
	line := launcher + `-n 2 sh -c 'echo $$ >pid$PMI_RANK$OMPI_COMM_WORLD_RANK; exec ` + endlessRun + flags + `' 2>&1`
	cmd := exec.CommandContext(w.Context(), "sh", "-c", line)
	cmd.Dir = w.dir
	pipe, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	var out strings.Builder
	printed := bufio.NewReader(io.TeeReader(pipe, &out))
	for line := ""; !strings.Contains(line, cue); {
		if line, err = printed.ReadString('\n'); err != nil {
			w.Fatalf("%v after:\n%s", err, &out)
		}
	}
	w.must(syscall.Kill(w.number(fmt.Sprint("cat pid", rank)), signal))
	_, _ = io.Copy(io.Discard, printed)
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), out.String()
}

func (w workshop) number(line string) int {
	w.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(w.shell(line, 0)))
	w.must(err)
	return n
}

func TestAKilledRankLosesNoCheckpoint(t *testing.T) {
	for rank, launcher := range []string{mpich, openMPI} {
		w := newMPIWorkshop(t)
		code, out := w.signalRank(launcher, "-eval_val_every 2", `"checkpoint","step":6`, rank, syscall.SIGKILL)
		if code == 0 || code == 124 {
			t.Errorf("%s: exit code %d after:\n%s", launcher, code, out)
		}
		if saved, said := len(w.open("cv")), strings.Count(out, `"checkpoint"`); saved < said {
			t.Errorf("%s: %d of %d checkpoints are left", launcher, saved, said)
		}
		last := fmt.Sprint(" -max_iters ", w.latest("cv").Run.Step/2*2+2)
		w.shell("charrnn train -resume cv"+last, 0, "saved")
	}
}

func TestASignalToOneRankStopsAll(t *testing.T) {
	w := newMPIWorkshop(t)
	code, out := w.signalRank(mpich, "-eval_val_every 1000000000", `"event":"step"`, 1, syscall.SIGTERM)
	if code != 143 || !strings.Contains(out, "mpirun -n 2 charrnn train -resume") || len(w.open("cv")) != 1 {
		t.Errorf("exit code %d and %v after:\n%s", code, w.files("cv/*"), out)
	}
}

func TestRanksMeetOverTCP(t *testing.T) {
	w := newMPIWorkshop(t)
	var spaces, ranks []string
	for rank := range 2 {
		space := fmt.Sprintf("charrnn-%d-%d", os.Getpid(), rank)
		if out, err := exec.Command("ip", "netns", "add", space).CombinedOutput(); err != nil {
			t.Skipf("needs ip, and the right to make network namespaces: %v %s", err, out)
		}
		t.Cleanup(func() { _ = exec.Command("ip", "netns", "delete", space).Run() })
		spaces, ranks = append(spaces, space), append(ranks, "-n 1 ip netns exec "+space+" "+cpuRun)
	}
	w.shell(fmt.Sprintf("ip link add wire netns %s type veth peer name wire netns %s", spaces[0], spaces[1]), 0)
	for rank, space := range spaces {
		w.shell(fmt.Sprintf("ip -n %s address add 10.0.0.%d/24 dev wire && "+
			"ip -n %[1]s link set wire up && ip -n %[1]s link set lo up", space, rank+1), 0)
	}
	inside := func(rank int) string { return "ip netns exec " + spaces[rank] + " " }
	for rank := range spaces {
		w.shell(inside(rank)+"timeout 10 sh -c 'until grep -q up /sys/class/net/wire/operstate; do sleep 0.1; done'", 0)
	}

	w.shell(cpuRun+"-checkpoint_dir alone", 0)
	w.shell("MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self UCX_NET_DEVICES=wire "+mpich+strings.Join(ranks, " : "), 0)
	w.wantAsAlone("cv")
	sent := w.number(inside(0) + "cat /sys/class/net/wire/statistics/tx_bytes")
	gradients := 30 * 4 * len(w.latest("cv").Params)
	if sent < gradients {
		t.Errorf("%d bytes crossed the wire, fewer than the gradients' %d", sent, gradients)
	}
}
