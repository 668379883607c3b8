package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
)

var devicesCommand = command{
	name:     "devices",
	summary:  "List the devices that can run a model, and say why a back end is missing",
	examples: []string{"charrnn devices", "charrnn devices -json"},
	run:      runDevices,
}

func runDevices(c *console, f *flags) error {
	if _, err := f.parse(0, 0); err != nil {
		return err
	}
	devices, missing := backends.Devices(), backends.Missing()
	if f.json {
		for _, d := range devices {
			c.Stdout.JSON(d)
		}
		for _, m := range missing {
			c.Stdout.JSON(m)
		}
		return nil
	}
	const header = "backend\tgpuid\tname\ttype\tmemory\tmax buffer\tlocal memory\tmax group\tunits\tkernels\tdriver"
	table := []string{header}
	for _, d := range devices {
		table = append(table, strings.Join([]string{
			d.Backend, fmt.Sprint(d.GPUID), term.Printable(d.Name), d.Type,
			figure(d.Memory>>20, " MiB"), figure(d.MaxBuffer>>20, " MiB"), figure(d.LocalMemory>>10, " KiB"),
			figure(d.MaxGroup, ""), figure(cmp.Or(d.Units, d.Threads), ""),
			cmp.Or(strings.Join(d.Kernels, ","), "none"), cmp.Or(term.Printable(d.Driver), "-"),
		}, "\t"))
	}
	c.Stdout.Table(table)
	for _, m := range missing {
		c.Stdout.Printf("\n%s: %s\n", m.Backend, m.Reason)
	}
	return nil
}

// figure shows a dash for a number that does not apply.
func figure[N int | uint64](n N, unit string) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprint(n, unit)
}
