package open_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/checkpoints"
)

func TestMain(m *testing.M) {
	if os.Getenv(cache.Variable) == "" { // tests leave the user's own alone
		_ = os.Setenv(cache.Variable, "off")
	}
	if !serveFakeCard() {
		m.Run()
	}
}

// program is a build of the command.
type program string

func buildProgram(t *testing.T, tags string, env ...string) program {
	t.Helper()
	if testing.Short() {
		t.Skip("builds the command, and runs kernels without a GPU")
	}
	path := filepath.Join(t.TempDir(), "charrnn")
	build := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", path, "../../../cmd/charrnn")
	build.Env = append(os.Environ(), env...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return program(path)
}

// run returns all that the program prints.
func (p program) run(t *testing.T, env []string, args ...string) (string, error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), string(p), args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "CUDA_VISIBLE_DEVICES=")
	})
	command.Env = append(command.Env, env...)
	output, err := command.CombinedOutput()
	return string(output), err
}

const smallModel = "-rnn_size 12 -batch_size 3 -seq_length 5 -dropout 0.2 -learning_rate 0.01 "

// train returns the output of a run, and its checkpoint unless it failed.
func (p program) train(t *testing.T, env []string, flags string) (string, *checkpoints.Checkpoint) {
	t.Helper()
	dir := t.TempDir()
	args := []string{"train", "-checkpoint_dir", dir, "-train_frac", "0.99", "-val_frac", "0.01"}
	if !strings.Contains(flags, "-data ") {
		args = append(args, "-data", smallJob(t, onCPU).Options.Data)
	}
	output, err := p.run(t, env, append(args, strings.Fields(flags)...)...)
	saved, _ := filepath.Glob(filepath.Join(dir, "*.safetensors"))
	if err != nil {
		return output, nil
	}
	c, err := checkpoints.Load(saved[0])
	must(t, err)
	return output, c
}
