package format

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// smilesFilter keeps the molecule that starts each line, and drops its identifier, comments and any header.
type smilesFilter struct{}

func newSMILES() lineFilter { return smilesFilter{} }

// Outside brackets, a molecule has only the atoms of the organic subset, bonds, rings and branches.
var molecule = regexp.MustCompile(`^(\[[^][]+\]|Cl|Br|[BCNOPSFIbcnops*]|[-=#$:/\\.%()\d>~<])+$`)

func (smilesFilter) line(text string, kept *bytes.Buffer) error {
	const partsColumns = " \t,;|" // None of them is part of the notation.
	text = strings.TrimSpace(text)
	first := text
	if end := strings.IndexAny(text, partsColumns); end >= 0 {
		first = text[:end]
	}
	first = strings.Trim(first, `"`)
	isHeader := strings.Contains(strings.ToLower(first), "smiles")
	switch {
	case first == "" || first[0] == '#' || isHeader:
	case !molecule.MatchString(first) || !strings.ContainsFunc(first, unicode.IsLetter):
		return errors.New("does not start with a molecule; skip a title with -header, " +
			"choose another column with -column, or give -format text")
	default:
		kept.WriteString(first + "\n")
	}
	return nil
}

func (smilesFilter) end(*bytes.Buffer) error { return nil }
