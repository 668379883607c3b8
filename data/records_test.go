package data

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// beastNames has values that need quotes in CSV, and escapes in JSON.
func beastNames() []string {
	names := []string{"Zoë", "Worm, the Great", `The "Tall" One`, "Imp; lesser"}
	for i := range 30 {
		names = append(names, fmt.Sprintf("Beast%c%c", 'a'+i%26, 'a'+i/26))
	}
	return names
}

func beastTable(delimiter rune) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = delimiter
	_ = w.Write([]string{"size", "name", "legs"})
	for i, name := range beastNames() {
		_ = w.Write([]string{[]string{"small", "large"}[i%2], name, fmt.Sprint(i)})
	}
	w.Flush()
	return text.String()
}

// beastRecords formats each name, in quotes, and joins the results.
func beastRecords(format, separator string) string {
	var records []string
	for _, name := range beastNames() {
		quoted, _ := json.Marshal(name)
		records = append(records, fmt.Sprintf(format, quoted))
	}
	return strings.Join(records, separator)
}

func packed(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

// firstEpoch is all that a model of c would be trained on.
func firstEpoch(t *testing.T, c *Corpus) (ids []int32) {
	t.Helper()
	splits, err := c.Split(2, 8, 0.9, 0.1)
	must(t, err)
	inputs, targets := make([]int32, 16), make([]int32, 16)
	for i := range splits.Train.Len() {
		splits.Train.Fill(i, inputs, targets)
		ids = slices.Concat(ids, inputs, targets)
	}
	return append(ids, c.Vocab.Symbols()...)
}

func TestEveryFormOfATableTrainsAsTheCleanList(t *testing.T) {
	clean, _ := load(t, "-", LoadOptions{Lines: true, Stdin: strings.NewReader(strings.Join(beastNames(), "\n"))})
	table := beastTable(',')
	_, body, _ := strings.Cut(table, "\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(beastTable('\t'))
	western, _ := charmap.Windows1252.NewEncoder().String(beastTable(';'))
	object := `{"id": 7, "name": %s}`
	for _, c := range []struct{ form, column, text string }{
		{"CSV", "name", table},
		{"by number", "2", table},
		{"no header", "2", body},
		{"another case", "NAME", table},
		{"semicolons", "name", beastTable(';')},
		{"semicolons by number", "2", beastTable(';')},
		{"Excel's hint", "name", "sep=;\n" + beastTable(';')},
		{"Windows-1252", "name", western},
		{"Excel's Unicode text", "name", wide},
		{"a byte-order mark and CRLF", "name", "\uFEFF" + strings.ReplaceAll(table, "\n", "\r\n")},
		{"CR", "name", strings.ReplaceAll(table, "\n", "\r")},
		{"a title", "name", "Beasts, by size\n\n" + table},
		{"a padded title", "2", "My \"beasts\",,\n,,\n" + table},
		{"a title as wide as the table", "name", "Beasts,,2024\n" + table},
		{"two files joined", "name", table + table},
		{"pandas' columns", "name", `{"legs": {"0": 1}, "name": {` + beastRecords(`"0": %s`, ",") + "}}"},
		{"records by id", "name", "{" + beastRecords(`"17": `+object, ",") + "}"},
		{"an array named like its field", "name", `{"name": [` + beastRecords(object, ",") + "]}"},
		{"empty rows", "name", strings.ReplaceAll(table, "\n", "\n,,\n\n")},
		{"empty columns", "name", strings.ReplaceAll(table, "\n", ",,\n")},
		{"a short row", "name", strings.Replace(table, "Zoë,0", "Zoë", 1)},
		{"space after commas", "name", strings.ReplaceAll(strings.Replace(table, "size,name", "size, name ", 1), "large,", "large, ")},
		{"bare quotes", "name", strings.Replace(table, `"The ""Tall"" One"`, `The "Tall" One`, 1)},
		{"a quote that opens a TSV's cell", "name", strings.Replace(beastTable('\t'), "small\t", "\"so\" small\t", 1)},
		{"decomposed accents", "name", strings.Replace(table, "ë", "e\u0308", 1)},
		{"one column with bare commas", "name", "name\n" + strings.Join(beastNames(), "\n")},
		{"one column with a title", "name", "Beasts\n\nname\n" + strings.Join(beastNames(), "\n")},
		{"gzip", "name", packed(table)},
		{"a JSON array", "name", "[" + beastRecords(object, ",\n") + "]"},
		{"a nested array", "name", `{"name": "Beasts", "tags": [1], "data": {"all": [` + beastRecords(object, ",") + "]}}"},
		{"a named array", "a.name", `{"a": [` + beastRecords(object, ",") + `], "b": [{"name": "x"}]}`},
		{"an array of strings", "names", `{"about": "beasts", "names": [` + beastRecords("%s", ",") + "]}"},
		{"a bare array of strings", "1", "[" + beastRecords("%s", ",") + "]"},
		{"rows as arrays", "2", "[" + beastRecords("[1, %s]", ",") + "]"},
		{"JSON Lines", "Name", beastRecords(object, "\r\n") + "\n" + `{"name": null}`},
		{"escapes", "name", strings.Replace(beastRecords(object, "\n"), "ë", `e\u0308\r\n`, 1)},
		{"a nested field", "user.name", packed(beastRecords(`{"name": "x", "user": `+object+"}", "\n"))},
		{"an archive's script", "tweet.name", "window.YTD.tweets.part0 = [" + beastRecords(`{"tweet": `+object+"}", ",") + "];\n"},
	} {
		t.Run(c.form, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "beasts")
			writeFile(t, path, c.text)
			for _, source := range []string{path, "-"} {
				got, _ := load(t, source, LoadOptions{Column: c.column, Unique: true, Stdin: strings.NewReader(c.text)})
				if !slices.Equal(firstEpoch(t, got), firstEpoch(t, clean)) {
					t.Errorf("from %s, read %q", source, slices.Sorted(got.Items()))
				}
			}
		})
	}
}

// endless repeats a byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestDamagedRecordsGiveTheLineAndTheCause(t *testing.T) {
	table := beastTable(',')
	for _, c := range []struct {
		text io.Reader
		o    LoadOptions
		want string
	}{
		{strings.NewReader(table), LoadOptions{Column: "nom"}, `no column "nom"; it has the columns "size", "name", "legs"`},
		{strings.NewReader(table), LoadOptions{Column: "4"}, `no column "4"`},
		{strings.NewReader(table), LoadOptions{Column: "name", Label: "kind"}, `no column "kind"`},
		{strings.NewReader(strings.Replace(table, `"Worm, the Great"`, "Worm, the Great", 1)), LoadOptions{Column: "name"}, "line 3 has 4 cells, and the table has 3"},
		{strings.NewReader(strings.Replace(table, "Zoë", `"Zoë`, 1)), LoadOptions{Column: "name"}, "line 2 has a stray quote"},
		{strings.NewReader(strings.Replace(table, "Beastca", `"Beastca`, 1)), LoadOptions{Column: "name"}, "line 8 has a stray quote"},
		{strings.NewReader(strings.NewReplacer("Beastca", `"Beastca`, "Beastfa", `Beastfa"`).Replace(table)), LoadOptions{Column: "name"}, "line 8 has a stray quote"},
		{io.MultiReader(strings.NewReader(table+`a,"`), endless('x')), LoadOptions{Column: "name"}, "line 36 starts a record of over 16 MiB"},
		{strings.NewReader(`[{"a": 1, "b": {"c": 2}}]`), LoadOptions{Column: "x"}, `no field "x"; it has the fields "a", "b.c"`},
		{strings.NewReader(`[{"a": 1, "b": {"c": 2}}]`), LoadOptions{Column: "b"}, `holds an object; add a dot and one of its own fields: "c"`},
		{strings.NewReader("{\"a\": 1}\n{\"a\": 2}\n{\"a\": x}\n"), LoadOptions{Column: "a"}, "line 3 is not valid JSON"},
		{strings.NewReader("[\n{\"a\": 1},\n{\n\"a\": 2,\n}]"), LoadOptions{Column: "a"}, "line 5 is not valid JSON"},
		{strings.NewReader("[{\"a\": 1},\n{\"a\": 2}"), LoadOptions{Column: "a"}, "cut short after line 2"},
		{strings.NewReader("{\"a\": 1}\n{\"a\": 2}\n]\n{\"a\": 3}"), LoadOptions{Column: "a"}, "line 3 is not valid JSON"},
		{io.MultiReader(strings.NewReader(`[{"a": "`), endless('x')), LoadOptions{Column: "a"}, "over 16 MiB"},
		{endless('['), LoadOptions{Column: "a"}, "nests more than 64 deep"},
		{strings.NewReader(strings.Repeat(`{"a":`, 100)), LoadOptions{Column: "a"}, "nests more than 64 deep"},
	} {
		c.o.Stdin = c.text
		_, err := Load(t.Context(), "-", c.o)
		wantError(t, err, c.want)
	}
}

func TestDoubtfulRowsArePointedOut(t *testing.T) {
	for row, want := range map[string]string{
		`small,"cut off in the midd,`: "a stray quote (1), the first on line 36",
		`small,hello, friend,`:        "more or fewer cells than the rest (1), the first on line 36",
		`Source: a bestiary`:          `without "name" (1), the first on line 36`,
	} {
		if _, notices := load(t, "-", LoadOptions{Column: "name", Stdin: strings.NewReader(beastTable(',') + row)}); !strings.Contains(notices, want) {
			t.Errorf("%s got the notices %q", row, notices)
		}
	}
}

func TestOnlyTheChosenColumnCountsAgainstMemory(t *testing.T) {
	defer func(limit func() int64) { memoryLimit = limit }(memoryLimit)
	memoryLimit = func() int64 { return 1 << 20 }
	var table strings.Builder
	table.WriteString("name,notes\n")
	for i := range 1000 {
		fmt.Fprintf(&table, "é%d,%s\n", i, strings.Repeat("é", 5000))
	}
	path := filepath.Join(t.TempDir(), "wide.csv")
	writeFile(t, path, table.String())
	for _, source := range []string{path, "-"} {
		if c, notices := load(t, source, LoadOptions{Column: "name", Stdin: strings.NewReader(table.String())}); c.ItemCount() != 1000 || notices != "" {
			t.Errorf("%s gave %d items and the notices %q", source, c.ItemCount(), notices)
		}
	}
}

func TestAnyCellsSurviveATable(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		cell := rapid.StringMatching(`[a-cé][a-c,;"\t\n ]{0,6}[a-c"]`)
		values := rapid.SliceOfNDistinct(cell, 1, 20, rapid.ID).Draw(t, "values")
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rapid.SampledFrom(delimiters).Draw(t, "delimiter")
		_ = w.Write([]string{"other", "wanted"})
		for _, value := range values {
			_ = w.Write([]string{cell.Draw(t, "other"), value})
		}
		w.Flush()
		c, err := Load(test.Context(), "-", LoadOptions{Column: "wanted", Stdin: strings.NewReader(text.String())})
		if err != nil || !slices.Equal(slices.Sorted(c.Items()), slices.Sorted(slices.Values(values))) {
			t.Fatalf("%q was misread: %v", text.String(), err)
		}
	})
}

func FuzzRecords(f *testing.F) {
	for _, seed := range []string{beastTable(','), `{"a":[{"name":["x",{"b":-1e3}]}],"c":null}`, "x = [[1],2]", "\"\n,"} {
		f.Add(seed, "name")
		f.Add(seed, "1")
	}
	f.Fuzz(func(t *testing.T, text, column string) {
		adviseOnFormat("a.csv", "-", []byte(text), LoadOptions{Lines: true})
		_, _ = readRecords(strings.NewReader(text), selection{column, "2"}, func(_, _ []byte) error { return nil })

		var want []json.RawMessage
		if trimmed := strings.TrimSpace(text); json.Unmarshal([]byte(text), &want) == nil && len(want) > 0 {
			if got := elements([]byte(trimmed)); !reflect.DeepEqual(got, want) {
				t.Errorf("got the elements %q, want %q", got, want)
			}
		}
	})
}

func BenchmarkLoadColumn(b *testing.B) {
	const rows = 100_000
	notes := strings.Repeat("a few words ", 20)
	for name, format := range map[string]string{"csv": "%d,beast%[1]d,%q\n", "jsonl": `{"1": %d, "2": "beast%[1]d", "3": %q}` + "\n"} {
		var text []byte
		for i := range rows {
			text = fmt.Appendf(text, format, i, notes)
		}
		path := filepath.Join(b.TempDir(), name)
		must(b, os.WriteFile(path, text, 0o600))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, err := Load(b.Context(), path, LoadOptions{Column: "2"})
				must(b, err)
			}
		})
	}
}
