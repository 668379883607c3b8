package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// kernel is what the machine code says of one.
type kernel struct {
	registers int
	spills    int // bytes stored
	loop      turn
	ends      ends
}

func toolkitProgram(name string) string {
	prefix := os.Getenv("CHARRNN_CUDA")
	if prefix == "" {
		cache, _ := os.UserCacheDir() // without one, findToolkit says what to set
		prefix = filepath.Join(cache, "charrnn", "cuda")
	}
	return filepath.Join(prefix, "bin", name)
}

func findToolkit() error {
	for _, name := range []string{"ptxas", "nvdisasm"} {
		if _, err := exec.LookPath(toolkitProgram(name)); err != nil {
			return fmt.Errorf("%s is missing; "+
				"install conda-forge's cuda-nvcc-tools, cuda-nvdisasm and cuda-cudart-dev, "+
				"and set CHARRNN_CUDA to their prefix", toolkitProgram(name))
		}
	}
	return nil
}

var resources = regexp.MustCompile(
	`(?s)Compiling entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers`)

// compile returns the kernels of a PTX file, by name.
func compile(ptx, sm string) (map[string]kernel, error) {
	report, err := output(toolkitProgram("ptxas"), "-v", "-arch="+sm, "-o", ptx+".cubin", ptx)
	if err != nil {
		return nil, fmt.Errorf("compiling for %s: %w", sm, err)
	}
	listing, err := output(toolkitProgram("nvdisasm"), "-c", ptx+".cubin")
	if err != nil {
		return nil, err
	}
	kernels := map[string]kernel{}
	for _, match := range resources.FindAllStringSubmatch(report, -1) {
		_, text, found := strings.Cut(listing, "\n.text."+match[1]+":")
		if !found {
			return nil, fmt.Errorf("nvdisasm lists no %s", match[1])
		}
		text, _, _ = strings.Cut(text, "\n.text.")
		code := parseSASS(text)
		k := kernel{loop: innerLoop(code), ends: endsOf(code)}
		k.spills, _ = strconv.Atoi(match[2]) // the pattern admits only digits
		k.registers, _ = strconv.Atoi(match[3])
		kernels[match[1]] = k
	}
	return kernels, nil
}
