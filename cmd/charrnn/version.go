package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

var versionCommand = command{
	name:     "version",
	summary:  "Show which build this is",
	examples: []string{"charrnn version", "charrnn version -json"},
	run:      runVersion,
}

// build says which build this is.
type build struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
	Tags    string `json:"tags,omitempty"` // The tag static leaves out the GPUs.
}

func thisBuild() build {
	b := build{Version: "(devel)", Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH}
	// The go command stamps a binary with its tag or commit.
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(info.Main.Version, b.Version)
		for _, setting := range info.Settings {
			if setting.Key == "-tags" {
				b.Tags = setting.Value
			}
		}
	}
	return b
}

func (b build) String() string {
	return strings.TrimSpace(fmt.Sprintf("charrnn %s, %s, %s/%s %s", b.Version, b.Go, b.OS, b.Arch, b.Tags))
}

func runVersion(_ *console, f *flags) error {
	if _, err := f.parse(0, 0); err != nil {
		return err
	}
	f.print(thisBuild(), "%s", thisBuild())
	return nil
}
