// Counts prints what can be known without a card about each launch of one training step on CUDA:
//
//	go run ./counts -card sm_90 -sm sm_86 -- -rnn_size 512 -num_layers 3 -precision bf16
//
// It runs charrnn on the stand-in driver, which tallies the launches, and compiles the PTX that
// they used with ptxas. It knows nothing of the kernels. Nothing that it prints is a measurement.
// Arguments after -- go to charrnn train.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

type options struct {
	card, sm string
	train    []string
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("counts: ")
	var o options
	flag.StringVar(&o.card, "card", "sm_90", "the card to plan the step for: "+smNames())
	flag.StringVar(&o.sm, "sm", "", "the SM to compile for and fit blocks on (default the card's)")
	flag.Parse()
	o.sm, o.train = cmp.Or(o.sm, o.card), flag.Args()
	if err := count(os.Stdout, o); err != nil {
		log.Fatal(err)
	}
}

func smNames() string { return strings.Join(slices.Sorted(maps.Keys(sms)), ", ") }

func count(out io.Writer, o options) error {
	for _, name := range []string{o.card, o.sm} {
		if _, ok := sms[name]; !ok {
			return fmt.Errorf("%q is not one of %s", name, smNames())
		}
	}
	if err := findToolkit(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "counts")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	s, err := runStep(o, scratch)
	if err != nil {
		return err
	}
	modules := map[string]map[string]kernel{}
	for _, l := range s.launches {
		if modules[l.ptx] == nil {
			modules[l.ptx], err = compile(l.ptx, o.sm)
			if err != nil {
				return err
			}
		}
	}
	for _, notice := range s.notices {
		fmt.Fprintln(out, notice)
	}
	fmt.Fprintf(out, "One step of train %s\nplanned for %s (%d SMs), compiled for %s. "+
		"These are counts, not measurements.\n\n",
		strings.Join(o.train, " "), o.card, s.sms, o.sm)
	return printTable(out, s, modules, sms[o.sm])
}
