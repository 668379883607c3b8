package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/train/options"
)

func isHelp(name string) bool { return name == "h" || name == "help" }

func printOverview(out *term.Output, commands []command) {
	out.Printf("charrnn trains character-level recurrent networks, and generates text with them.\n\nCommands:\n")
	for _, cmd := range commands {
		out.Printf("  %-10s%s\n", cmd.name, cmd.summary)
	}
	out.Printf("\nExamples:\n  charrnn train -data input.txt\n  charrnn sample\n\n")
	out.Printf("charrnn COMMAND -h shows a command's flags.\n")
}

func (f *flags) printHelp(all bool) {
	out, cmd := f.console.Stdout, f.command
	out.Printf("Usage: %s\n%s.\n\n", strings.TrimSpace("charrnn "+cmd.name+" [flags] "+cmd.operands), cmd.summary)
	if cmd.brief != "" && !all {
		out.Printf("%s\n\ncharrnn %s -h all shows every flag, in groups.\n", cmd.brief, cmd.name)
		return
	}
	out.Printf("Examples:\n  %s\n", strings.Join(cmd.examples, "\n  "))
	topics, names := f.byTopic()
	for _, topic := range topics {
		out.Printf("\n%s:\n", topic)
		for _, name := range names[topic] {
			printFlag(out, f.Lookup(name))
		}
	}
}

// byTopic groups the flags. The command's own come first, and the options follow in the order of their table.
func (f *flags) byTopic() (topics []string, names map[string][]string) {
	const own, device = "Flags", "The device"
	names = map[string][]string{}
	add := func(topic, name string) {
		if names[topic] == nil {
			topics = append(topics, topic)
		}
		names[topic] = append(names[topic], name)
	}
	f.VisitAll(func(defined *flag.Flag) {
		if !slices.Contains(f.options, defined.Name) && !slices.Contains(deviceFlags, defined.Name) {
			add(own, defined.Name)
		}
	})
	for _, field := range options.Fields {
		if slices.Contains(f.options, field.Name) {
			add(field.Topic, field.Name)
		}
	}
	for _, name := range deviceFlags {
		if f.Lookup(name) != nil {
			add(device, name)
		}
	}
	return topics, names
}

func printFlag(out *term.Output, defined *flag.Flag) {
	const indent = 24
	placeholder, usage := flag.UnquoteUsage(defined)
	value := defined.DefValue
	if isSwitch(defined) && value == "true" {
		placeholder, value = "0|1", "1"
	}
	if !slices.Contains([]string{"", "0", "0s", "false"}, value) {
		usage += " (default " + value + ")"
	}
	name := fmt.Sprintf("  -%s %s", defined.Name, placeholder)
	if len(name) >= indent {
		out.Printf("%s\n", strings.TrimRight(name, " "))
		name = ""
	}
	for _, line := range out.Wrap(usage, indent) {
		out.Printf("%-*s%s\n", indent, name, line)
		name = ""
	}
}
