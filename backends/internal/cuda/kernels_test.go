package cuda

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/ptxsim"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}

func oldestTarget(module *gpu.Module) int { return max(module.Capability, oldestCapability) }

func TestThePTXIsCurrent(t *testing.T) {
	used := map[string]bool{}
	for _, module := range gpu.CUDAModules() {
		used[module.Name+".ptx.bz2"] = true
		ptx, _ := ptxOf(module) // a missing file lacks the lines too
		for _, line := range []string{
			fmt.Sprintf("// source sha256 %x\n", sha256.Sum256([]byte(module.Source()))),
			fmt.Sprintf(".target sm_%d\n", oldestTarget(module)),
		} {
			if !strings.Contains(ptx, line) {
				t.Errorf("ptx/%s.ptx.bz2 lacks %q; run go generate", module.Name, line)
			}
		}
	}
	files, err := os.ReadDir("ptx")
	must(t, err)
	for _, file := range files {
		if !used[file.Name()] {
			t.Errorf("ptx/%s belongs to no module; remove it", file.Name())
		}
	}
}

// architectures is all that ptxas 12.9 knows, from oldestCapability on, or the commonest of them.
func architectures() []int {
	if testenv.Exhaustive() {
		return []int{52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121}
	}
	return []int{61, 70, 75, 86, 90, 120}
}

func TestEveryArchitectureKeepsItsKernelsInRegisters(t *testing.T) {
	if testing.Short() {
		t.Skip("runs ptxas over a hundred times")
	}
	ptxas, err := exec.LookPath(filepath.Join(ptxsim.Toolkit(), "bin", "ptxas"))
	testenv.Need(t, err == nil, "ptxas 12.9 under "+ptxsim.Toolkit()+" (conda-forge: cuda-nvcc-tools), or CHARRNN_CUDA")
	clean := regexp.MustCompile(`\s0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads`)
	for i, architecture := range architectures() {
		offered := map[*gpu.Module]bool{}
		for _, set := range (gpu.Info{Capability: architecture, MaxGroup: 1024, LocalBytes: 1 << 20}).Kernels() {
			for _, module := range set.Modules() {
				if architecture == oldestTarget(module) || testenv.Due(module.Name, i) {
					offered[module] = true
				}
			}
		}
		for module := range offered {
			t.Run(fmt.Sprintf("sm_%d/%s", architecture, module.Name), func(t *testing.T) {
				t.Parallel()
				ptx, err := ptxOf(module)
				must(t, err)
				kernels, output := strings.Count(ptx, ".entry "), filepath.Join(t.TempDir(), "cubin")
				input := filepath.Join(t.TempDir(), module.Name+".ptx")
				must(t, os.WriteFile(input, []byte(ptx), 0o600))
				report, err := exec.Command(ptxas, "-v", fmt.Sprint("-arch=sm_", architecture),
					"-o", output, input).CombinedOutput()
				if err != nil || kernels == 0 || len(clean.FindAll(report, -1)) != kernels {
					t.Errorf("(%v):\n%s", err, report)
				}
			})
		}
	}
}

func TestLimitsOfAKernel(t *testing.T) {
	attributes := map[int]int{kernelMaxGroup: 128, kernelStaticShared: 1000}
	for _, c := range []struct {
		group, shared, groupsY int
		want                   string
	}{
		{128, 3000, maxGridYZ, ""},
		{256, 0, 1, "groups of 256 threads, and cuFuncGetAttribute allows 128"},
		{128, 3001, 1, "4001 bytes of shared memory, of 4000"},
		{128, 0, maxGridYZ + 1, "more groups than CUDA allows: [1 65536 1]"},
	} {
		l := gpu.Launch{Module: &gpu.Module{Group: c.group, SharedBytes: c.shared}, Groups: [3]int{1, c.groupsY, 1}}
		err := checkLimits(l, gpu.Info{LocalBytes: 4000}, func(attribute int) (int, error) {
			return attributes[attribute], nil
		})
		if c.want == "" {
			must(t, err)
			continue
		}
		wantError(t, err, c.want)
		if errors.Is(err, gpu.ErrLimit) != (c.groupsY == 1) { // smaller kernels only have more groups
			t.Errorf("%v is taken for the wrong kind of limit", err)
		}
	}
}
