package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const rerunVariable = "CHARRNN_TEST_RERUN"

// Rerun runs the calling test again in a new process with more variables, since a driver reads its
// settings once. It returns true there. Here it returns false once the test has passed there.
// That process has an empty cache, unless env names another.
func Rerun(t *testing.T, env ...string) bool {
	t.Helper()
	stderr, inside := rerun(t, env...)
	wantNoOutput(t, stderr)
	return inside
}

func wantNoOutput(t *testing.T, stderr string) {
	t.Helper()
	if stderr != "" {
		t.Errorf("unexpected output:\n%s", stderr)
	}
}

func rerun(t *testing.T, env ...string) (stderr string, inside bool) {
	t.Helper()
	if os.Getenv(rerunVariable) == t.Name() {
		return "", true
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", only)
	if deadline, ok := t.Deadline(); ok {
		command.Args = append(command.Args, "-test.timeout", (time.Until(deadline) * 9 / 10).String())
	}
	command.Env = slices.Concat(os.Environ(), []string{EmptyCache(t), rerunVariable + "=" + t.Name()}, env)
	var errors bytes.Buffer
	command.Stderr = &errors
	stdout, err := command.Output()
	if err != nil || !bytes.Contains(stdout, []byte("--- PASS: "+t.Name()+" ")) {
		t.Fatalf("did not pass in its own process (%v):\n%s%s", err, stdout, &errors)
	}
	t.Logf("%s", stdout)
	return errors.String(), false
}
