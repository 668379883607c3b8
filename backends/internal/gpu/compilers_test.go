package gpu

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/testenv"
)

// These tests compile the portable kernels for GPUs that are not here. Nothing is run.

func needCompiler(t *testing.T, name, debianPackage string) {
	t.Helper()
	if testing.Short() {
		t.Skip("compiles every portable module")
	}
	_, err := exec.LookPath(name)
	testenv.Need(t, err == nil, name+" (Debian: "+debianPackage+")")
}

// forEachModule runs a subtest for each portable module on each target. The module's source is in
// file, which lies in a folder of its own.
func forEachModule(t *testing.T, targets []string, test func(t *testing.T, set *Kernels, file, target string)) {
	t.Helper()
	for i, target := range targets {
		for _, set := range portableKernels {
			for _, module := range set.Modules() {
				if !testenv.Due(module.Name, i) {
					continue
				}
				t.Run(target+"/"+module.Name, func(t *testing.T) {
					t.Parallel()
					file := filepath.Join(t.TempDir(), "module.cl")
					if err := os.WriteFile(file, []byte(module.Source()), 0o600); err != nil {
						t.Fatal(err)
					}
					test(t, set, file, target)
				})
			}
		}
	}
}

func TestPortableKernelsCompileForIntelGPUs(t *testing.T) {
	needCompiler(t, "ocloc", "intel-opencl-icd")
	spill := regexp.MustCompile(`warning: kernel .* spilled around \d+`)
	// Skylake, Tiger Lake and Arc.
	forEachModule(t, []string{"skl", "tgllp", "acm-g10"}, func(t *testing.T, set *Kernels, file, target string) {
		t.Helper()
		ocloc := exec.Command("ocloc", "compile", "-file", file, "-device", target, "-options", "-cl-std=CL1.2")
		ocloc.Dir = filepath.Dir(file)
		log, err := ocloc.CombinedOutput()
		if set != portableKernels[0] { // these GPUs get the first set, so the others may spill
			log = spill.ReplaceAll(log, nil)
		}
		if err != nil || strings.TrimSpace(string(log)) != "Build succeeded." {
			t.Errorf("want a build without warnings, got (%v):\n%s", err, log)
		}
	})
}

func TestPortableKernelsCompileForAMDGPUs(t *testing.T) {
	needCompiler(t, "clang-15", "clang-15")
	// Without this library the built-in functions stay calls, which need a stack.
	const builtins = "/usr/lib/clc/amdgcn--amdhsa.bc"
	_, err := os.Stat(builtins)
	testenv.Need(t, err == nil, "libclc (Debian: libclc-15)")
	// Polaris, Vega and RDNA 2.
	forEachModule(t, []string{"gfx803", "gfx906", "gfx1030"}, func(t *testing.T, set *Kernels, file, target string) {
		t.Helper()
		clang := exec.Command("clang-15", "-cl-std=CL1.2", "-target", "amdgcn--amdhsa", "-mcpu="+target,
			"-nogpulib", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", builtins,
			"-O3", "-Wall", "-Wno-unused-function", "-Werror", "-S", "-o", "-", file)
		assembly, err := clang.CombinedOutput()
		if err != nil {
			t.Fatalf("%v:\n%.4000s", err, assembly)
		}
		if bytes := maxOfField(t, assembly, "private_segment_fixed_size"); bytes > 0 {
			t.Errorf("a kernel keeps %d bytes for each thread outside its registers", bytes)
		}
		if bytes := maxOfField(t, assembly, "group_segment_fixed_size"); bytes > set.localBytes {
			t.Errorf("a kernel takes %d bytes of local memory, and its set asks for %d", bytes, set.localBytes)
		}
	})
}

// maxOfField returns the largest value that any kernel has in a field of amdgcn's metadata.
func maxOfField(t *testing.T, assembly []byte, field string) int {
	t.Helper()
	largest := -1
	for _, match := range regexp.MustCompile(`\.`+field+`:\s+(\d+)`).FindAllSubmatch(assembly, -1) {
		value, _ := strconv.Atoi(string(match[1])) // it is all digits
		largest = max(largest, value)
	}
	if largest < 0 {
		t.Fatalf("no kernel has a %s", field)
	}
	return largest
}
