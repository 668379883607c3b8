package open_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/backends/internal/testenv"
	"github.com/charrnn/charrnn/backends/session"
)

// Most of these tests run the command on PoCL, behind testdata/unruly.c.

// buildUnruly returns a folder for LD_LIBRARY_PATH, in which testdata/unruly.c is libOpenCL.so.1.
func buildUnruly(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	found, _ := testenv.CC(t, "-print-file-name=libOpenCL.so")
	loader := strings.TrimSpace(string(found))
	testenv.Need(t, filepath.IsAbs(loader), "the OpenCL loader and headers (Debian: ocl-icd-opencl-dev)")
	// The library cannot depend on its own name, so it is linked to an empty one that the loader then replaces.
	alias := filepath.Join(dir, "libloader.so")
	for _, args := range [][]string{
		{"-o", alias, "-x", "c", os.DevNull},
		{"-o", filepath.Join(dir, "libOpenCL.so.1"), "-Wall", "-Werror",
			"testdata/unruly.c", "-Wl,--no-as-needed", alias},
	} {
		if output, err := testenv.CC(t, append(args, "-shared", "-fPIC")...); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
	}
	must(t, os.Remove(alias))
	must(t, os.Symlink(loader, alias))
	return dir
}

func linesWith(t *testing.T, path, prefix string) []string {
	t.Helper()
	text, _ := os.ReadFile(path) // there is none if nothing was logged
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return !strings.HasPrefix(line, prefix)
	})
}

func TestDriversThatCrashOrHang(t *testing.T) {
	p, unruly := buildProgram(t, ""), buildUnruly(t)
	for _, fault := range []struct{ variable, timeout, symptom, note string }{
		{"UNRULY_CRASH", "30s", "crashed (SIGSEGV)", "in an earlier run"},
		{"UNRULY_HANG", "3s", "hung (no answer in ", ""},
	} {
		setUp := func(t *testing.T, trigger string) (env []string, log string) {
			log = filepath.Join(t.TempDir(), "log")
			return append(testenv.PoCLEnv(t, 0), "CUDA_VISIBLE_DEVICES=", "UNRULY_LOG="+log,
				fault.variable+"="+trigger, "CHARRNN_DRIVER_TIMEOUT="+fault.timeout), log
		}
		// trainsOnTheCPU also runs again, when a driver that crashed must not be tried a second time. One that
		// hung may only have been slow.
		trainsOnTheCPU := func(t *testing.T, env []string, log, tried string, want ...string) {
			var tries []int
			for _, note := range []string{"", fault.note} {
				output, c := p.train(t, env, smallModel+"-max_iters 1")
				wantText(t, output, append(want, fault.symptom, note)...)
				if c == nil || c.Run.Backend != "cpu" || strings.Contains(output, "goroutine") {
					t.Fatalf("it did not simply train on the CPU:\n%s", output)
				}
				tries = append(tries, len(linesWith(t, log, tried)))
			}
			if remembered := tries[1] == tries[0]; tries[0] == 0 || remembered != (fault.note != "") {
				t.Errorf("the tries add up to %v", tries)
			}
		}

		t.Run(fault.variable+" while listing", func(t *testing.T) {
			t.Parallel()
			env, log := setUp(t, "platforms")
			vendors, driver := t.TempDir(), filepath.Join(unruly, "libOpenCL.so.1")
			must(t, os.WriteFile(filepath.Join(vendors, "bad.icd"), []byte(driver), 0o600))
			must(t, os.Symlink("/etc/OpenCL/vendors/pocl.icd", filepath.Join(vendors, "pocl.icd")))
			env = append(env, "OCL_ICD_VENDORS="+vendors)
			trainsOnTheCPU(t, env, log, "platforms", "the OpenCL driver "+driver, "while listing")
			devices, err := p.run(t, env, "devices")
			must(t, err)
			wantText(t, devices, "Portable Computing Language", "bad.icd")

			must(t, os.Remove(filepath.Join(vendors, "pocl.icd"))) // its checks would take long
			report, err := p.run(t, env, "selftest")
			wantText(t, report, "fail  opencl", fault.symptom, "ok    cpu", " 1 failed")
			if err == nil {
				t.Error("selftest succeeded")
			}
		})
		t.Run(fault.variable+" while building", func(t *testing.T) {
			t.Parallel()
			env, log := setUp(t, "KERNEL")
			env = append(env, "LD_LIBRARY_PATH="+unruly, "UNRULY_GPU=1", "POCL_MAX_WORK_GROUP_SIZE=64")
			trainsOnTheCPU(t, env, log, "module",
				"not using the group64 kernels: the driver Portable Computing Language", "while building ")
			report, _ := p.run(t, append(env, "POCL_MAX_WORK_GROUP_SIZE=1"), "selftest")
			wantText(t, report, "group1  lstm/all sizes 1: the driver Portable",
				fault.symptom, "ok    cpu", " 1 failed")
		})
	}

	t.Run("whatever the state of the folders", func(t *testing.T) {
		t.Parallel()
		vendors, cacheDir, temp := t.TempDir(), t.TempDir(), t.TempDir()
		must(t, os.WriteFile(filepath.Join(vendors, "bad.icd"), []byte(filepath.Join(unruly, "libOpenCL.so.1")), 0o600))
		must(t, os.Symlink("/etc/OpenCL/vendors/pocl.icd", filepath.Join(vendors, "pocl.icd")))
		env := append(testenv.PoCLEnv(t, 0), "OCL_ICD_VENDORS="+vendors, "UNRULY_CRASH=platforms")
		wantDevices := func(cacheDir, temp, want string) {
			t.Helper()
			devices, _ := p.run(t, append(env, "CHARRNN_CACHE="+cacheDir, "TMPDIR="+temp), "devices")
			wantText(t, devices, want, "crashed (SIGSEGV) while listing")
		}
		const sound, unwritable = "Portable Computing Language", os.DevNull
		wantDevices(unwritable, unwritable, "an OpenCL driver")

		wantDevices(cacheDir, unwritable, sound)
		links, _ := filepath.Glob(filepath.Join(cacheDir, "*", "pocl.icd"))
		if len(links) != 1 {
			t.Fatalf("the cache has the links %v", links)
		}
		must(t, os.Remove(links[0]))
		must(t, os.WriteFile(links[0], []byte("damaged"), 0o600))
		wantDevices(cacheDir, unwritable, sound)

		wantDevices("off", temp, sound)
		wantDevices(unwritable, temp, sound)
		if left, _ := os.ReadDir(temp); len(left) != 1 {
			t.Errorf("two runs without a cache left %v", left)
		}
	})
	t.Run("the next set takes over", func(t *testing.T) {
		t.Parallel()
		env := append(testenv.PoCLEnv(t, 0), "LD_LIBRARY_PATH="+unruly, "UNRULY_CRASH=#define GROUP 256\n")
		output, _ := p.train(t, env, smallModel+"-max_iters 1 -backend opencl -variant default")
		wantText(t, output, "not using the group256 kernels", "crashed", ", group64 kernels", "Best checkpoint")
	})
	t.Run("selftest opens a device once", func(t *testing.T) {
		t.Parallel()
		log := filepath.Join(t.TempDir(), "log")
		env := append(testenv.PoCLEnv(t, 1), "LD_LIBRARY_PATH="+unruly, "UNRULY_LOG="+log)
		if report, err := p.run(t, env, "selftest", "-backend", "opencl"); err != nil {
			t.Fatal(report)
		}
		contexts, modules := linesWith(t, log, "context"), linesWith(t, log, "module")
		distinct := slices.Compact(slices.Sorted(slices.Values(modules)))
		if len(contexts) != 1 || len(modules) == 0 || len(distinct) != len(modules) {
			t.Errorf("there were %d contexts, and %d builds of %d modules", len(contexts), len(modules), len(distinct))
		}
	})
}

// The CPU's turn is cut short only if it comes after the card's.
func TestACardThatLedIsTimedFirstAgain(t *testing.T) {
	if !testenv.Rerun(t) { // IsolateDrivers cannot be undone
		return
	}
	backends.IsolateDrivers(nil, nil)
	open.UseBackends(t, list(t, newCard("card")), nil)
	var timed []string
	times := map[string]time.Duration{"cuda": time.Millisecond, "cpu": time.Second}
	open.UseStepTimes(t, func(d backends.Device) time.Duration {
		timed = append(timed, d.Backend)
		return times[d.Backend]
	})
	request := open.Request{Unchecked: true} // A child would not have the fake card.
	wantTimed := func(want ...string) {
		t.Helper()
		timed = nil
		s, err := session.New(request, small)
		must(t, err)
		must(t, s.Close())
		if !slices.Equal(timed, want) {
			t.Errorf("it timed %v, want %v", timed, want)
		}
	}
	wantTimed("cuda", "cpu")
	wantTimed("cuda", "cpu")

	times["cuda"] = time.Minute
	wantTimed("cuda", "cpu")
	wantTimed("cpu")
}
