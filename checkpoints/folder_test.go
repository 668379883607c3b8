package checkpoints

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charrnn/charrnn/checkpoints/folder"
)

const extension = ".safetensors"

// saveRun saves steps 1 and on of a run, as ID1.safetensors and so on. A loss of 0 is none.
func saveRun(t *testing.T, dir, id string, started int64, losses ...float64) {
	t.Helper()
	must(t, folder.Prepare(dir))
	for i, loss := range losses {
		c := example(t)
		c.Run = &Run{ID: id, Started: time.Unix(started, 0), Step: i + 1}
		if loss != 0 {
			c.Run.Validations = []Validation{{Step: i + 1, Loss: loss}}
		}
		must(t, Save(filepath.Join(dir, fmt.Sprint(id, i+1, extension)), c))
	}
}

// wantFiles compares all names in dir, hidden ones too, less their extension.
func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, file := range files {
		got = append(got, strings.TrimSuffix(file.Name(), extension))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func wantChoice(t *testing.T, choose func(string) (string, error), dir, stem string) {
	t.Helper()
	if got, err := choose(dir); got != filepath.Join(dir, stem+extension) {
		t.Errorf("chose %q (%v), want %s", got, err, stem)
	}
}

func TestNames(t *testing.T) {
	dir, c := t.TempDir(), example(t)
	save := func(savefile string) {
		_, err := folder.Save(dir, savefile, c)
		must(t, err)
	}
	save("lstm")
	save("lstm")
	wantChoice(t, Latest, dir, "lm_lstm_epoch2.36_1.7834-2")
	c.Run.Validations[1].Loss = math.NaN()
	save("../a:b")
	c.Run.Step++
	save("lstm")
	c.Run = nil
	save(strings.Repeat("x", 149) + strings.Repeat("é", 100))
	wantFiles(t, dir, "lm_.._a_b_epoch2.36", "lm_lstm_epoch2.36", "lm_lstm_epoch2.36_1.7834",
		"lm_lstm_epoch2.36_1.7834-2", "lm_"+strings.Repeat("x", 149)+"__epoch0.00")
}

func TestConcurrentRunsOverwriteNothing(t *testing.T) {
	dir := t.TempDir()
	paths := make([]string, 16)
	var runs sync.WaitGroup
	for i := range paths {
		c := example(t)
		c.Run.GPUID = i
		runs.Go(func() {
			var err error
			if paths[i], err = folder.Save(dir, "lstm", c); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	for i, path := range paths {
		c, err := Load(path)
		must(t, err)
		if c.Run.GPUID != i {
			t.Errorf("run %d overwrote run %d's %s", c.Run.GPUID, i, path)
		}
	}
}

func TestANameBeingTakenIsLeftAlone(t *testing.T) {
	dir, c := t.TempDir(), example(t)
	c.Run = nil
	must(t, os.WriteFile(filepath.Join(dir, ".lm_x_epoch0.00.safetensors.lock"), nil, 0o666))
	_, err := folder.Save(dir, "x", c)
	must(t, err)
	wantFiles(t, dir, ".lm_x_epoch0.00.safetensors.lock", "lm_x_epoch0.00-2")
}

func TestAFailedSaveChangesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "model"+extension)
	must(t, Save(path, example(t)))
	for _, weight := range []float64{math.NaN(), math.Inf(-1)} {
		c := example(t)
		c.Params[0] = float32(weight)
		wantError(t, Save(path, c), path, "NaN or infinity")
		_, err := folder.Save(dir, "lstm", c)
		wantError(t, err, dir, "NaN or infinity")
	}
	wantError(t, Save(path, &Checkpoint{}), "model must be")
	wantError(t, Save(dir, example(t)), "is a folder")
	wantFiles(t, dir, "model")
	c, err := Load(path)
	must(t, err)
	wantEqual(t, c, example(t))
}

func TestPrepare(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b", "c")
	must(t, folder.Prepare(dir))
	wantFiles(t, dir)
	file := filepath.Join(dir, "file")
	must(t, os.WriteFile(file, nil, 0o666))
	wantError(t, folder.Prepare(filepath.Join(file, "cv")), file, "-checkpoint_dir")
}

func TestAFolderStandsForItsNewestRun(t *testing.T) {
	dir := t.TempDir()
	saveRun(t, dir, "new", 200, 0, 3, 2, 2.5, 0)
	saveRun(t, dir, "old", 100, 1, 1, 1, 1, 1, 1) // better, longer, and written later
	others := map[string][]byte{"other" + extension: foreignFile(t), "._new1" + extension: {0}, "notes.txt": nil}
	for name, content := range others {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o666))
	}
	wantChoice(t, Best, dir, "new3")
	wantChoice(t, Latest, dir, "new5")
	saveRun(t, dir, "blind", 300, 0, 0)
	wantChoice(t, Best, dir, "blind2")

	file := filepath.Join(dir, "old1"+extension)
	if got, err := Best(file); got != file {
		t.Errorf("a file stands for %q (%v)", got, err)
	}
}

func TestModelsWithNoRun(t *testing.T) {
	dir, c := t.TempDir(), example(t)
	c.Run = nil
	must(t, Save(filepath.Join(dir, "a"+extension), c))
	wantChoice(t, Best, dir, "a")
	must(t, Save(filepath.Join(dir, "b"+extension), c))
	_, err := Best(dir)
	wantError(t, err, "2 exports and no run")
	saveRun(t, dir, "run", 100, 0)
	wantChoice(t, Best, dir, "run1")
}

func TestARunOutranksAnExport(t *testing.T) {
	dir, export := t.TempDir(), example(t)
	export.Run = &Run{Started: time.Unix(200, 0), Step: 9, Validations: []Validation{{Step: 9, Loss: 0.1}}}
	must(t, Save(filepath.Join(dir, "newer"+extension), export))
	must(t, Save(filepath.Join(dir, "bare"+extension), export.Bare()))

	torch := filepath.Join(dir, "old.t7")
	must(t, os.WriteFile(torch, torchFile(t, "cuda_lstm.t7"), 0o666))
	if got, err := Best(dir); got != torch {
		t.Errorf("chose %q (%v), want %s", got, err, torch)
	}

	saveRun(t, dir, "run", 100, 1, 2)
	wantChoice(t, Best, dir, "run1")
	wantChoice(t, Latest, dir, "run2")
}

func TestDamageInAFolderIsReported(t *testing.T) {
	for name, damage := range map[string]func(string) string{
		"emptied":    func(string) string { return "" },
		"cut":        func(file string) string { return file[:len(file)-1] },
		"zeroed":     func(file string) string { return strings.Repeat("\x00", len(file)) },
		"made older": func(file string) string { return strings.Replace(file, "1970", "1960", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			saveRun(t, dir, "old", 100, 2, 1)
			saveRun(t, dir, "new", 200, 3)
			path := filepath.Join(dir, "new1"+extension)
			file, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, []byte(damage(string(file))), 0o666))

			_, err = Best(dir)
			wantError(t, err, path, "move that file away")
			entries, err := folder.Entries(dir)
			wantError(t, err, path)
			if len(entries) != 2 {
				t.Errorf("listed %+v", entries)
			}
		})
	}
}

func TestAMissingPathIsExplained(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := Best("cv")
	wantError(t, err, "checkpoint cv: file does not exist", "charrnn train")
	saveRun(t, "cv", "run", 100, 1)
	if _, err := Load("run1.safetensors"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	_, err = Best(".")
	wantError(t, err, "holds no checkpoint")
	_, err = Load("cv")
	wantError(t, err, "is a folder")
}
