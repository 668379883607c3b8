package main

import (
	"cmp"
	"errors"
	"flag"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// flags is one command's flags and arguments. The flag package holds the values. The parsing is
// ours, since flags may follow operands, and char-rnn's switches take a 0 or 1 after a space.
type flags struct {
	*flag.FlagSet
	command command
	console *console
	args    []string
	json    bool
	set     []string     // It has the names, as often as each was given.
	options []string     // It names the flags that are a run's options.
	finish  func() error // If it is set, parse calls it last.
}

var errHelpShown = errors.New("help was shown")

func newFlags(cmd command, c *console, args []string) *flags {
	f := &flags{FlagSet: flag.NewFlagSet(cmd.name, flag.ContinueOnError), command: cmd, console: c, args: args}
	f.BoolVar(&f.json, "json", false, "print JSON")
	return f
}

// parse sets the flags that were given, and returns the operands, of which there must be from
// minOperands to maxOperands.
func (f *flags) parse(minOperands, maxOperands int) ([]string, error) {
	var operands []string
	for args := f.args; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			operands, args = append(operands, args...), nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		default:
			var err error
			args, err = f.parseFlag(strings.TrimPrefix(arg[1:], "-"), args)
			if err != nil {
				return nil, err
			}
		}
	}
	if len(operands) < minOperands {
		needed := strings.TrimSuffix(strings.Fields(f.command.operands)[0], "...")
		return nil, usagef("%s needs %s, as in: %s", f.command.name, needed, f.command.examples[0])
	}
	if len(operands) > maxOperands {
		return nil, usagef("%s did not expect %q; it is used as in: %s",
			f.command.name, operands[maxOperands], f.command.examples[0])
	}
	if f.finish != nil {
		return operands, f.finish()
	}
	return operands, nil
}

// parseFlag sets one flag, which may take its value from the arguments that follow, and returns the rest.
func (f *flags) parseFlag(arg string, rest []string) ([]string, error) {
	name, value, hasValue := strings.Cut(arg, "=")
	if isHelp(name) {
		f.printHelp(value == "all" || len(rest) > 0 && rest[0] == "all")
		return nil, errHelpShown
	}
	defined := f.Lookup(name)
	if defined == nil {
		return nil, f.unknown(name)
	}
	switch {
	case hasValue:
	case isSwitch(defined) && (len(rest) == 0 || !slices.Contains([]string{"0", "1", "false", "true"}, rest[0])):
		value = "1"
	case len(rest) == 0:
		return nil, usagef("-%s needs a value: %s", name, expects(defined))
	default:
		value, rest = rest[0], rest[1:]
	}
	if err := f.Set(name, value); err != nil {
		return nil, usagef("-%s takes %s, not %q", name, expects(defined), value)
	}
	return rest, nil
}

// Set gives a flag a value, as the command line does.
func (f *flags) Set(name, value string) error {
	f.set = append(f.set, name)
	return f.FlagSet.Set(name, value)
}

// count is how often the named flags were given.
func (f *flags) count(names ...string) (n int) {
	for _, s := range f.set {
		if slices.Contains(names, s) {
			n++
		}
	}
	return n
}

// given reports whether any of the named flags was on the command line.
func (f *flags) given(names ...string) bool { return f.count(names...) > 0 }

func (f *flags) unknown(name string) error {
	var names []string
	f.VisitAll(func(defined *flag.Flag) { names = append(names, defined.Name) })
	if match, ok := nearest(name, names); ok {
		return usagef("%s has no flag -%s; did you mean -%s?", f.command.name, name, match)
	}
	return usagef("%[1]s has no flag -%[2]s; charrnn %[1]s -h all lists its flags", f.command.name, name)
}

// print shows a result: as JSON with -json, and otherwise as a line.
func (f *flags) print(result any, format string, args ...any) {
	if f.json {
		f.console.Stdout.JSON(result)
	} else {
		f.console.Stdout.Printf(format+"\n", args...)
	}
}

func isSwitch(defined *flag.Flag) bool {
	_, ok := defined.Value.(flag.Getter).Get().(bool)
	return ok
}

func expects(defined *flag.Flag) string {
	switch defined.Value.(flag.Getter).Get().(type) {
	case bool:
		return "0 or 1"
	case int, int64:
		return "a whole number"
	case float64:
		return "a number"
	case time.Duration:
		return "a time with its unit, such as 60s or 2h"
	}
	_, usage := flag.UnquoteUsage(defined)
	return usage
}

// nearest returns the candidate that a mistyped or shortened word most likely stands for.
func nearest(word string, candidates []string) (string, bool) {
	word = strings.ToLower(word)
	distance := func(candidate string) int {
		edits := levenshtein.ComputeDistance(word, candidate)
		if len(word) >= 3 && (strings.Contains(candidate, word) || strings.HasPrefix(word, candidate)) {
			return min(edits, 2)
		}
		return edits
	}
	best := slices.MinFunc(candidates, func(a, b string) int { return cmp.Or(distance(a)-distance(b), len(a)-len(b)) })
	return best, distance(best) <= max(2, len(word)/3) && distance(best) < len(word)
}
