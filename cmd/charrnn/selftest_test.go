package main

import (
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/selftest"
)

func TestSelftestVerdicts(t *testing.T) {
	wrong, limit := errors.New("got 1,\nwant 2"), backends.ErrKernelLimit
	for _, c := range []struct {
		large, small error
		json, fails  bool
		line         string
	}{
		{nil, nil, false, false, "ok    opencl 0 (card)  small  lstm/a\n"},
		{wrong, nil, false, true, "fail  opencl 0 (card)  large  lstm/a: got 1, want 2\n"},
		{limit, nil, false, false, "skip  opencl 0 (card)  large  lstm/a: "},
		{limit, limit, false, true, "fail  opencl 0 (card)  small  lstm/a: "},
		{nil, wrong, true, true, `{"backend":"opencl","gpuid":0,"device":"card","kernels":"small",` +
			`"check":"lstm/a","result":"fail","error":"got 1,\nwant 2"}`},
	} {
		var stdout, stderr strings.Builder
		f := &flags{console: newConsole(nil, &stdout, &stderr), json: c.json}
		tester := tester{flags: f, counts: map[string]int{}}
		tester.suite = func(target backends.Target) iter.Seq[selftest.Result] {
			errs := map[string]error{"large": c.large, "small": c.small}
			return slices.Values([]selftest.Result{{Name: "lstm/a", Err: errs[target.Kernels]}})
		}
		card := backends.Device{Backend: "opencl", Name: "card", Kernels: []string{"large", "small"}}
		tester.test(card, 0)
		if err := tester.verdict(); (err != nil) != c.fails || !strings.Contains(stdout.String(), c.line) {
			t.Errorf("got %v after %q, want the line %q", err, stdout.String(), c.line)
		}
	}
}
