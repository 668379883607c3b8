package main

import (
	"fmt"
	"strings"
	"testing"
)

// records writes a line for each number from 1 to count.
func records(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i+1)
	}
	return text.String()
}

func TestHowATableWasSavedChangesNoResult(t *testing.T) {
	clean := "id,name,legs\n" + records("%d,Zoë%[1]d,4", 60)
	semicolons, tabs := strings.ReplaceAll(clean, ",", ";"), strings.ReplaceAll(clean, ",", "\t")
	reference := newTextFolder(t, clean)
	reference.run(0, "a list of 60 items", trainOnText+"-column name -json=0 -checkpoint_dir counted")
	want := reference.train("-column name")
	for how, text := range map[string]string{
		"a byte-order mark and CRLF": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                         strings.ReplaceAll(clean, "\n", "\r"),
		"Excel's Unicode text":       savedAs(t, "utf-16le", "\uFEFF"+tabs),
		"Excel's hint":               "sep=;\n" + semicolons,
		"a title and empty rows":     "Beasts;;\n;;\n" + strings.ReplaceAll(semicolons, "\n", "\n;;\n"),
		"capitals and decomposed":    strings.NewReplacer("name", "NAME", "ë", "e\u0308").Replace(clean),
		"short rows":                 strings.ReplaceAll(clean, ",4\n", "\n"),
		"tabs and newlines in cells": strings.ReplaceAll(tabs, "\t4\n", "\t\"a\tb\tc\nd\te\tf\ng\th\ti\"\n"),
		"a long first row":           strings.Replace(clean, ",4\n", ","+strings.Repeat("x", 300_000)+"\n", 1),
		"a long first line of JSON": `{"in": [{"name": "` + strings.Repeat("x", 300_000) + `"}], ` +
			records(`{"name": "Zo\u00eb%d"}`, 60)[1:],
	} {
		t.Run(how, func(t *testing.T) {
			f := newTextFolder(t, text)
			f.same(f.train("-column name"), want)
		})
	}
	f := newTextFolder(t, savedAs(t, "windows-1252", semicolons))
	f.run(1, "line 2 is not UTF-8.*-encoding", trainOnText+"-column name")
	f.same(f.train("-column name -encoding windows-1252"), want)
}

func TestAHugeRowIsRefused(t *testing.T) {
	f := newTextFolder(t, "name,n\n"+strings.Repeat(",", 15_000_000))
	f.run(1, "line 2 starts a record of over .* 500000 cells", trainOnText+"-column name")
}
