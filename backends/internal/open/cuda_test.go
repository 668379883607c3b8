package open_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/ptxsim"
	"github.com/charrnn/charrnn/backends/internal/testenv"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
)

// These tests run the command itself, with the stand-in as its CUDA driver. No card is involved.

// matchesTheCPU trains on CUDA, in a precision, and on the CPU. It returns the former's output.
func (p program) matchesTheCPU(t *testing.T, env []string, flags, precision string, steps int) string {
	t.Helper()
	flags += fmt.Sprint(" -max_iters ", steps)
	output, got := p.train(t, env, "-variant default "+flags+" -backend cuda -gpuid 0 -precision "+precision)
	cpuOutput, want := p.train(t, env, flags+" -backend cpu")
	if got == nil || want == nil || got.Run.Backend != "cuda" || len(got.Run.TrainLosses) != steps {
		t.Fatalf("on CUDA:\n%s\non the CPU:\n%s", output, cpuOutput)
	}
	tolerance := map[string]float64{"fp32": 1e-4, "tf32": 1e-3, "fp16": 1e-3, "bf16": 1e-2}[precision]
	losses := func(c *checkpoints.Checkpoint) []float32 {
		return append(c.Run.TrainLosses, float32(c.Run.Validations[0].Loss)) // The validation shows the last update.
	}
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance }
	if !slices.EqualFunc(losses(got), losses(want), near) {
		t.Errorf("the losses are %v, and on the CPU %v", losses(got), losses(want))
	}
	return output
}

func TestTheCommandOnCUDA(t *testing.T) {
	ptxsim.Library(t)
	p := buildProgram(t, "")
	t.Run("matches the CPU", p.testLosses)
	t.Run("a list", p.testList)
	t.Run("a step is one graph", p.testGraphs)
	t.Run("a tuned run repeats", p.testTunedRunRepeats)
	t.Run("a budget creates one context", p.testBudget)
	t.Run("a card that admits one process", p.testExclusive)
	t.Run("a slow start is not held against a card", p.testSlowStart)
	t.Run("failures", p.testFailures)
	t.Run("a wrong fast path hands over", p.testHandOver)
	t.Run("a fast path that crashes hands over", p.testFault)
	t.Run("a watchdog is not remembered", p.testWatchdog)
}

func (p program) testLosses(t *testing.T) {
	for _, c := range []struct {
		card, flags, precision, kernels string
		steps                           int
	}{
		{"sm_61", smallModel, "fp32", "group256", 10},
		{"sm_86", smallModel, "fp32", "resident", 10},
		{"sm_86", smallModel + "-model gru", "tf32", "mma-tf32", 10},
		{"sm_90", smallModel + "-variant loop=mma", "bf16", "mma-bf16", 30},
		{"sm_75", smallModel + "-model gru -variant loop=mma", "fp16", "mma-fp16", 30},
		{"sm_86", smallModel + "-variant loop=steps,forward=64x128,backward=64x32", "bf16", "mma-bf16", 30},
		{"sm_61", smallModel + "-variant loop=steps,forward=64x64,backward=64x64", "fp32", "group256", 30},
		{"sm_70", smallModel + "-model rnn", "fp16", "mma-fp16", 30},
		{"sm_75", smallModel + "-variant loop=steps", "fp16", "mma-fp16", 30},
		{"sm_90", smallModel + "-optim muon -variant loop=steps,overlap=on", "bf16", "mma-bf16", 30},
		{"sm_86", "-rnn_size 128 -batch_size 2 -seq_length 8", "fp32", "resident", 1},
		{"sm_61", "-rnn_size 128 -batch_size 2 -seq_length 8", "fp32", "group256", 1},
	} {
		output := p.matchesTheCPU(t, ptxsim.Env(t, c.card), c.flags, c.precision, c.steps)
		wantText(t, output, c.kernels+" kernels")
	}
}

// Items of 1 to 8 symbols start at every step of a batch, and some run on into the next.
func (p program) testList(t *testing.T) {
	var list strings.Builder
	for i := range 200 {
		fmt.Fprintf(&list, "%b\n", i)
	}
	path := filepath.Join(t.TempDir(), "list.txt")
	must(t, os.WriteFile(path, []byte(list.String()), 0o600))
	t.Chdir(filepath.Dir(path))
	for _, c := range []struct{ card, cell, precision, kernels string }{
		{"sm_61", "lstm", "fp32", "group256"},
		{"sm_86", "lstm", "fp32", "resident"},
		{"sm_86", "gru", "tf32", "mma-tf32"},
	} {
		flags := smallModel + "-data list.txt -lines -model " + c.cell
		output := p.matchesTheCPU(t, ptxsim.Env(t, c.card), flags, c.precision, 6)
		wantText(t, output, c.kernels+" kernels", "-novel")
	}
}

// The launches of the default model do not depend on the batch's size, so a small one will do.
func (p program) testGraphs(t *testing.T) {
	logOf := func(steps int) []string {
		path := filepath.Join(t.TempDir(), "log")
		env := append(ptxsim.Env(t, "sm_86"), "PTXSIM_LOG="+path)
		output, c := p.train(t, env,
			fmt.Sprint("-backend cuda -variant default -batch_size 1 -seq_length 16 -max_iters ", steps))
		if c == nil {
			t.Fatal(output)
		}
		log, err := os.ReadFile(path)
		must(t, err)
		return strings.Split(string(bytes.TrimSpace(log)), "\n")
	}
	one, two := logOf(1), logOf(2)
	if len(two) != len(one)+1 {
		t.Fatalf("one step gives %q, and two give %q", one, two)
	}
	if i := slices.IndexFunc(two, func(line string) bool { return !strings.HasPrefix(line, "graph ") }); i >= 0 {
		t.Errorf("%q is not a graph", two[i])
	}
	second := 0 // is the line of the second step
	for second < len(one) && one[second] == two[second] {
		second++
	}
	var kernels int
	if _, err := fmt.Sscanf(two[second], "graph %d", &kernels); err != nil || kernels > 14 {
		t.Errorf("%q is not a graph of at most 14 kernels", two[second])
	}
}

// Resuming must keep the recorded variant, which here is not the one that is cached.
func (p program) testTunedRunRepeats(t *testing.T) {
	env := ptxsim.Env(t, "sm_61")
	const flags = smallModel + "-backend cuda -max_iters "
	output, tuned := p.train(t, env, flags+"1")
	if tuned == nil || !strings.Contains(output, "variants of the kernels") {
		t.Fatalf("the first run should time variants:\n%s", output)
	}
	for runs := 1; strings.Contains(output, "the next run will time more"); runs++ {
		if runs > 30 {
			t.Fatalf("the tuning does not end:\n%s", output)
		}
		output, tuned = p.train(t, env, flags+"1")
	}
	other := " -variant loop=steps"
	if bytes.Contains(tuned.Run.Options, []byte("loop=steps")) {
		other = " -variant loop=rows1"
	}
	dir := t.TempDir()
	_, want := p.train(t, env, flags+"4"+other)
	_, half := p.train(t, env, flags+"2"+other)
	_, err := folder.Save(dir, "half", half)
	must(t, err)
	if output, err := p.run(t, env, "train", "-resume", dir, "-max_iters", "4"); err != nil {
		t.Fatal(output)
	}
	path, err := checkpoints.Latest(dir)
	must(t, err)
	got, err := checkpoints.Load(path)
	must(t, err)
	_, cached := p.train(t, env, flags+"4")
	if !slices.Equal(got.Params, want.Params) || slices.Equal(cached.Params, want.Params) {
		t.Error("the resumed run should have the bits of its own variant, and not those of the cached one")
	}
}

func (p program) testBudget(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	env := append(ptxsim.Env(t, "sm_86"), "PTXSIM_SETUP_LOG="+log)
	if output, c := p.train(t, env, "-backend cuda -budget 2s -batch_size 2 -seq_length 4 -num_layers 1"); c == nil {
		t.Fatal(output)
	}
	if contexts := linesWith(t, log, "context"); len(contexts) != 1 {
		t.Errorf("%d contexts were created", len(contexts))
	}
}

// The interpreter would lose to the CPU, but that has no tf32.
func (p program) testExclusive(t *testing.T) {
	for flags, want := range map[string]string{
		smallModel + "-max_iters 1":                            "variants of the kernels",
		"-budget 2s -batch_size 2 -seq_length 4 -num_layers 1": "chose cuda 0",
	} {
		env := append(ptxsim.Env(t, "sm_86"), ptxsim.File(t, "PTXSIM_EXCLUSIVE"))
		output, c := p.train(t, env, flags+" -precision tf32")
		wantText(t, output, want)
		if c == nil || c.Run.Backend != "cuda" || strings.Contains(output, "UNAVAILABLE") {
			t.Errorf("%s did not stay on the card:\n%s", flags, output)
		}
	}
}

func (p program) testSlowStart(t *testing.T) {
	env := append(ptxsim.Env(t, "sm_61"), "CHARRNN_DRIVER_TIMEOUT=500ms")
	slow := append(slices.Clip(env), "PTXSIM_INIT_MS=700")
	devices, _ := p.run(t, slow, "devices")
	wantText(t, devices, "hung (no answer in 500ms")
	devices, _ = p.run(t, env, "devices")
	wantText(t, devices, "Simulated sm_61")

	slow = append(slow, testenv.EmptyCache(t))
	if output, c := p.train(t, slow, smallModel+"-max_iters 1 -backend cuda -variant default"); c == nil {
		t.Errorf("a named card was not waited for:\n%s", output)
	}
}

func stubFolder(t *testing.T) string {
	t.Helper()
	stubs, _ := filepath.Glob(filepath.Join(ptxsim.Toolkit(), "targets", "*", "lib", "stubs", "libcuda.so"))
	testenv.Need(t, len(stubs) > 0, "the stub libcuda.so under "+ptxsim.Toolkit()+" (conda-forge: cuda-driver-dev)")
	return filepath.Dir(stubs[0])
}

func (p program) testFailures(t *testing.T) {
	stub := t.TempDir()
	must(t, os.Symlink(filepath.Join(stubFolder(t), "libcuda.so"), filepath.Join(stub, "libcuda.so.1")))
	for _, c := range []struct {
		name, env string
		want      []string
	}{
		{"no driver", "LD_LIBRARY_PATH=",
			[]string{"no CUDA driver (tried libcuda.so.1, /usr/lib/wsl/lib/libcuda.so.1)", "install its driver"}},
		{"stub", "LD_LIBRARY_PATH=" + stub, []string{"cuInit returned", "34", "the toolkit's stub"}},
		{"old driver", "PTXSIM_DRIVER=11020", []string{"the driver for CUDA 11.2 is too old", "470"}},
		{"old compiler", "PTXSIM_FAIL=cuModuleLoadDataEx:222",
			[]string{"cuModuleLoadDataEx returned CUDA_ERROR_UNSUPPORTED_PTX_VERSION (222)", "too old"}},
		{"no card", "PTXSIM_DEVICES=",
			[]string{"CUDA 12.9", "finds no card: cuInit returned CUDA_ERROR_NO_DEVICE (100)"}},
		{"hidden card", "CUDA_VISIBLE_DEVICES=7", []string{"finds no card", `CUDA_VISIBLE_DEVICES is "7"`}},
		{"out of memory", "PTXSIM_MEMORY=10000",
			[]string{"cuMemAlloc_v2 returned CUDA_ERROR_OUT_OF_MEMORY (2)", "of 12 GiB free", "lower -batch_size"}},
		{"watchdog", "PTXSIM_FAIL=cuStreamSynchronize:702",
			[]string{"cuStreamSynchronize returned CUDA_ERROR_LAUNCH_TIMEOUT (702)", "watchdog"}},
		// After a fault the process has no more CUDA, so the portable kernels cannot take over.
		{"faulty fast path", "PTXSIM_EDIT=dynamic_shared;=>0x100000;",
			[]string{"CUDA_ERROR_ILLEGAL_ADDRESS (700)", "a kernel is at fault", "-backend opencl"}},
		{"no fabric manager", "PTXSIM_FAIL=cuInit:802", []string{"nvidia-fabricmanager"}},
		{"stale module", "PTXSIM_FAIL=cuInit:999", []string{"CUDA_ERROR_UNKNOWN (999)", "modprobe nvidia_uvm"}},
		{"no memory to start", "PTXSIM_FAIL=cuInit:2",
			[]string{"cuInit returned CUDA_ERROR_OUT_OF_MEMORY (2)", "ulimit -v"}},
		{"unknown code", "PTXSIM_FAIL=cuInit:-2147024809",
			[]string{"CUDA 12.9", "cuInit returned code -2147024809", "update the driver"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.name == "no driver" && !slices.ContainsFunc(backends.Missing(), lacksCUDADriver) {
				t.Skip("this machine has a CUDA driver")
			}
			env := append(ptxsim.Env(t, "sm_86"), c.env)
			output, saved := p.train(t, env, smallModel+"-max_iters 1 -backend cuda")
			wantText(t, output, c.want...)
			if saved != nil {
				t.Error("-backend cuda trained")
			}
			output, saved = p.train(t, env, smallModel+"-max_iters 1")
			if saved == nil || saved.Run.Backend != "cpu" {
				t.Errorf("auto did not train on the CPU:\n%s", output)
			}
			hasCard := !slices.Contains([]string{"no driver", "stub", "no card", "hidden card"}, c.name)
			if said := strings.Contains(output, "not using "); said != hasCard {
				t.Errorf("auto should say why it does not use a card, and only if there is one:\n%s", output)
			}
		})
	}
}

func lacksCUDADriver(m backends.MissingBackend) bool {
	return strings.HasPrefix(m.Reason, "no CUDA driver")
}

func (p program) testHandOver(t *testing.T) {
	for _, c := range []struct{ corrupt, precision, refused, taken string }{
		{"dynamic_shared", "bf16", "mma-bf16", "group256"}, // The time loop of every fast path has this.
		{"mma.sync", "tf32", "mma-tf32", "resident"},
	} {
		env := append(ptxsim.Env(t, "sm_86"), "PTXSIM_CORRUPT="+c.corrupt)
		output := p.matchesTheCPU(t, env, smallModel, c.precision, 3)
		wantText(t, output, "not using the "+c.refused+" kernels", "computes wrongly", c.taken+" kernels")
	}
	const shuffleMask = "0x1c1f" // only the time loop on tensor cores has this
	output := p.matchesTheCPU(t, append(ptxsim.Env(t, "sm_86"), "PTXSIM_CORRUPT="+shuffleMask), smallModel, "bf16", 3)
	wantText(t, output, "not using tensor cores in the time loop", "mma-bf16 kernels\n")
}

// A fault spoils CUDA for its process, so only a child's lets the next set run.
func (p program) testFault(t *testing.T) {
	env := append(ptxsim.Env(t, "sm_86"), "PTXSIM_EDIT=dynamic_shared;=>0x100000;")
	output, _ := p.train(t, env, smallModel+"-max_iters 1")
	wantText(t, output, "not using the resident kernels", "CUDA_ERROR_ILLEGAL_ADDRESS", " ms on cuda 0")

	// A named card has no child, so its first run fails.
	env = append(env, testenv.EmptyCache(t))
	for _, want := range []string{"the next run will leave these kernels out", "group256 kernels\n"} {
		output, _ = p.train(t, env, smallModel+"-max_iters 1 -backend cuda -variant default")
		wantText(t, output, want)
	}
}

// The advice is to try a smaller batch, which must then get the same kernels.
func (p program) testWatchdog(t *testing.T) {
	env := ptxsim.Env(t, "sm_86")
	const flags = smallModel + "-max_iters 1 -variant default"
	for _, device := range []string{"", " -backend cuda"} {
		output, _ := p.train(t, append(slices.Clip(env), "PTXSIM_FAIL=cuStreamSynchronize:702"), flags+device)
		wantText(t, output, "watchdog")
	}
	output, _ := p.train(t, env, flags+" -backend cuda")
	wantText(t, output, "resident kernels\n")
}

func TestTheCommandOnGorgoniasBinding(t *testing.T) {
	stubs := stubFolder(t)
	p := buildProgram(t, "cu", "CGO_ENABLED=1",
		"CGO_CFLAGS=-w -I"+filepath.Join(stubs, "..", "..", "include"), "CGO_LDFLAGS=-L"+stubs)
	log := filepath.Join(t.TempDir(), "log")
	env := append(ptxsim.Env(t, "sm_86"), "PTXSIM_LOG="+log)
	p.matchesTheCPU(t, env, smallModel, "fp32", 10)
	launches, err := os.ReadFile(log)
	wantText(t, string(launches), "launch recur_forward")
	if err != nil || bytes.Contains(launches, []byte("graph")) {
		t.Errorf("the launches are not plain (%v):\n%s", err, launches)
	}

	devices, err := p.run(t, env, "devices", "-json")
	wantText(t, devices, `"kernels":["group256"]`)
	profile, profileErr := p.run(t, env, strings.Fields("bench -backend cuda "+
		"-variant default -profile -iters 1 -rnn_size 8 -batch_size 1 -seq_length 2")...)
	wantText(t, profile, "recur_backward")
	must(t, cmp.Or(err, profileErr))
	output, _ := p.train(t, append(env, "PTXSIM_MEMORY=10000"), smallModel+"-backend cuda")
	wantText(t, output, "cuMemAlloc returned OutOfMemory (2)", "lower -batch_size")
}
