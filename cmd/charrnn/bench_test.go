//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestBenchTimesAProcessorBehindOpenCLOnlyOnRequest(t *testing.T) {
	w := newOpenCLWorkshop(t)
	processor := regexp.MustCompile(`"backend":"opencl","gpuid":(\d+),.*"type":"cpu"`)
	found := processor.FindStringSubmatch(w.shell("charrnn devices -json", 0))
	if found == nil {
		t.Skip("needs a processor behind OpenCL, such as PoCL's")
	}
	const bench = "charrnn bench input.txt -rnn_size 8 -batch_size 4 -seq_length 10 -iters 1 -precision fp32 -json"
	row := `"backend":"opencl","gpuid":` + found[1] + ","
	if out := w.shell(bench, 0, `"backend":"cpu"`); strings.Contains(out, row) {
		t.Errorf("it was timed unasked:\n%s", out)
	}
	w.shell(bench+" -backend opencl -gpuid "+found[1], 0, row)
}
