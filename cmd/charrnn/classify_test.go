package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func decodeRows[T any](t *testing.T, lines string) (rows []T) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var row T
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

// trainedOnPosts holds the last 100 posts out, in new.csv. It trains briefly, so that some stay in doubt.
func trainedOnPosts(t *testing.T) (f textFolder, counts map[string]float64) {
	t.Helper()
	posts, err := os.ReadFile("testdata/cases/posts.csv")
	f = newTextFolder(t, "")
	f.check(err)
	lines := strings.SplitAfter(strings.TrimSpace(string(posts)), "\n")
	cut := len(lines) - 100
	f.write("old.csv", strings.Join(lines[:cut], "")+strings.Repeat(lines[1], 60)) // So the prior is not uniform.
	f.write("new.csv", lines[0]+strings.Join(lines[cut:], ""))
	start := f.run(0, "", "train old.csv -column title -label label -backend cpu -rnn_size 16 -num_layers 1 "+
		"-optim adamw -learning_rate 0.02 -max_iters 40 -json")
	return f, decodeRows[struct{ Labels map[string]float64 }](t, start)[0].Labels
}

func TestClassifyIsBayesRule(t *testing.T) {
	type row struct {
		Text, Label string
		Truth       string  `json:"true_label"`
		LogProb     float64 `json:"log_prob"`
		Prob        float64
		Probs       map[string]float64
		Accuracy    float64
		Items       int
		Confusion   map[string]map[string]int
	}
	f, counts := trainedOnPosts(t)
	scores := map[string][]row{}
	for label := range counts {
		scores[label] = decodeRows[row](t, f.run(0, "", "eval cv new.csv -column title -by line -json -label "+label))
	}
	own := decodeRows[row](t, f.run(0, "", "eval cv new.csv -column title -by line -json -label label"))
	for _, prior := range []string{"counts", "uniform"} {
		rows := decodeRows[row](t, f.run(0, "", "classify cv new.csv -column title -label label -json -prior "+prior))
		last, right, confusion := rows[len(rows)-1], 0, map[string]map[string]int{}
		for i, got := range rows[:len(rows)-1] {
			joint, total := map[string]float64{}, 0.0
			for label, count := range counts {
				weight := map[string]float64{"counts": count, "uniform": 1}[prior]
				joint[label] = weight * math.Exp(scores[label][i].LogProb)
				total += joint[label]
			}
			for label := range counts {
				want := joint[label] / total
				if !(math.Abs(got.Probs[label]-want) < 1e-6 && got.Prob >= got.Probs[label]) {
					t.Errorf("%s, with the prior %s: got %+v, want %v for %s", got.Text, prior, got, want, label)
				}
			}
			if got.Text != own[i].Text || got.Prob != got.Probs[got.Label] ||
				own[i].LogProb != scores[got.Truth][i].LogProb {
				t.Errorf("got %+v, where eval gives %+v", got, own[i])
			}
			if confusion[got.Truth] == nil {
				confusion[got.Truth] = map[string]int{}
			}
			confusion[got.Truth][got.Label]++
			if got.Label == got.Truth {
				right++
			}
		}
		if last.Items != 100 || right < 55 || last.Accuracy != float64(right)/100 ||
			fmt.Sprint(last.Confusion) != fmt.Sprint(confusion) {
			t.Errorf("got %+v, want %d right and %v", last, right, confusion)
		}
	}
}

func TestClassifyAnswersEachLineOfAPipe(t *testing.T) {
	f, _ := trainedOnPosts(t)
	for flags, form := range map[string]string{"": "%s\n", "-jq .a": `{"a": "%s"}` + "\n"} {
		command := exec.CommandContext(t.Context(), "charrnn", strings.Fields("classify cv "+flags)...)
		command.Dir = f.dir
		stdin, err := command.StdinPipe()
		f.check(err)
		stdout, err := command.StdoutPipe()
		f.check(err)
		f.check(command.Start())
		answers := bufio.NewReader(stdout)
		for _, title := range []string{"DALIDA PENVORMEL", "riritan dadatan"} {
			_, err := fmt.Fprintf(stdin, form, title)
			f.check(err)
			answer, err := answers.ReadString('\n') // It would wait for ever if the command did.
			if err != nil || !strings.HasSuffix(answer, "\t"+title+"\n") {
				t.Fatalf("got %q, %v", answer, err)
			}
		}
		f.check(stdin.Close())
		f.check(command.Wait())
	}
}
