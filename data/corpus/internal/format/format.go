// Package format turns a file into text, or into the values of one column. Each format is a row of the
// table below. It follows the rules in docs/data.md, and refuses what they do not settle.
package format

import (
	"path/filepath"
	"slices"
	"strings"
)

// Format is a kind of file. It has one of filter, readText and readFile, unless it is plain text.
type Format struct {
	Name       string
	HoldsItems bool // Its lines are independent, so it is a list unless flags say otherwise.
	endings    []string

	filter   func() lineFilter            // It drops the markup around a text.
	readText func(*reading) error         // It finds the records in a text.
	readFile func(*reading, string) error // It finds those in the binary file at a path.
}

// The names of the formats that other code asks for.
const (
	Text = "text"
	CSV  = "csv"
	JSON = "json"
)

const (
	workbook = "xlsx"
	smiles   = "smiles"
)

var formats = []Format{
	{Name: Text},
	{Name: CSV, endings: []string{".csv", ".tsv"}, readText: readTable},
	{Name: JSON, endings: []string{".json", ".jsonl", ".ndjson"}, readText: readJSON},
	{Name: workbook, endings: []string{".xlsx", ".xlsm"}, readFile: readWorkbook},
	{Name: "parquet", endings: []string{".parquet"}, readFile: readParquet},
	{Name: smiles, endings: []string{".smi", ".smiles"}, filter: newSMILES, HoldsItems: true},
	{Name: "subtitles", endings: []string{".srt", ".vtt"}, filter: newSubtitles},
	{Name: "fasta", endings: []string{".fasta", ".fa", ".fas", ".faa", ".fna"}, filter: newFASTA, HoldsItems: true},
}

// Named returns the format of that name or, if there is none, the zero Format.
func Named(name string) Format {
	if i := slices.IndexFunc(formats, func(f Format) bool { return f.Name == name }); i >= 0 {
		return formats[i]
	}
	return Format{}
}

// HasRecords reports whether the format has columns or fields.
func (f Format) HasRecords() bool { return f.readText != nil || f.IsBinary() }

// IsBinary reports whether the format's files are not text.
func (f Format) IsBinary() bool { return f.readFile != nil }

// Of returns the format that Format, or else the file's ending, gives. Where the options ask for records, and the
// ending is that of no format, it is the zero Format, and Read goes by how the text starts.
func Of(name string, o Options) Format {
	found := Named(o.Format)
	for _, format := range formats {
		if !isGiven(o.Format) && slices.Contains(format.endings, ending(name)) {
			found = format
		}
	}
	wantsTable := o.Column != "" && o.JQ == "" || isGiven(o.Delimiter)
	switch {
	case found.Name == smiles && wantsTable && !isGiven(o.Format):
		return Format{} // Such files may have further columns.
	case found.Name == "" && !wantsTable && o.JQ == "":
		return Named(Text)
	}
	return found
}

func ending(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}
