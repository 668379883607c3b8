// Charrnn trains character-level recurrent networks on any text, and generates and scores text
// with them. Run it with -h for its commands.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/ranks"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data/scratch"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train"
)

// console is the standard streams, and the MPI ranks that they speak for, if any.
type console struct {
	*term.Console
	group *ranks.Group
}

func newConsole(stdin io.Reader, stdout, stderr io.Writer) *console {
	return &console{Console: term.New(stdin, stdout, stderr)}
}

// command is one of the program's commands.
type command struct {
	name     string
	operands string // The usage line shows these.
	summary  string
	examples []string
	// brief, if it is set, is a help that fits a screen. All flags are then shown only on request.
	brief string
	// run declares its flags on f, parses them, and does the work.
	run func(c *console, f *flags) error
}

var commands = []command{
	trainCommand, sampleCommand, evalCommand, classifyCommand, benchCommand, devicesCommand, selftestCommand,
	inspectCommand, exportCommand, reportCommand, versionCommand,
}

// These are the exit codes. A signal's is exitSignal plus its number, as shells have it.
const (
	exitFailure = 1
	exitUsage   = 2
	exitSignal  = 128
)

// parseCheckpoints parses the flags of a command whose operands are checkpoints. With none, it returns
// the folder that train saves to by default.
func parseCheckpoints(f *flags, maxOperands int) ([]string, error) {
	operands, err := f.parse(0, maxOperands)
	if err == nil && len(operands) == 0 {
		operands = []string{train.Defaults().CheckpointDir}
	}
	return operands, err
}

// usageError is a command line that makes no sense.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// exitCode ends the program when all has been said.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	if backends.IsolateDrivers(os.Stdin, os.Stdout) {
		return
	}
	// A closed pipe must be an error that a write returns, or it would kill a run before it saves.
	signal.Ignore(syscall.SIGPIPE)
	scratch.Guard = removeOnSignal
	os.Exit(runAsRank(ranks.Launched(), newConsole(os.Stdin, os.Stdout, os.Stderr), os.Args[1:]))
}

func run(commands []command, c *console, args []string) int {
	return conclude(c, dispatch(commands, c, args))
}

// conclude says what went wrong, if anything did, and returns the exit code.
func conclude(c *console, err error) int {
	if err == nil || errors.Is(err, errHelpShown) {
		err = c.Stdout.Err
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err == nil || term.IsClosedPipe(err) {
		return 0
	}
	c.Notice(err.Error())
	_, badUsage := errors.AsType[usageError](err)
	_, badField := errors.AsType[*model.FieldError](err)
	if badUsage || badField {
		return exitUsage
	}
	return exitFailure
}

func dispatch(commands []command, c *console, args []string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = reportPanic(cause)
		}
	}()
	if len(args) == 0 {
		printOverview(c.Stderr, commands)
		return exitCode(exitUsage)
	}
	name, args := args[0], args[1:]
	bare := strings.TrimLeft(name, "-")
	switch {
	case isHelp(bare) && (len(args) == 0 || isHelp(strings.TrimLeft(args[0], "-"))):
		printOverview(c.Stdout, commands)
		return nil
	case isHelp(bare):
		name, args = args[0], append([]string{"-h"}, args[1:]...)
	case bare == "version":
		name = bare
	case bare != name:
		return usagef("the command comes before its flags, as in: charrnn train %s ...", name)
	}
	var names []string
	for _, cmd := range commands {
		if cmd.name == name {
			return cmd.run(c, newFlags(cmd, c, args))
		}
		names = append(names, cmd.name)
	}
	if match, ok := nearest(name, names); ok {
		return usagef("there is no command %q; did you mean %s?", name, match)
	}
	return usagef("there is no command %q; the commands are %s", name, strings.Join(names, ", "))
}

// reportPanic keeps the stack in a file, out of the user's way.
func reportPanic(cause any) error {
	oneLine := strings.Join(strings.Fields(fmt.Sprint(cause)), " ")
	message := fmt.Sprintf("internal error: %s; please report it with the command line", oneLine)
	file, err := os.CreateTemp("", "charrnn-crash-*.txt")
	if err == nil {
		_, err = fmt.Fprintf(file, "%v\n\n%s", cause, debug.Stack())
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("%s (its stack could not be saved: %w)", message, err)
	}
	return fmt.Errorf("%s and the stack in %s", message, file.Name())
}
