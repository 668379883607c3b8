package train

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints/folder"
)

// storedDir holds runs that an earlier release stopped after six steps, each with its corpus and with
// the losses that the same release got on resuming it. These files must never change.
const storedDir = "testdata/stored"

type storedRun struct {
	Checkpoint  string    `json:"checkpoint"`
	Corpus      string    `json:"corpus"`
	TrainLosses []float64 `json:"train_losses"`
	ValLoss     float64   `json:"val_loss"` // It follows the last of those steps.
}

func TestStoredRunsResumeToTheirLosses(t *testing.T) {
	const tolerance = 1e-4 // Other kernel sets round differently.
	text, err := os.ReadFile(filepath.Join(storedDir, "next_losses.json"))
	must(t, err)
	var runs []storedRun
	must(t, json.Unmarshal(text, &runs))
	for _, run := range runs {
		t.Run(run.Checkpoint, func(t *testing.T) {
			path := filepath.Join(storedDir, run.Checkpoint)
			c := load(t, path)
			first := c.Run.Step
			// The second leg starts from a file of today's format, which must still hold the run's own rules.
			for _, steps := range []int{len(run.TrainLosses) / 2, len(run.TrainLosses)} {
				o := Defaults()
				o.Data, o.CheckpointDir, o.MaxIters = filepath.Join(storedDir, run.Corpus), t.TempDir(), first+steps
				result, err := Job{Options: o, Target: backends.Target{Backend: "cpu"}}.Resume(t.Context(), path)
				must(t, err)
				path, c = result.Latest, load(t, result.Latest)
			}
			for i, want := range run.TrainLosses {
				got := float64(c.Run.TrainLosses[first+i])
				if !(math.Abs(got-want) <= tolerance) {
					t.Fatalf("the loss of step %d is %v, and was %v", first+i+1, got, want)
				}
			}
			got, _ := c.ValLoss()
			if !(math.Abs(got-run.ValLoss) <= tolerance) {
				t.Errorf("the validation loss is %v, and was %v", got, run.ValLoss)
			}
		})
	}
}

// The files of mixed/ are in UTF-8 and in Windows-1252, which an earlier release told apart by guessing.
func TestAStoredRunOnMixedEncodingsIsNotResumedOnOtherText(t *testing.T) {
	dir, stored := t.TempDir(), filepath.Join(storedDir, "mixed.safetensors")
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(storedDir, "mixed"))))
	job := Job{Options: Defaults(), Target: backends.Target{Backend: "cpu"}}
	job.Options.Data, job.Options.CheckpointDir, job.Options.MaxIters = dir, t.TempDir(), 8
	_, err := job.Resume(t.Context(), stored)
	wantError(t, err, "can no longer be read as it was", "convert", "-init_from")

	job.Options.InitFrom = stored
	_, err = job.Run(t.Context())
	wantError(t, err, "b.txt", "-encoding")

	western, err := os.ReadFile(filepath.Join(dir, "b.txt"))
	must(t, err)
	converted, err := charmap.Windows1252.NewDecoder().Bytes(western)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "b.txt"), converted, 0o600))
	if got, want := finish(t, job).Model, load(t, stored).Model; got != want {
		t.Errorf("on the converted files, the model %+v becomes %+v", want, got)
	}
}

func TestAStoredTableResumesWithTheFlagsThatReadItAsBefore(t *testing.T) {
	job := Job{Options: Defaults(), Target: backends.Target{Backend: "cpu"}}
	job.Options.Data, job.Options.CheckpointDir = filepath.Join(storedDir, "headless.csv"), t.TempDir()
	job.Options.MaxIters = 7
	stored := filepath.Join(storedDir, "headless.safetensors")
	_, err := job.Resume(t.Context(), stored)
	wantError(t, err, "-header", "-init_from")

	job.Options.Header = "0"
	result, err := job.Resume(t.Context(), stored)
	must(t, err)
	if result.Step != 7 || result.Options.Header != "0" {
		t.Errorf("the run ended as %+v", result)
	}
}

func TestAStoredRunThatReadATableAsTextResumes(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(storedDir, "repeats.txt"))
	must(t, err)
	for _, name := range []string{"list.csv", "list.json"} {
		job := Job{Options: Defaults(), Target: backends.Target{Backend: "cpu"}}
		job.Options.Data, job.Options.CheckpointDir = filepath.Join(t.TempDir(), name), t.TempDir()
		must(t, os.WriteFile(job.Options.Data, text, 0o600))
		job.Options.MaxIters = 7
		result, err := job.Resume(t.Context(), filepath.Join(storedDir, "lines.safetensors"))
		if err != nil || result.Options.Format != "text" {
			t.Errorf("%s is read as %q (%v)", name, result.Options.Format, err)
		}
	}
}

// withRecordedEncoding rewrites a run's option, as if the run had guessed its encoding or overruled that name.
func withRecordedEncoding(t *testing.T, path, encoding string) string {
	t.Helper()
	c := load(t, path)
	o, err := Recorded(c)
	must(t, err)
	o.Encoding = encoding
	c.Run.Options, err = json.Marshal(o)
	must(t, err)
	path, err = folder.Save(t.TempDir(), "old", c)
	must(t, err)
	return path
}

func TestARunResumesInTheEncodingThatItsCorpusHad(t *testing.T) {
	job := smallJob(t)
	job.Options.Data = filepath.Join(storedDir, "mixed", "a.txt")
	stored := withRecordedEncoding(t, finishAt(t, job), "windows-1252")
	job.Options.MaxIters++
	_, err := job.Resume(t.Context(), stored)
	must(t, err)
}

func TestRareSymbolsDoNotHideThatAValidationTextIsReadOtherwise(t *testing.T) {
	job := smallJob(t)
	o, defaults := &job.Options, Defaults()
	o.Data, o.ValData = filepath.Join(storedDir, "mixed", "a.txt"), filepath.Join(storedDir, "mixed", "b.txt")
	o.TrainFrac, o.ValFrac, o.MinCount, o.Encoding = defaults.TrainFrac, defaults.ValFrac, 2, "utf-8"
	stored := withRecordedEncoding(t, finishAt(t, job), "auto")
	o.Encoding = "auto"
	_, err := job.Resume(t.Context(), stored)
	wantError(t, err, "b.txt", "can no longer be read as it was")
}
