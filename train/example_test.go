package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
)

// This trains a small model, loads its best checkpoint, and lets it finish a sentence.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "cv")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	options := train.Defaults()
	options.CheckpointDir = dir
	options.RNNSize, options.NumLayers, options.BatchSize = 32, 1, 8
	options.LearningRate, options.MaxIters = 0.01, 150
	text := strings.Repeat("the quick brown fox jumps over the lazy dog\n", 500)
	cpu := backends.Target{Backend: "cpu"}                                       // the zero Target trains on the fastest device
	result, err := train.Job{Options: options, Target: cpu, Text: text}.Run(ctx) // or name a file in options.Data
	if err != nil {
		log.Panic(err)
	}

	model, err := checkpoints.Load(result.Best)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("after %d steps: ", result.Step)
	if err := sample.Generate(ctx, os.Stdout, model, cpu, sample.Options{Prime: "the quick", Length: 16}); err != nil {
		log.Panic(err)
	}
	// Output: after 150 steps: the quick brown fox jumps
}
