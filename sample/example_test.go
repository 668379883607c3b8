package sample_test

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
)

// testdata/fox.safetensors is an export of this run:
//
//	yes 'the quick brown fox jumps over the lazy dog' | head -500 |
//	charrnn train -data - -rnn_size 16 -num_layers 1 -batch_size 8 -learning_rate 0.02 -max_iters 200

//go:embed testdata/fox.safetensors
var embedded []byte

func ExampleModel() {
	checkpoint, err := checkpoints.Decode(embedded)
	if err != nil {
		log.Panic(err)
	}
	model := sample.NewModel(checkpoint, backends.Target{})
	defer model.Close()

	options := sample.Defaults()
	options.Prime, options.Length, options.Temperature = "the quick", 10, 0.5
	if err := model.Generate(context.Background(), os.Stdout, options); err != nil {
		log.Panic(err)
	}
	// Output: the quick brown fox
}

func ExampleGenerate() {
	model, err := checkpoints.Load("testdata/fox.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	options := sample.Options{Prime: "the quick", Length: 100, Temperature: 0.5, Stop: "dog"}
	if err := sample.Generate(context.Background(), os.Stdout, model, backends.Target{}, options); err != nil {
		log.Fatal(err)
	}
	// Output: the quick brown fox jumps over the lazy dog
}

func ExampleScoreText() {
	model, err := checkpoints.LoadFS(os.DirFS("testdata"), "fox.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range []string{"the quick brown fox", "the brown quick fox"} {
		score, err := sample.ScoreText(context.Background(), strings.NewReader(text), model, backends.Target{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %.1f nats a symbol\n", text, score.Loss)
	}
	// Output:
	// the quick brown fox: 0.2 nats a symbol
	// the brown quick fox: 1.9 nats a symbol
}
