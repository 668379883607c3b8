package main

import (
	"cmp"
	"slices"
)

// turn is one path through a loop's body.
type turn struct {
	opcode       string // HMMA, or FFMA in a kernel that has none
	instructions int
	math, loads  int // instructions with that opcode, and bytes from global memory
	// Loops within this one count as one turn each, and their math and loads only here.
	nested, nestedLoads int
}

// compareTurns prefers the path of a turn in mid-matmul with aligned operands: it does the most
// math and loads the most, and is the shortest that does so.
func compareTurns(a, b turn) int {
	return cmp.Or(a.math-b.math, a.loads-b.loads, a.nestedLoads-b.nestedLoads, b.instructions-a.instructions)
}

// innerLoop returns a turn of the loop with the most math of its own, and the longest of several
// such. Its math is zero if no loop has any.
func innerLoop(code []instruction) turn {
	opcode := "FFMA"
	if slices.ContainsFunc(code, func(in instruction) bool { return in.opcode == "HMMA" }) {
		opcode = "HMMA"
	}
	var chosen turn
	loops := findLoops(code)
	for head := range code {
		if loops[head] == nil {
			continue
		}
		t := bestTurn(code, loops, head, opcode)
		if cmp.Or(t.math-chosen.math, t.instructions-chosen.instructions) > 0 {
			chosen = t
		}
	}
	chosen.opcode = opcode
	return chosen
}

// body is the set of a loop's instructions.
type body map[int]bool

// findLoops returns each loop by its first instruction. A jump closes a loop if it returns to the
// path that led to it, wherever the compiler has placed the two.
func findLoops(code []instruction) map[int]body {
	before, tails := make([][]int, len(code)), map[int][]int{}
	seen, onPath := make([]bool, len(code)), make([]bool, len(code))
	var visit func(i int)
	visit = func(i int) {
		seen[i], onPath[i] = true, true
		for _, next := range code[i].next {
			before[next] = append(before[next], i)
			if onPath[next] {
				tails[next] = append(tails[next], i)
			} else if !seen[next] {
				visit(next)
			}
		}
		onPath[i] = false
	}
	if len(code) > 0 {
		visit(0)
	}

	loops := map[int]body{}
	for head, pending := range tails {
		loops[head] = body{head: true}
		for ; len(pending) > 0; pending = pending[1:] {
			if i := pending[0]; !loops[head][i] {
				loops[head][i] = true
				pending = append(pending, before[i]...)
			}
		}
	}
	return loops
}

// bestTurn returns the greatest path from a loop's head back to it, by compareTurns.
func bestTurn(code []instruction, loops map[int]body, head int, opcode string) turn {
	nested := body{}
	for other, members := range loops {
		if other != head && loops[head][other] {
			for i := range members {
				nested[i] = true
			}
		}
	}
	rest := map[int]*turn{} // This has the way from an instruction to the turn's end, or nil if none is known.
	var from func(i int) *turn
	from = func(i int) *turn {
		if t, ok := rest[i]; ok || !loops[head][i] {
			return t
		}
		rest[i] = nil
		var ways []turn
		for _, next := range code[i].next {
			if next == head {
				ways = append(ways, turn{})
			} else if t := from(next); t != nil {
				ways = append(ways, *t)
			}
		}
		if len(ways) == 0 {
			return nil
		}
		t := slices.MaxFunc(ways, compareTurns)
		t.instructions++
		switch {
		case nested[i]:
			t.nested++
			t.nestedLoads += code[i].loads
		case code[i].opcode == opcode:
			t.math++
		default:
			t.loads += code[i].loads
		}
		rest[i] = &t
		return &t
	}
	return *from(head) // a loop's head always has a way back to itself
}
