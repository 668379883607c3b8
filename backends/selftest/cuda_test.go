package selftest

import (
	"compress/bzip2"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/ptxsim"
	"github.com/charrnn/charrnn/backends/internal/testenv"
	"github.com/charrnn/charrnn/model"
)

var (
	cudaKernels = []string{"mma-bf16", "mma-tf32", "resident", "group256"}
	fp16Kernels = []string{"mma-fp16", "resident", "group256"}
)

// onInterpreter is ptxsim.On, for a test that runs the real kernels.
func onInterpreter(t *testing.T, device string, env ...string) bool {
	t.Helper()
	if testing.Short() {
		t.Skip("interprets PTX")
	}
	t.Parallel()
	return ptxsim.On(t, device, env...)
}

// interpreted returns the stand-in's device, without the start-up check.
func interpreted(kernels, variant string) device {
	target := backends.Target{Backend: "cuda", Kernels: kernels, Variant: variant}
	return unchecked(target)
}

func TestInterpreterConforms(t *testing.T) {
	// An sm_86 card has the same modules as an sm_90 one, and sm_70 the same time loops in fp32.
	for _, card := range []struct {
		name            string
		kernels, tested []string
	}{
		{"sm_61", cudaKernels[3:], cudaKernels[3:]},
		{"sm_70", fp16Kernels, fp16Kernels[:1]},
		{"sm_75", fp16Kernels, fp16Kernels[:2]},
		{"sm_86", cudaKernels, cudaKernels[1:3]},
		{"sm_90", cudaKernels, cudaKernels[:1]},
	} {
		for _, kernels := range card.tested {
			t.Run(card.name+"_"+kernels, func(t *testing.T) {
				if !onInterpreter(t, card.name) {
					return
				}
				if d := backends.Devices()[0]; !slices.Equal(d.Kernels, card.kernels) {
					t.Fatalf("%s has kernels %v, want %v; missing: %v", d, d.Kernels, card.kernels, backends.Missing())
				}
				// The detector slows the oracle many times over, and sees nothing of the kernels.
				if testenv.UnderRace() {
					return
				}
				conforms(t, backends.Target{Backend: "cuda", Kernels: kernels}, false)
			})
		}
	}
}

// With -v this lists the counts. The sizes fill whole tiles.
func TestHotLoopsUseMemoryWell(t *testing.T) {
	hot := []string{
		"linear", "input_gradient", "weight_gradient", "recur_forward",
		"recur_backward", "step_forward", "step_backward",
	}
	for _, c := range []struct{ card, kernels string }{
		{"sm_86", "mma-bf16"}, {"sm_86", "mma-tf32"}, {"sm_75", "mma-fp16"},
		{"sm_70", "mma-fp16"}, {"sm_61", "group256"},
	} {
		t.Run(c.card+"_"+c.kernels, func(t *testing.T) {
			if !onInterpreter(t, c.card, ptxsim.File(t, "PTXSIM_REPORT")) {
				return
			}
			for turn := range gpu.Turns {
				work := testCase{"", 64, []int{128, 512}[turn%2], 1, 32, 2, plain, func(t *trial) {
					t.session.Backward(t.fullBatch(), t.nextStep())
					t.losses(1)
				}}
				if err := work.run(interpreted(c.kernels, "").inTurn(turn), model.LSTM); err != nil {
					t.Fatal(err)
				}
			}
			report := ptxsim.Report(t)
			for _, kernel := range hot {
				counts := report[kernel]
				t.Logf("%s: %+v", kernel, counts)
				if counts.Shared == 0 || counts.Conflicts > 0 || counts.Uncoalesced > 0 {
					t.Errorf("%s should run with no bank conflicts or uncoalesced accesses", kernel)
				}
			}
		})
	}
}

// bug is a change to the first match of a pattern in one of the shipped modules.
type bug struct {
	name, card, module, kernels string
	pattern, replacement        string
	exposedBy                   testCase
	symptom                     string // a pattern for the error and the interpreter's fault
}

const (
	swapInA   = `(mma\.sync.*?\}, \{%r\d+), (%r\d+), (%r\d+)`
	wrongSums = "got .*, want"
)

// deepStep goes through every stage of a time step's pipeline, in whatever order those lie in the PTX.
var deepStep = testCase{"a deep matmul", 3, 390, 1, 2, 2, plain, oneBatch}

var bugs = []bug{
	{
		"missing_barrier", "sm_86", "persistent_resident_rnn_1", "resident",
		`bar\.sync\s+0;`, "", wholeLoop, "recur_forward.*(race in|uninitialised) shared memory",
	},
	{
		"missing_barrier_between_stages", "sm_86", "stepwise_rnn_group256_16x16", "group256",
		`bar\.sync\s+0;`, "", stepwise, "step_forward.*(race in|uninitialised) shared memory",
	},
	{
		"early_wait_before_ldmatrix", "sm_86", "matmul_tf32_sm80_64x64", "mma-tf32",
		`wait_group 2;`, "wait_group 3;", wholeLoop, "linear.*cp.async that has not been waited for",
	},
	{
		"overrun", "sm_86", "pointwise_group256", "group256",
		`(?s)(entry rmsprop.*?setp\.)ge`, "${1}gt", wholeLoop, "rmsprop.*overrun of global memory",
	},
	{
		"shared_overrun", "sm_86", "pointwise_group256", "group256",
		`maxima\[1024\]`, "maxima[1020]", wholeLoop, "softmax_loss.*thread 255: overrun of shared memory",
	},
	{
		// The kernel takes only half of a pointer.
		"wrong_argument_size", "sm_86", "pointwise_group256", "group256",
		`(?s)\.u64 (rmsprop_param_0.*?)ld\.param\.u64\s+(%rd\d+), \[rmsprop_param_0\];`,
		".u32 ${1}.reg .b32 %half<1>; ld.param.u32 %half0, [rmsprop_param_0]; cvt.u64.u32 ${2}, %half0;",
		wholeLoop, "rmsprop.*overrun of global memory: nothing is at",
	},
	{"wrong_tf32_fragment", "sm_86", "matmul_tf32_sm80_64x64", "mma-tf32", swapInA, "$1, $3, $2", stepwise, wrongSums},
	{"wrong_bf16_fragment", "sm_86", "stepwise_rnn_bf16_sm80_32x32",
		"mma-bf16", swapInA, "$1, $3, $2", deepStep, wrongSums},
	{"ldmatrix_not_transposed", "sm_86", "stepwise_rnn_bf16_sm80_16x16",
		"mma-bf16", `\.trans`, "", deepStep, wrongSums},
	{
		"misaligned_ldmatrix", "sm_75", "matmul_fp16_sm75_64x64", "mma-fp16",
		`(ldmatrix.*\[%r\d+)\]`, "$1+8]", wholeLoop, "linear.*misaligned",
	},
	{
		"wrong_sm75_fragment", "sm_75", "matmul_fp16_sm75_64x64", "mma-fp16",
		`(mma\.sync.*?\}, \{)(%r\d+), (%r\d+)`, "$1$3, $2", wholeLoop, wrongSums,
	},
	{"wrong_loop_fragment", "sm_86", "persistent_bf16_sm80_rnn_2",
		"mma-bf16", swapInA, "$1, $3, $2", wholeLoop, wrongSums},
	{"wrong_sm70_layout", "sm_70", "matmul_fp16_sm70_64x64", "mma-fp16",
		`m8n8k4\.row\.col`, "m8n8k4.col.col", wholeLoop, wrongSums},
}

// plant returns the setting that makes the stand-in load the module with the bug in it.
func (b bug) plant(t *testing.T) string {
	t.Helper()
	file, err := os.Open(filepath.Join("..", "internal", "cuda", "ptx", b.module+".ptx.bz2"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := io.ReadAll(bzip2.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	pattern := regexp.MustCompile(b.pattern)
	at := pattern.FindIndex(text)
	if at == nil {
		t.Fatalf("%s has no %s", b.module, pattern)
	}
	// The text that follows keeps the edit out of the other modules.
	match, after := text[at[0]:at[1]], text[at[1]:min(at[1]+400, len(text))]
	return fmt.Sprintf("PTXSIM_EDIT=%s%s=>%s%[2]s", match, after, pattern.ReplaceAll(match, []byte(b.replacement)))
}

func TestInterpreterFindsPlantedBugs(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			if !onInterpreter(t, b.card, b.plant(t), ptxsim.File(t, "PTXSIM_FAULTS")) {
				return
			}
			err := b.exposedBy.run(interpreted(b.kernels, "default"), model.RNN)
			if err == nil {
				t.Fatal("the case passed")
			}
			said := ptxsim.Take(t, "PTXSIM_FAULTS") + err.Error()
			if !regexp.MustCompile(b.symptom).MatchString(said) {
				t.Errorf("got %s\nwant a match for %s", said, b.symptom)
			}
		})
	}
}
