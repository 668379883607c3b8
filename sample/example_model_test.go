package sample_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
)

func ExampleModel_ScoreText() {
	checkpoint, err := checkpoints.Load("testdata/fox.safetensors")
	if err != nil {
		log.Panic(err)
	}
	model := sample.NewModel(checkpoint, backends.Target{})
	defer model.Close()

	score, err := model.ScoreText(context.Background(), strings.NewReader("the quick brown fox"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%.1f nats a symbol, over %d symbols\n", score.Loss, score.Symbols)
	// Output: 0.2 nats a symbol, over 18 symbols
}

func ExampleModel_ScoreLines() {
	checkpoint, err := checkpoints.Load("testdata/fox.safetensors")
	if err != nil {
		log.Panic(err)
	}
	model := sample.NewModel(checkpoint, backends.Target{})
	defer model.Close()

	text := strings.NewReader("the quick brown fox jumps over the lazy dog\nthe dog is lazy\n")
	_, err = model.ScoreLines(context.Background(), text, func(lines []sample.Line) error {
		for _, line := range lines {
			if line.Loss > 1 {
				fmt.Println("odd:", line.Text)
			}
		}
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: odd: the dog is lazy
}

func ExampleModel_Classify() {
	checkpoint, err := checkpoints.Load("testdata/labelled/posts.safetensors")
	if err != nil {
		log.Panic(err)
	}
	model := sample.NewModel(checkpoint, backends.Target{})
	defer model.Close()

	titles := []string{"DALIDA PENVORMEL", "riritan dadatan"}
	classes, _, err := model.Classify(context.Background(), titles, sample.ByCounts)
	if err != nil {
		log.Panic(err)
	}
	for i, class := range classes {
		fmt.Printf("%s: %s (%.1f)\n", titles[i], class.Label, class.Prob)
	}
	// Output:
	// DALIDA PENVORMEL: news (1.0)
	// riritan dadatan: dogs (1.0)
}
