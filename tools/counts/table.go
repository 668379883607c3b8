package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

const legend = `
waves: the most blocks that one SM gets. busy: the share of all SMs' waves that have a block.
fit, occupancy: the blocks and the share of warps that one SM can hold.
math: the share of the step's %.1f GFLOP in fma and mma, padding included.
loop: instructions in a turn of the loop with the most HMMA (or FFMA), on the shortest path that does all
its math and loads; + marks loops within it, each counted once.
code: all of a kernel's instructions. before, stalls: those before its first copy of an operand, and how
often they wait for a load. after: those after its last barrier.
read, written: what threads ask of global memory in all these launches, whatever a cache would hold.
`

// merge adds up the launches of each shape, in order of their first.
func merge(launches []launch) (rows []launch, total work) {
	for _, l := range launches {
		total.add(l.work)
		if i := slices.IndexFunc(rows, func(row launch) bool { return row.shape == l.shape }); i >= 0 {
			rows[i].add(l.work)
		} else {
			rows = append(rows, l)
		}
	}
	return rows, total
}

func printTable(out io.Writer, s step, modules map[string]map[string]kernel, limits sm) error {
	rows, total := merge(s.launches)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "kernel\ttimes\tgrid\tblocks\twaves\tbusy\tthreads\tshared KiB\tregisters\tspills\t"+
		"fit\toccupancy\tmath\tloop\tfor\teach\tcode\tbefore\tstalls\tafter\tread MB\twritten MB")
	for _, row := range rows {
		k, blocks := modules[row.ptx][row.kernel], row.grid[0]*row.grid[1]*row.grid[2]
		fit, occupancy := limits.fit(row.threads, k.registers, row.shared)
		waves := ceilDiv(blocks, s.sms)
		fmt.Fprintf(table, "%s\t%d\t%dx%dx%d\t%d\t%d\t%.0f%%\t%d\t%.1f\t%d\t%d\t%d\t%.0f%%\t%.1f%%\t%s\t%s\t%s\n",
			row.kernel, row.launches, row.grid[0], row.grid[1], row.grid[2],
			blocks, waves, 100*float64(blocks)/float64(waves*s.sms),
			row.threads, float64(row.shared)/1024, k.registers, k.spills, fit, 100*occupancy,
			100*float64(row.multiplyAdds)/float64(max(total.multiplyAdds, 1)),
			loopCells(k.loop), endCells(k.ends), byteCells(row.work))
	}
	fmt.Fprintf(table, "total\t%d%s%s\n", total.launches, strings.Repeat("\t", 19), byteCells(total))
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, legend, 2*float64(total.multiplyAdds)/1e9)
	return err
}

func loopCells(t turn) string {
	if t.math == 0 {
		return "-\t-\t-"
	}
	more := ""
	if t.nested > 0 {
		more = "+"
	}
	return fmt.Sprintf("%d%s\t%d %s\t%.1f", t.instructions, more,
		t.math, t.opcode, float64(t.instructions)/float64(t.math))
}

func endCells(e ends) string {
	if e.before == 0 {
		return fmt.Sprintf("%d\t-\t-\t-", e.all)
	}
	return fmt.Sprintf("%d\t%d\t%d\t%d", e.all, e.before, e.stalls, e.after)
}

func byteCells(w work) string {
	return fmt.Sprintf("%.1f\t%.1f", float64(w.read)/1e6, float64(w.written)/1e6)
}
