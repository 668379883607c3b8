//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
)

// workshop is a folder with input.txt, in which commands run.
type workshop struct {
	*testing.T
	dir string
}

// The rate decays and dropout is on, so that both must come back right after a stop.
const tinyRun = "charrnn train -data input.txt -rnn_size 8 -batch_size 4 -seq_length 10 -dropout 0.2 " +
	"-learning_rate_decay 0.999 -max_epochs 1e6 "

func newWorkshop(t *testing.T) workshop {
	w := workshop{t, t.TempDir()}
	w.must(os.WriteFile(filepath.Join(w.dir, "input.txt"), words(800), 0o600))
	return w
}

func (w workshop) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// shell runs a command line, which must exit with the given code and print all that is wanted.
func (w workshop) shell(line string, code int, wanted ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	isMissing := func(want string) bool { return !strings.Contains(string(out), want) }
	if cmd.ProcessState.ExitCode() != code || slices.ContainsFunc(wanted, isMissing) {
		w.Fatalf("%s: %v; want exit code %d and %q in:\n%s", line, err, code, wanted, out)
	}
	return string(out)
}

func (w workshop) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(w.dir, pattern))
	w.must(err)
	return paths
}

// open loads every file in a folder that is not hidden.
func (w workshop) open(folder string) (all []*checkpoints.Checkpoint) {
	w.Helper()
	for _, path := range w.files(folder + "/[^.]*") {
		c, err := checkpoints.Load(path)
		w.must(err)
		all = append(all, c)
	}
	return all
}

func (w workshop) latest(folder string) *checkpoints.Checkpoint {
	w.Helper()
	c, err := loadLatest(filepath.Join(w.dir, folder))
	w.must(err)
	return c
}

// wantSameBits compares all that two runs have computed.
func (w workshop) wantSameBits(got, want *checkpoints.Checkpoint) {
	w.Helper()
	computed := func(c *checkpoints.Checkpoint) []any {
		return []any{c.Params, c.Run.Step, c.Run.Moments, c.Run.Carry, c.Run.TrainLosses, c.Run.Validations}
	}
	if !reflect.DeepEqual(computed(got), computed(want)) {
		w.Errorf("step %d differs from step %d of a run that never stopped", got.Run.Step, want.Run.Step)
	}
}

// kill starts a command, calls wait with its stdout, and then kills it.
func (w workshop) kill(line string, wait func(stdout *bufio.Reader)) (started bool) {
	w.Helper()
	args := strings.Fields(line)
	var stderr strings.Builder
	cmd := exec.CommandContext(w.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = w.dir, &stderr
	pipe, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	stdout := bufio.NewReader(pipe)
	wait(stdout)
	_ = cmd.Process.Kill() // the status shows if it had ended by itself
	printed, _ := io.Copy(io.Discard, stdout)
	_ = cmd.Wait()
	if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		w.Fatalf("%s: %v\n%s", line, cmd.ProcessState, &stderr)
	}
	return printed > 0
}

func TestKillsLoseNothing(t *testing.T) {
	kills := 200
	if testing.Short() {
		kills = 20
	}
	const first = tinyRun + "-backend cpu -eval_val_every 3 -keep 2 -json"
	w, random := newWorkshop(t), rand.New(rand.NewPCG(5, 9))
	var startUp time.Duration
	var saved, inSave, inStartUp int
	for i := range kills {
		line := first
		if saved > 0 {
			line = "charrnn train -resume cv -json"
		}
		share, began := random.Float64(), time.Now()
		started := w.kill(line, func(stdout *bufio.Reader) {
			if i%4 == 3 {
				time.Sleep(time.Duration(share * float64(startUp)))
				return
			}
			_, _ = stdout.Peek(1) // the start event
			startUp = time.Since(began)
			time.Sleep(time.Duration(share * float64(10*time.Millisecond)))
			// Where the disk is fast, chance alone would seldom hit a save.
			for i%4 == 0 && len(w.files("cv/.saving-*")) == 0 && time.Since(began) < startUp+time.Second {
				time.Sleep(10 * time.Microsecond)
			}
		})
		leftovers := w.files("cv/.saving-*")
		switch {
		case len(leftovers) > 1:
			t.Fatalf("after kill %d, temporary files pile up: %v", i, leftovers)
		case !started:
			inStartUp++
		case len(leftovers) == 1:
			inSave++
		}
		if len(w.open("cv")) == 0 && saved == 0 {
			continue
		}
		step := w.latest("cv").Run.Step
		if step < saved {
			t.Fatalf("kill %d took the run back from step %d to %d", i, saved, step)
		}
		saved = step
	}
	t.Logf("of %d kills in %d steps, %d were in a save and %d before training", kills, saved, inSave, inStartUp)
	if saved == 0 || inSave < kills/20 {
		t.Fatal("that is too few to show anything")
	}

	last := fmt.Sprint(" -max_iters ", saved+10)
	w.shell("charrnn train -resume cv"+last, 0)
	w.shell(first+last+" -checkpoint_dir whole", 0)
	w.wantSameBits(w.latest("cv"), w.latest("whole"))
	if leftovers := w.files("cv/.saving-*"); len(leftovers) > 0 {
		t.Errorf("a finished run left %v", leftovers)
	}
}

// A limit on a file's size fails a write part of the way through, as a full disk does.
func TestAFullDiskLosesOnlyTheLastSteps(t *testing.T) {
	const run, full = tinyRun + "-backend cpu -eval_val_every 5 ", "ulimit -f 4; "
	w := newWorkshop(t)
	w.shell(full+run, 1, "cannot save a checkpoint in cv", "no checkpoint was saved")
	w.shell(run+"-max_iters 5", 0)
	w.shell(full+"charrnn train -resume cv -max_iters 20",
		1, "; the last good checkpoint is cv/lm_lstm_epoch0.26_", "-checkpoint_dir")
	if files := w.files("cv/*"); len(files) != 1 || len(w.open("cv")) != 1 {
		t.Fatalf("the folder holds %v", files)
	}
	w.shell("charrnn train -resume cv -max_iters 20", 0)
	w.shell(run+"-max_iters 20 -checkpoint_dir whole", 0)
	w.wantSameBits(w.latest("cv"), w.latest("whole"))
}

func TestAnUnwritableFolderIsRefusedBeforeTraining(t *testing.T) {
	out := newWorkshop(t).shell("mkdir cv; ulimit -f 0; "+tinyRun+"-backend cpu",
		1, "cannot write checkpoints to cv", "-checkpoint_dir")
	if strings.Contains(out, "step") {
		t.Errorf("it trained first:\n%s", out)
	}
}

func newOpenCLWorkshop(t *testing.T) workshop {
	t.Helper()
	if testing.Short() {
		t.Skip("building kernels takes seconds")
	}
	w := newWorkshop(t)
	if !strings.Contains(w.shell("charrnn devices -json", 0), `"backend":"opencl","gpuid":0`) {
		if os.Getenv("CI") == "true" {
			t.Fatal("needs an OpenCL device, and nothing is skipped when CI=true")
		}
		t.Skip("needs an OpenCL device, such as PoCL's")
	}
	return w
}

func TestARunMovesBetweenBackEnds(t *testing.T) {
	w := newOpenCLWorkshop(t)
	w.shell(tinyRun+"-backend cpu -max_iters 40 -checkpoint_dir whole", 0)
	w.shell(tinyRun+"-backend cpu -max_iters 10", 0)
	w.shell("charrnn train -resume cv -max_iters 20 -backend opencl", 0, "device: opencl")
	w.shell("charrnn train -resume cv -max_iters 30", 0, "device: opencl")

	// A checkpoint needs nothing beside it, and not the device that wrote it.
	w.shell("mkdir alone; cp cv/*epoch1.58* alone/model.safetensors", 0)
	const greedy = "cd alone; charrnn sample model.safetensors -sample 0 -length 50 -backend "
	if onCPU, onOpenCL := w.shell(greedy+"cpu", 0), w.shell(greedy+"opencl", 0); onCPU != onOpenCL || len(onCPU) != 51 {
		t.Errorf("the sample is %q on the CPU, and %q on OpenCL", onCPU, onOpenCL)
	}

	w.shell("charrnn train -resume cv -max_iters 40 -backend cpu", 0, "device: cpu")
	wantLossesAsOnCPU(t, w.latest("cv").Run, w.latest("whole").Run)
}

func TestAListTrainsAlikeOnOpenCL(t *testing.T) {
	w := newOpenCLWorkshop(t)
	const run = "seq 200 | charrnn train -data - -lines -rnn_size 8 -batch_size 7 -seq_length 6 " +
		"-learning_rate 0.02 -max_iters 40 -backend "
	w.shell(run+"cpu -checkpoint_dir whole", 0)
	w.shell(run+"opencl", 0, "device: opencl")
	wantLossesAsOnCPU(t, w.latest("cv").Run, w.latest("whole").Run)
}

func wantLossesAsOnCPU(t *testing.T, got, onCPU *checkpoints.Run) {
	t.Helper()
	for i, want := range onCPU.TrainLosses {
		if gap := got.TrainLosses[i] - want; !(max(gap, -gap) <= 1e-3) {
			t.Errorf("the loss of step %d is %v, and on the CPU alone %v", i+1, got.TrainLosses[i], want)
		}
	}
	last := func(run *checkpoints.Run) float64 { return run.Validations[len(run.Validations)-1].Loss }
	if gap := last(got) - last(onCPU); !(max(gap, -gap) <= 1e-3) {
		t.Errorf("the validation loss is %v, and on the CPU alone %v", last(got), last(onCPU))
	}
}

func TestAFullDiskLeavesEachOutputWhole(t *testing.T) {
	w := newWorkshop(t)
	w.shell(tinyRun+"-backend cpu -rnn_size 16 -max_iters 1", 0)
	commands := []string{"report cv -o out/a.html", "export cv -o out/a.onnx", "export cv -o out/a.safetensors"}
	for _, command := range commands {
		w.shell(`rm -rf out; mkdir out; set -- `+command+`; echo old >$4; chmod 600 $4; `+
			`(ulimit -f 4; charrnn "$@" -force); test $? = 1 && echo $(cat out/*) $(ls -A out)`, 0, "\nold a.")
		w.shell("charrnn "+command+" -force; ls -l out", 0, "-rw------- ")
	}
	w.shell("touch page; ln -s page link.html; charrnn report cv -o link.html; test -L link.html && test -s page", 0)
}
