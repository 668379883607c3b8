package opencl

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// cachedFake is a fake whose cache has the module that exercise builds, in the file returned.
func cachedFake(t *testing.T) (f *fake, entry string) {
	t.Helper()
	f = newFake(t)
	t.Setenv(cache.Variable, t.TempDir())
	f.wantCompiles(t, 1, 0)
	entries, _ := filepath.Glob(filepath.Join(cache.Dir(), "*"))
	if len(entries) != 1 {
		t.Fatalf("the cache holds %q", entries)
	}
	return f, entries[0]
}

// wantCompiles checks the builds from source in each of some runs. A new listing stands for a new process.
func (f *fake) wantCompiles(t *testing.T, counts ...int) {
	t.Helper()
	for run, want := range counts {
		before, programs := f.count(sourceBuilds), f.count(livePrograms)
		must(t, exercise(f.radeon(t)))
		if got, kept := f.count(sourceBuilds)-before, f.count(livePrograms)-programs; got != want || kept != 1 {
			t.Errorf("run %d built from source %d times and kept %d programs, want %d and 1", run, got, kept, want)
		}
	}
}

func TestARefusedBinaryIsReplaced(t *testing.T) {
	f, _ := cachedFake(t)
	for _, call := range []string{"clCreateProgramWithBinary", "clBuildProgram", "clCreateKernel"} {
		f.refuse.Call(cText(t, call))
		f.wantCompiles(t, 1, 0)
	}
}

func TestADamagedBinaryIsReplaced(t *testing.T) {
	f, entry := cachedFake(t)
	whole, err := os.ReadFile(entry)
	must(t, err)
	last := len(whole) - 1
	for _, damaged := range [][]byte{nil, whole[:last], append(whole[:last:last], ^whole[last])} {
		must(t, os.WriteFile(entry, damaged, 0o600))
		f.wantCompiles(t, 1, 0)
	}
	cache.Key(filepath.Base(entry)).Put(nil)
	f.wantCompiles(t, 1, 0)
}

func TestABinaryIsForOneSourceDeviceAndVersion(t *testing.T) {
	f, _ := cachedFake(t)
	for version := range uintptr(3) {
		f.setVersion.Call(version, cText(t, "newer"))
		f.wantCompiles(t, 1, 0)
	}
	devices, _ := f.devices()
	before := f.count(sourceBuilds)
	for _, device := range devices {
		d, err := device.Open()
		must(t, err)
		_, err = d.Prepare([]gpu.Launch{{Module: &gpu.Module{Name: "module256", Group: 1}, Kernel: "first"}})
		must(t, err)
		must(t, d.Close())
	}
	if got := f.count(sourceBuilds) - before; got != len(devices) {
		t.Errorf("another source under the same name was built for %d of %d devices", got, len(devices))
	}
}

func TestKernelsRunWithoutACache(t *testing.T) {
	f, entry := cachedFake(t)
	for _, dir := range []string{"off", filepath.Join(entry, "under a file")} {
		t.Setenv(cache.Variable, dir)
		f.wantCompiles(t, 1, 1)
	}
	t.Setenv(cache.Variable, t.TempDir())
	f.fail("clGetProgramInfo", outOfHostMemory, 0)
	f.wantCompiles(t, 1, 1)
}

func TestApplesProcessorCompilesEveryTime(t *testing.T) {
	f := newFake(t)
	t.Setenv(cache.Variable, t.TempDir())
	for run := 1; run <= 2; run++ {
		devices, _ := f.devices() // A new process would list them again.
		d, err := devices[len(devices)-1].Open()
		must(t, err)
		_, err = d.Prepare(twoLaunches(1))
		must(t, errors.Join(err, d.Close()))
		if got := f.count(sourceBuilds); got != run {
			t.Errorf("%d runs compiled %d times", run, got)
		}
	}
}
