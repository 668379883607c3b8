package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train"
)

// defaultBudget is for a command that has none of the recipeFlags.
const defaultBudget = "2m"

// recipeFlags choose the model, the optimizer, the batch or the length. A command with any of them, and no -budget,
// takes char-rnn's defaults for the rest.
var recipeFlags = strings.Fields(`model rnn_size num_layers dropout init
	optim learning_rate learning_rate_decay learning_rate_decay_after decay_rate embedding_rate weight_decay
	grad_clip grad_norm schedule warmup replanned
	batch_size seq_length shuffle max_epochs max_iters`)

// resolveBudget gives a bare command its budget, and tells the job which options the user has chosen.
func resolveBudget(f *flags, job *train.Job, notify func(string)) error {
	if !f.given("budget", "resume") && !f.given(recipeFlags...) {
		notify("training with -budget " + defaultBudget + ", since no flag sets the model, optimizer, batch or length")
		_ = f.Set("budget", defaultBudget) // It is a valid time.
	}
	if f.given("budget") && job.Budget.Time <= 0 {
		return usagef("-budget must be more than 0, as in 60s or 2h")
	}
	for _, name := range slices.Sorted(maps.Keys(flagValues(train.Defaults()))) {
		if f.given(name) {
			job.Given = append(job.Given, name)
		}
	}
	if f.given("budget") {
		job.Budget.Given = job.Given
	}
	return nil
}

// repeatCommand is the command that trains with these options on this device.
func repeatCommand(o train.Options, device backends.Device) string {
	words := []string{"charrnn train"}
	options, defaults := flagValues(o), flagValues(train.Defaults())
	namesItems := o.Items != "" || o.Separator != "" || o.Column != "" // then -lines would mean -items line
	usualSplit := options["train_frac"] == defaults["train_frac"] && options["val_frac"] == defaults["val_frac"]
	for _, name := range slices.Sorted(maps.Keys(options)) {
		// Without its own flag, dropout or lines comes from -init_from, and one share from the other.
		needed := (name == "dropout" || name == "lines") && o.InitFrom != "" || strings.HasSuffix(name, "_frac") && !usualSplit
		needed = needed || name == "max_epochs" // which keeps the default budget away
		switch value := options[name]; {
		case name == "data" && strings.Contains(o.Data, data.SourceSeparator):
			for path := range strings.SplitSeq(o.Data, data.SourceSeparator) {
				words = append(words, shellWord(path))
			}
		case name == "lines" && namesItems:
		case name == "lines" && o.Lines:
			words = append(words, "-lines")
		case name == "unique" && o.Unique:
			words = append(words, "-unique")
		case value != defaults[name] || needed:
			words = append(words, "-"+name, value)
		}
	}
	words = append(words, "-backend", shellWord(device.Backend))
	if device.GPUID >= 0 {
		words = append(words, "-gpuid", strconv.Itoa(device.GPUID))
	}
	return strings.Join(words, " ")
}

// flagValues maps each option's flag to its value, as a shell would need it.
func flagValues(o train.Options) map[string]string {
	text, _ := json.Marshal(o) // valid options hold no NaN
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	var fields map[string]any
	_ = decoder.Decode(&fields)
	values := map[string]string{}
	for name, field := range fields {
		values[name] = shellWord(fmt.Sprint(field))
	}
	return values
}
