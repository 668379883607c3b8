package main

import "slices"

// ends is the parts of a kernel that its matmul cannot hide. They are counted along the listing, on all paths together.
type ends struct {
	all    int // This counts its instructions, without the padding after them.
	before int // So many come before its first copy of an operand.
	stalls int // So many of those wait for a load from global memory.
	after  int // So many come after its last barrier.
}

// endsOf leaves all but the total 0 for a kernel that copies no operands.
func endsOf(code []instruction) ends {
	for len(code) > 0 && code[len(code)-1].opcode == "NOP" {
		code = code[:len(code)-1]
	}
	e := ends{all: len(code)}
	const vectorBytes = 16 // only operands move in these
	first := slices.IndexFunc(code, func(in instruction) bool { return in.loads == vectorBytes })
	if first < 0 {
		return e
	}
	e.before, e.stalls = first, stalls(code[:first])
	for i, in := range code {
		if in.opcode == "BAR" {
			e.after = len(code) - 1 - i
		}
	}
	return e
}

// stalls counts the instructions that are the first to name a register that is still being loaded. Loads are taken to
// end together, so one stall covers all that are in flight.
func stalls(code []instruction) (count int) {
	var loading []string
	for _, in := range code {
		named := in.registers
		if in.opcode == "LDG" {
			named = named[1:]
		}
		if slices.ContainsFunc(named, func(r string) bool { return slices.Contains(loading, r) }) {
			count++
			loading = nil
		}
		if in.opcode == "LDG" {
			loading = append(loading, in.registers[0])
		}
	}
	return count
}
