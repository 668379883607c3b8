package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/train"
)

var foxes = strings.Repeat("the quick brown fox jumps over the lazy dog\n", 500)

// A resumed run keeps its recorded options, except those that differ from the defaults in the new Job.
func ExampleJob_Resume() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "cv")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	first := train.Job{Options: train.Defaults(), Text: foxes, Target: backends.Target{Backend: "cpu"}}
	first.Options.CheckpointDir, first.Options.RNNSize, first.Options.MaxIters = dir, 16, 5
	if _, err := first.Run(ctx); err != nil {
		log.Panic(err)
	}

	rest := train.Job{Options: train.Defaults(), Text: foxes} // A corpus in a file is found again by itself.
	rest.Options.MaxIters = 8
	result, err := rest.Resume(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Step, "steps, with", result.Options.RNNSize, "units in a layer")
	// Output: 8 steps, with 16 units in a layer
}

// A run prints nothing, and reports what happens as events.
func ExampleEvent() {
	dir, err := os.MkdirTemp("", "cv")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	job := train.Job{Options: train.Defaults(), Text: foxes, Target: backends.Target{Backend: "cpu"}}
	job.Options.CheckpointDir, job.Options.RNNSize, job.Options.MaxIters = dir, 16, 4
	job.Report = func(e train.Event) {
		switch e.Kind {
		case train.Started:
			fmt.Println("training on", e.Plan.Symbols, "symbols")
		case train.Stepped:
			fmt.Printf("step %d of %d: loss %.0f\n", e.Step, e.LastStep, e.Loss)
		case train.Saved:
			fmt.Println("saved step", e.Step) // The file is e.Path.
		}
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Panic(err)
	}
	// Output:
	// training on 22000 symbols
	// step 1 of 4: loss 3
	// step 2 of 4: loss 3
	// step 3 of 4: loss 3
	// step 4 of 4: loss 3
	// saved step 4
}
