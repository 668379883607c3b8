package main

import (
	"regexp"
	"slices"
	"strings"
)

// instruction is one of nvdisasm's listing.
type instruction struct {
	opcode string // without its modifiers
	loads  int    // bytes from global memory, for each thread
	next   []int  // the instructions that may follow it
	// registers are those that it names, in order. The first is the one that a load writes.
	registers []string
}

var (
	sassLine     = regexp.MustCompile(`^\s*/\*[0-9a-f]+\*/[\s{]*(@\S+\s+)?(\w+)([\w.]*)(.*)`)
	sassRegister = regexp.MustCompile(`\bR\d+`)
	sassLabel    = regexp.MustCompile(`\.L_\w+`)
)

// parseSASS reads one kernel's listing.
func parseSASS(text string) []instruction {
	var code []instruction
	labels, jumps := map[string]int{}, map[int][]string{}
	for line := range strings.Lines(text) {
		if label, ok := strings.CutSuffix(strings.TrimSpace(line), ":"); ok {
			labels[label] = len(code)
		}
		match := sassLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		guard, modifiers, operands := match[1], match[3], match[4]
		in, continues := instruction{opcode: match[2], registers: sassRegister.FindAllString(operands, -1)}, true
		switch in.opcode {
		case "BRA", "BRX", "SYNC", "BRK", "CONT", "EXIT", "RET":
			jumps[len(code)] = sassLabel.FindAllString(operands, -1)
			// The condition may be an operand.
			continues = guard != "" || in.opcode == "BRA" && strings.Contains(operands, ",")
		case "LDG", "LDGSTS":
			in.loads = loadBytes(modifiers)
		}
		if continues {
			in.next = []int{len(code) + 1}
		}
		code = append(code, in)
	}
	for i := range code {
		for _, label := range jumps[i] {
			code[i].next = append(code[i].next, labels[label])
		}
		code[i].next = slices.DeleteFunc(code[i].next, func(next int) bool { return next == len(code) })
	}
	return code
}

func loadBytes(modifiers string) int {
	sizes := map[string]int{"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}
	for modifier := range strings.SplitSeq(modifiers, ".") {
		if size, ok := sizes[modifier]; ok {
			return size
		}
	}
	return 4
}
