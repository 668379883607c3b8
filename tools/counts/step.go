package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// shape is what launches on one row of the table have in common.
type shape struct {
	kernel, ptx     string // ptx is the path of the kernel's module
	grid            [3]int
	threads, shared int
}

type work struct{ launches, read, written, multiplyAdds int64 }

func (w *work) add(more work) {
	w.launches += more.launches
	w.read += more.read
	w.written += more.written
	w.multiplyAdds += more.multiplyAdds
}

type launch struct {
	shape
	work
}

type step struct {
	sms      int
	launches []launch
	notices  []string // such as that a kernel set was refused
}

// output runs a program, and returns all that it printed.
func output(name string, args ...string) (string, error) {
	text, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(name), err, text)
	}
	return strings.TrimSpace(string(text)), nil
}

// prepare builds charrnn and the stand-in driver, and returns the latter's folder.
func prepare(binary string) (driver string, err error) {
	tools, err := output("go", "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", err
	}
	root := filepath.Dir(tools)
	if _, err := output("go", "build", "-C", root, "-o", binary, "./cmd/charrnn"); err != nil {
		return "", err
	}
	driver, err = output("go", "run", "-C", root, "./backends/internal/ptxsim/locate")
	return driver[strings.LastIndex(driver, "\n")+1:], err
}

// randomText has the size of tinyshakespeare, and as many different symbols.
func randomText() []byte {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, 1115394)
	for i := range text {
		text[i] = byte('0' + random.IntN(65))
	}
	return text
}

var notice = regexp.MustCompile(`(?m)^(charrnn|ptxsim): .*`)

// runStep trains for one step on the stand-in. The binary first checks its kernels against the CPU,
// so the stand-in computes until the first line of JSON, and only tallies after that.
func runStep(o options, scratch string) (step, error) {
	binary := filepath.Join(scratch, "charrnn")
	driver, err := prepare(binary)
	if err != nil {
		return step{}, err
	}
	corpus, tally := filepath.Join(scratch, "input.txt"), filepath.Join(scratch, "tally")
	if err := os.WriteFile(corpus, randomText(), 0o600); err != nil {
		return step{}, err
	}
	events, err := os.Create(filepath.Join(scratch, "events"))
	if err != nil {
		return step{}, err
	}
	defer events.Close()

	// The stand-in's times could not choose a variant. A later -variant replaces this one.
	args := []string{
		"train", "-json", "-backend=cuda", "-variant=default", "-data=" + corpus, "-train_frac=1", "-val_frac=0",
		"-max_iters=1", "-checkpoint_dir=" + filepath.Join(scratch, "cv"),
	}
	train := exec.Command(binary, append(args, o.train...)...)
	var messages strings.Builder
	train.Stdout, train.Stderr = events, &messages
	train.Env = append(os.Environ(), "LD_LIBRARY_PATH="+driver, "OCL_ICD_VENDORS="+driver,
		"CUDA_VISIBLE_DEVICES=0", "CHARRNN_CACHE=off",
		"PTXSIM_DEVICES="+o.card, "PTXSIM_TALLY="+tally, "PTXSIM_TALLY_AFTER="+events.Name())
	if err := train.Run(); err != nil {
		return step{}, fmt.Errorf("charrnn train: %w\n%s", err, messages.String())
	}
	s, err := readTally(tally)
	s.notices = notice.FindAllString(messages.String(), -1)
	return s, err
}

// readTally returns the longest graph. The others only prepare the weights.
func readTally(path string) (step, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return step{}, fmt.Errorf("nothing ran on the stand-in driver: %w", err)
	}
	var longest step
	for _, graph := range strings.Split("\n"+string(text), "\ngraph ")[1:] {
		var s step
		sms, lines, _ := strings.Cut(graph, "\n")
		if _, err := fmt.Sscan(sms, &s.sms); err != nil {
			return step{}, fmt.Errorf("the tally has the graph %q: %w", sms, err)
		}
		for line := range strings.Lines(lines) {
			l := launch{work: work{launches: 1}}
			_, err := fmt.Sscanf(line, "launch %s %s %d %d %d %d %d %d %d %d", &l.kernel, &l.ptx,
				&l.grid[0], &l.grid[1], &l.grid[2], &l.threads, &l.shared, &l.read, &l.written, &l.multiplyAdds)
			if err != nil {
				return step{}, fmt.Errorf("the tally has the line %q: %w", line, err)
			}
			l.ptx = path + "." + l.ptx + ".ptx"
			s.launches = append(s.launches, l)
		}
		if len(s.launches) > len(longest.launches) {
			longest = s
		}
	}
	if len(longest.launches) == 0 {
		return step{}, errors.New("charrnn launched no graph")
	}
	return longest, nil
}
