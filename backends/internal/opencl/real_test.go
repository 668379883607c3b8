//go:build linux

package opencl

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

func firstDevice(t *testing.T) gpu.Device {
	t.Helper()
	devices, err := Devices()
	must(t, err)
	return devices[0]
}

// kernelSource is the kernel k(global uint *words), in whose body i is the thread's number.
func kernelSource(body string) string {
	return "kernel void k(global uint *words) { uint i = get_local_id(0); " + body + " }"
}

// runSource is runProgram for a kernel's body, on the first device.
func runSource(t *testing.T, body string) []uint32 {
	t.Helper()
	opened, err := firstDevice(t).Open()
	must(t, err)
	d := opened.(*driver)
	handle, err := d.compile(kernelSource(body))
	must(t, err)
	return runProgram(t, d, handle)
}

// runProgram runs one group of 4 threads of k, on 4 words that start uninitialised, and closes d.
func runProgram(t *testing.T, d *driver, handle uintptr) []uint32 {
	t.Helper()
	d.programs["test"] = program{handle: handle}
	words := make([]uint32, 4)
	buffer, err := d.Alloc(len(words))
	must(t, err)
	module := &gpu.Module{Name: "test", Group: len(words)}
	s, err := d.Prepare([]gpu.Launch{{
		Module: module, Kernel: "k", Groups: [3]int{1, 1, 1}, Args: []gpu.Arg{{Buffer: buffer}},
	}})
	must(t, err)
	must(t, s.Run())
	must(t, d.Download(words, buffer))
	must(t, d.Close())
	return words
}

func TestSignalsSurvivePoCL(t *testing.T) {
	t.Setenv("POCL_KERNEL_CACHE", "0") // This makes the compiler run.
	if !testenv.OnPoCL(t, 0) {
		return
	}
	// SIGUSR1 is first because LLVM swallows it, but removes all its handlers at the first SIGINT.
	signals, sent := make(chan os.Signal, 1), []syscall.Signal{
		syscall.SIGUSR1, syscall.SIGFPE, syscall.SIGINT, syscall.SIGTERM,
	}
	for _, s := range sent {
		signal.Notify(signals, s)
	}
	if words := runSource(t, "words[i] = i * i;"); words[3] != 9 {
		t.Fatalf("the kernel gave %v", words)
	}
	for _, s := range sent {
		must(t, syscall.Kill(os.Getpid(), s))
		select {
		case <-signals:
		case <-time.After(10 * time.Second):
			t.Fatalf("%v never arrived", s)
		}
	}
}

func TestKernelsBuildWithoutWarnings(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles every kernel")
	}
	if !testenv.OnPoCL(t, 0) {
		return
	}
	device := firstDevice(t)
	opened, err := device.Open()
	must(t, err)
	d := opened.(*driver)
	for _, kernels := range device.Kernels() {
		for _, module := range kernels.Modules() {
			handle, err := d.compile(module.Source())
			must(t, err)
			d.programs[module.Name] = program{handle: handle}
		}
	}
	if len(d.programs) == 0 {
		t.Error("nothing was built")
	}
	for name, program := range d.programs {
		if log, err := d.buildLog(program.handle); log != "" || err != nil {
			t.Errorf("%s (%v):\n%s", name, err, log)
		}
	}
	must(t, d.Close())
}

// A driver's own binary must come back from the cache as a program that computes the same.
func TestRealDriversTakeTheirBinariesBack(t *testing.T) {
	for name, c := range map[string]struct {
		env    func(testing.TB) []string
		cached bool
	}{
		"Intel":   {testenv.IntelEnv, true},
		"rusticl": {testenv.RusticlEnv, true},
		"PoCL":    {func(t testing.TB) []string { return testenv.PoCLEnv(t, 0) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			if !testenv.Rerun(t, c.env(t)...) {
				return
			}
			opened, err := firstDevice(t).Open()
			must(t, err)
			d, source := opened.(*driver), kernelSource("words[i] = i * i;")
			built, err := d.compile(source)
			must(t, err)
			d.storeBinary(source, built)
			loaded := d.loadBinary(source)
			if (loaded != 0) != c.cached {
				t.Fatalf("the cache gave the program %#x", loaded)
			}
			if words := runProgram(t, d, cmp.Or(loaded, built)); !slices.Equal(words, []uint32{0, 1, 4, 9}) {
				t.Errorf("the kernel gave %v", words)
			}
		})
	}
}

// The conformance tests take Oclgrind's silence as a pass, so it must be able to speak.
func TestOclgrindSeesBugs(t *testing.T) {
	for _, c := range []struct{ name, source, want string }{
		{"none", "words[i] = i;", ""},
		{"race", "local uint l[4]; l[i] = i; words[i] = l[3 - i];", "data race"},
		{"overrun", "words[i + 1] = i;", "Invalid write"},
		{"uninitialised", "words[i] += 1;", "Uninitialized"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if report, inside := testenv.OnOclgrind(t, c.want == "Uninitialized"); inside {
				runSource(t, c.source)
			} else if !strings.Contains(report, c.want) || c.want == "" && report != "" {
				t.Errorf("want %q, got:\n%s", c.want, report)
			}
		})
	}
}
