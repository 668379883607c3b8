package format

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "3193865026421239708") // The command line may give another.
	os.Exit(m.Run())
}

// beastNames has values that need quotes in CSV, and escapes in JSON.
func beastNames() []string {
	names := []string{"Zoë", "Worm, the Great", `The "Tall" One`, "Imp; lesser"}
	for i := range 30 {
		names = append(names, fmt.Sprintf("Beast%c%c", 'a'+i%26, 'a'+i/26))
	}
	return names
}

func tableOf(delimiter rune, rows ...[]string) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = delimiter
	_ = w.WriteAll(rows)
	return text.String()
}

func beastTable(delimiter rune) string {
	rows := [][]string{{"size", "name", "legs"}}
	for i, name := range beastNames() {
		rows = append(rows, []string{[]string{"small", "large"}[i%2], name, fmt.Sprint(i)})
	}
	return tableOf(delimiter, rows...)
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

// read returns each value, with "=" and its label if it has one.
func read(name, text string, o Options) (values []string, layout Layout, err error) {
	layout, err = readRecords(name, strings.NewReader(text), o, func(value, label []byte) error {
		if label != nil {
			value = fmt.Appendf(value, "=%s", label)
		}
		values = append(values, string(value))
		return nil
	})
	return values, layout, err
}

func ignore(_, _ []byte) error { return nil }

func readRecords(name string, text io.Reader, o Options, visit func(value, label []byte) error) (Layout, error) {
	o.Encoding = data.Bytes // The text is as it would be decoded.
	return Read(context.Background(), File{Name: name, Bytes: text}, o, Visitor{
		Record: func(r Record) error { return visit(r.Value, r.Label) },
		Text: func(text *bufio.Reader) error {
			kept, err := io.ReadAll(text)
			return cmp.Or(err, visit(kept, nil))
		},
		Memory: 1 << 30,
	})
}

func TestEveryFormGivesTheCleanList(t *testing.T) {
	table, lines := beastTable(','), strings.Join(beastNames(), "\n")
	_, body, _ := strings.Cut(table, "\n")
	object := `{"id": 7, "name": %s}`
	objects := beastRecords(object, ",")
	for _, c := range []struct{ form, columns, text string }{
		{"CSV", "name NAME 2", table},
		{"semicolons", "name 2", beastTable(';')},
		{"tabs", "name 2", beastTable('\t')},
		{"bars", "name 2", beastTable('|')},
		{"Excel's hint", "name 2", "sep=;\n" + beastTable(';')},
		{"a hint of another delimiter", "name 2", "sep=^\n" + beastTable('^')},
		{"a title", "name 2", "Beasts\n\n" + table},
		{"a title with a comma", "name", "Beasts, by size\n\n" + table},
		{"a title with another delimiter", "name 2", "Beasts, by size\n" + beastTable(';')},
		{"a title that is the name", "name", "Name\n" + table},
		{"a padded title", "name 2", "My \"beasts\",,\n,,\n" + table},
		{"a title as wide as the table", "name", "Beasts,,2024\n" + table},
		{"two files joined", "name 2", strings.Replace(table, "\nlarge", "\nsize,name,legs\nlarge", 1)},
		{"empty rows", "name 2", "\n" + strings.ReplaceAll(table, "\n", "\n,,,,\n\n")},
		{"empty columns", "name 2", strings.ReplaceAll(table, "\n", ",,\n")},
		{"a short row", "name 2", strings.Replace(table, "Zoë,0", "Zoë", 1)},
		{"a footer", "name 2", table + "Source: a bestiary"},
		{"space after commas", "name 2", strings.NewReplacer(",name", ", name ", "large,", "large, ").Replace(table)},
		{"bare quotes", "name 2", strings.Replace(table, `"The ""Tall"" One"`, `The "Tall" One`, 1)},
		{"bare and proper quotes", "name", strings.Replace(table, `Great",1`, `Great",6" long`, 1)},
		{"a quote that opens a cell", "name", strings.Replace(beastTable('\t'), "small\t", "\"so\" small\t", 1)},
		{"a decomposed header", "né", strings.Replace(table, "name", "ne\u0301", 1)},
		{"one column with bare commas", "name", "name\n" + lines},
		{"one column with a title", "name", "Beasts\n\nname\n" + lines},
		{"pandas' columns", "name", `{"legs": {"0": 1}, "name": {` + beastRecords(`"0": %s`, ",") + "}}"},
		{"records by id", "name", "{" + beastRecords(`"17": `+object, ",") + "}"},
		{"an array named like its field", "name", `{"name": [` + objects + "]}"},
		{"an array", "name", "[" + objects + "]"},
		{"a nested array", "name data.all.name", `{"name": "Beasts", "tags": [1], "data": {"all": [` + objects + "]}}"},
		{"a named array", "a.name", `{"a": [` + objects + `], "b": [{"name": "x"}]}`},
		{"an array of strings", "names", `{"about": "beasts", "names": [` + beastRecords("%s", ",") + "]}"},
		{"a bare array of strings", "1", "[" + beastRecords("%s", ",") + "]"},
		{"rows as arrays", "2", "[" + beastRecords("[1, %s]", ",") + "]"},
		{"lines of arrays", "2", beastRecords("[1, %s]", "\n")},
		{"JSON Lines", "name Name", beastRecords(object, "\n") + "\n" + `{"name": null}`},
		{"values on several lines", "name", "{}\n\n" + beastRecords("{\n\"name\": %s\n}", "\n")},
		{"keys in two cases", "name", beastRecords(`{"Name": "x", "name": %s}`, "\n")},
		{"escapes", "name", strings.Replace(beastRecords(object, "\n"), "ë", `\u00eb`, 1)},
		{"a nested field", "user.name", beastRecords(`{"name": "x", "user": `+object+"}", "\n")},
		{"a key with a dot", "user.name", beastRecords(`{"user.name": %s}`, "\n")},
		{"a script", "tweet.name", "window.YTD.part0 = [" + beastRecords(`{"tweet": `+object+"}", ",") + "];\n"},
	} {
		for column := range strings.FieldsSeq(c.columns) {
			got, _, err := read("-", c.text, Options{Column: column})
			if err != nil || !slices.Equal(got, beastNames()) {
				t.Errorf("%s, -column %s: got %q, %v", c.form, column, got, err)
			}
		}
	}
	if got, _, err := read("-", body, Options{Column: "2", Header: "0"}); !slices.Equal(got, beastNames()) {
		t.Errorf("without a header, got %q, %v", got, err)
	}
}

func TestOptionsAndLayouts(t *testing.T) {
	for _, c := range []struct {
		name, text   string
		o            Options
		want, layout string
	}{
		{"a.csv", "name\nx, y\nz\nname\n", Options{}, "x, y|z|name", "csv, header on line 1"},
		{"a.csv", "x\n\"y, z\"\n", Options{Header: "0"}, "x|y, z", "csv, no header"},
		{"a.csv", "name,,\nx,,\n", Options{}, "x", `csv, parted by ",", header on line 1`},
		{"a.csv", "T;\n\na;b\n1,5;2\n", Options{Column: "1"}, "1,5", `csv, parted by ";", header on line 3`},
		{"a.csv", "\"T,U\na,b\n1,2", Options{Column: "1", Header: "2"}, "1", `csv, parted by ",", header on line 2`},
		{"a.csv", "a; b,1\nc,2\n", Options{Column: "1", Header: "0"}, "a; b|c", `csv, parted by ",", no header`},
		{"a.csv", "a\nx;y\nz;w\n", Options{Column: "1", Header: "1"}, "x;y|z;w", "csv, header on line 1"},
		{"a.csv", ",name\n0,x\n", Options{Column: "2"}, "x", `csv, parted by ",", header on line 1`},
		{"a.csv", "id,1\n0,x\n", Options{Column: "1"}, "x", `csv, parted by ",", header on line 1`},
		{"a.smi", "CO\t1\nCN\t2\n", Options{Column: "1"}, "CO|CN", `csv, parted by "\t", no header`},
		{"a", "[draft],b\nx,y\n", Options{Column: "b"}, "y", `csv, parted by ",", header on line 1`},
		{"a", "a:b\nx,1:y\n", Options{Column: "a", Delimiter: ":"}, "x,1", `csv, parted by ":", header on line 1`},
		{
			"a", " a \t 1\n\"b c\"\t2  \n", Options{Column: "1", Label: "2", Delimiter: "space", Header: "0"},
			"a=1|b c=2", `csv, parted by " ", no header`,
		},
		{"a", "a,file\nx,\ny,k", Options{Column: "a", Label: "file"}, "x=|y=k", `csv, parted by ",", header on line 1`},
		{"a", "a\nx", Options{Column: "a", Label: "file"}, "x", "csv, header on line 1"},
		{"a", `[{"a": "x", "file": 1}, {"a": 1e3}]`, Options{Column: "a", Label: "file"}, "x=1|1e3=", "json"},
		{"a", `[{"a": ["x", true]}]`, Options{Column: "a", Label: "file"}, "x|true", "json"},
		{"a", `{"a": "x", "tags": [{"b": 1}]}`, Options{Column: "a"}, "x", "json"},
		{"a.jsonl", `{"a": "x", "tags": [{"a": 1}]}`, Options{Column: "a"}, "x", "json"},
		{"a", `{"p": [{"a": 1}], "q": [{"a": 2}]}`, Options{Column: "a"}, "1|2", `json, records in "p", "q"`},
		{"a.jsonl", `[{"a": "x"}, {"a": "y"}]`, Options{Column: "a"}, "x|y", "json"},
		{"a.csv", " \n", Options{Column: "a"}, "", "csv, no header"},
	} {
		got, layout, err := read(c.name, c.text, c.o)
		if err != nil || strings.Join(got, "|") != c.want || layout.String() != c.layout {
			t.Errorf("%q with %+v gave %q as %s, %v", c.text, c.o, got, layout, err)
		}
	}
}

func TestRecordsWithoutAValueAreCounted(t *testing.T) {
	for _, text := range []string{"a,b\n1,x\n2\n,\n3, \n", `{"t": [1], "r": [{"b": "x"}, {"a": 1}, {"b": ""}]}`} {
		if _, layout, err := read("-", text, Options{Column: "b"}); layout.Skipped != 2 {
			t.Errorf("%q skipped %d, %v", text, layout.Skipped, err)
		}
	}
}

func TestRefusalsGiveTheLineAndTheCause(t *testing.T) {
	table := beastTable(',')
	name, a := Options{Column: "name"}, Options{Column: "a"}
	const columns = `the columns "size" ("small"), "name" ("Zoë"), "legs" ("0")`
	for _, c := range []struct {
		text string
		o    Options
		want string
	}{
		{table, Options{Format: CSV}, "it has " + columns + "; choose one with -column, or give -format text"},
		{"Beasts\n" + table, Options{Format: CSV}, columns},
		{"a,b\n", Options{Format: CSV, Header: "0"}, `the columns "1" ("a"), "2" ("b")`},
		{table, Options{Column: "nom"}, `no column "nom"; it has ` + columns},
		{table, Options{Column: "4"}, `no column "4"`},
		{table, Options{Column: "name", Label: "kind"}, `no column "kind"`},
		{table, Options{Column: "name", Header: "2"}, `no column "name"`},
		{table, Options{Column: "name", Header: "99"}, "no rows from line 99 on"},
		{"a,b\nx,\ny\n", Options{Column: "a", Label: "b"}, `no record has a label in "b"`},
		{"a 1\nb 2\n", Options{Column: "1"}, "give -delimiter"},
		{"Beasts, by size\n" + table, Options{Column: "2"}, "line 2 has 3 cells, and the table has 2"},
		{strings.Replace(table, `"Worm, the Great"`, "Worm, the Great", 1), name, "line 3 has 4 cells"},
		{"name\tnote\n0\tx\t\n", name, "line 2 has 3 cells"},
		{strings.Replace(table, "Zoë", `"Zoë`, 1), name, "line 2 has a stray quote"},
		{strings.Replace(table, "Beastca", `"Beastca`, 1), name, "line 8 has a stray quote"},
		{"a,b\n\"x\",\"so\" small\n", a, "line 2 has a stray quote"},
		{"name\nAnn\nSmith; Jo\nLee; Al\n", Options{Column: "1"}, `line 3 is parted by ";"; give -header 3 if`},
		{`{"schema": {"fields": [{"a": "id"}]}, "data": [{"a": "x"}]}`, a, "choose one, as with -column data.a"},
		{table + `small,"cut off in the midd,`, name, "line 36 has a stray quote"},
		{`[{"a": 1, "b": {"c": "d"}}]`, Options{Format: JSON}, `it has the fields "a" ("1"), "b.c" ("d"); choose`},
		{`{"\u0000":"x","b":"y"}`, Options{Format: JSON}, `the fields "\x00" ("x"), "b" ("y")`},
		{`{"names": ["x"]}`, Options{Format: JSON}, `the fields "names" ("x");`},
		{`[{"b": 1}]`, a, `no field "a"; it has the fields "b" ("1")`},
		{`[]`, a, "it has no records"},
		{`[{"a": 1}]`, Options{Column: "a", Label: "b"}, `field "b"; it has the fields "a"`},
		{`[{"a": 1, "b": [1, 2]}]`, Options{Column: "a", Label: "b"}, "an item takes one label"},
		{`[{"a": ["x", {"c": 2}]}]`, a, `holds an object; add a dot and one of its own fields: "c"`},
		{"{\"a\": 1}\n{\"a\": 2}\n{\"a\": x}\n", a, "line 3 is not valid JSON"},
		{"[\n{\"a\": 1},\n{\n\"a\": 2,\n}]", a, "line 5 is not valid JSON"},
		{"[{\"a\": 1},\n{\"a\": 2}", a, "cut short after line 2"},
		{"{\"a\": 1}\n{\"a\": 2}\n]\n{\"a\": 3}", a, "line 3 is not valid JSON"},
		{strings.Repeat(`{"a":`, 100), a, "nests more than 64 deep"},
		{`[{"a":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + "}]", a, "nests more than 64 deep"},
		{strings.Repeat("[", 1e5), a, "depth"},
	} {
		if _, _, err := read("-", c.text, c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q with %+v: got %v, want %s", c.text, c.o, err, c.want)
		}
	}
}

// endless repeats a text.
type endless string

func (e endless) Read(p []byte) (int, error) {
	if len(p) < len(e) {
		return copy(p, bytes.Repeat([]byte(" "), len(p))), nil
	}
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestHugeRecordsAreRefusedInLittleMemory(t *testing.T) {
	for start, rest := range map[string]endless{"a,b\n1,\"": "x", `[{"a": "`: "x", "a,b\n": ",", "": ","} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readRecords("-", io.MultiReader(strings.NewReader(start), rest), Options{Column: "a"}, ignore)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), "which is the limit") {
			t.Errorf("%q: got %v", start, err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; rest == "," && used > 150<<20 {
			t.Errorf("%q took %d MiB", start, used>>20)
		}
	}
}

func TestALongFirstRecordReadsAsAShortOne(t *testing.T) {
	long := strings.Repeat("so, long ", 40_000)
	for _, text := range []string{
		tableOf(',', []string{"a", "b"}, []string{long, "1"}, []string{"x", "2"}),
		fmt.Sprintf(`{"tags": [{"a": "inner"}], "a": %q}`+"\n"+`{"a": "x"}`, long),
	} {
		if got, _, err := read("-", text, Options{Column: "a"}); !slices.Equal(got, []string{long, "x"}) {
			t.Errorf("%.30q gave %.30q, %v", text, got, err)
		}
	}
}

func TestLongFilesStreamAndErrorsPassThrough(t *testing.T) {
	errStop := errors.New("stop")
	padding := strings.Repeat("x", 1000)
	object := `{"a": "` + padding + `"}`
	forms := map[string]string{"a,b\n": "1," + padding + "\n", `{"r": [`: object + ",", "": object + "\n"}
	for start, rest := range forms {
		count := 0
		text := io.MultiReader(strings.NewReader(start), endless(rest))
		_, err := readRecords("-", text, Options{Column: "a"}, func(_, _ []byte) error {
			count++
			if count*len(rest) > maxRecordBytes+1<<20 {
				return errStop
			}
			return nil
		})
		if !errors.Is(err, errStop) {
			t.Errorf("%q: got %v after %d values", start, err, count)
		}
		text = io.MultiReader(strings.NewReader(start+strings.Repeat(rest, 17_000)), iotest.ErrReader(errStop))
		if _, err := readRecords("-", text, Options{Column: "a"}, ignore); !errors.Is(err, errStop) {
			t.Errorf("%q: got %v from a text that fails", start, err)
		}
	}
}

func TestOf(t *testing.T) {
	for _, c := range []struct {
		name string
		o    Options
		want string
	}{
		{"a.CSV.GZ", Options{}, CSV}, {"a.tsv", Options{Format: "auto"}, CSV}, {"a.jsonl", Options{}, JSON},
		{"a.csv", Options{Format: Text}, Text}, {"a.js", Options{}, Text}, {"a.js", Options{Column: "a"}, ""},
		{"a.txt", Options{Delimiter: "space"}, ""},
	} {
		if got := Of(c.name, c.o).Name; got != c.want {
			t.Errorf("%s with %+v is %q", c.name, c.o, got)
		}
	}
}

func TestValidateNamesTheFlag(t *testing.T) {
	for o, want := range map[Options]string{
		{}: "", {Format: "auto", Delimiter: "auto", Header: "auto"}: "", {Delimiter: `\t`, Header: "0"}: "",
		{Delimiter: "§"}: "", {Format: "xml"}: "format", {Format: Text, Column: "a"}: "format",
		{Delimiter: ",,"}: "delimiter", {Delimiter: `"`}: "delimiter", {Delimiter: "\xff"}: "delimiter",
		{Header: "-1"}: "header", {Header: "yes"}: "header",
	} {
		got := ""
		if fault, ok := errors.AsType[*model.FieldError](o.Validate()); ok {
			got = fault.Name
		}
		if got != want {
			t.Errorf("%+v: got a fault in %q, want %q", o, got, want)
		}
	}
}

func TestAnyCellsSurviveATable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringMatching(`[a-cé"][a-c,;|"\t\n ]{0,12}`)
		values := rapid.SliceOfN(cell, 1, 20).Draw(t, "values")
		rows := [][]string{{"other", "wanted"}}
		for _, value := range values {
			rows = append(rows, []string{cell.Draw(t, "other"), value})
		}
		text := tableOf(rapid.SampledFrom([]rune("\t;,|")).Draw(t, "delimiter"), rows...)
		for _, column := range []string{"wanted", "2"} {
			if got, _, err := read("-", text, Options{Column: column}); !slices.Equal(got, values) {
				t.Fatalf("%q, -column %s: got %q, %v", text, column, got, err)
			}
		}
	})
}

// FuzzRecords reads any text as a file, and also as a value that the standard library has written.
func FuzzRecords(f *testing.F) {
	const nested = `{"a":[{"name":["x",{"b":-1e3}]}],"c":null}`
	for _, seed := range []string{beastTable(','), nested, "x = [[1],2]", "\"\n,"} {
		f.Add(seed, "name")
		f.Add(seed, "1")
	}
	f.Fuzz(func(t *testing.T, text, column string) {
		values, _, _ := read("-", text, Options{Column: column, Label: "file"})
		if slices.ContainsFunc(values, isBlank) {
			t.Errorf("got a blank value among %q", values)
		}
		if isBlank(text) || strings.Contains(text, "\r") || !utf8.ValidString(text+column) {
			return
		}
		record, _ := json.Marshal(map[string]any{"a": []string{column}, "wanted": text})
		row := []string{"x" + column, text}
		for _, file := range []string{
			tableOf(',', []string{"a", "wanted"}, row, row), fmt.Sprintf("%s\n%[1]s", record),
			fmt.Sprintf(`{"all": [%s, %[1]s]}`, record),
		} {
			if got, _, err := read("-", file, Options{Column: "wanted"}); !slices.Equal(got, []string{text, text}) {
				t.Errorf("%q gave %q, %v", file, got, err)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	notes := strings.Repeat("a few words ", 20)
	for name, format := range map[string]string{
		"a.csv": "%d,beast%[1]d,%q\n", "a.jsonl": `{"1": %d, "2": "beast%[1]d", "3": %q}` + "\n",
	} {
		var text []byte
		for i := range 100_000 {
			text = fmt.Appendf(text, format, i, notes)
		}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := readRecords(name, bytes.NewReader(text), Options{Column: "2"}, ignore); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAProgramThatNeverEndsIsStopped(t *testing.T) {
	run := func(ctx context.Context, program string, memory int64) error {
		file := File{Name: "a.json", Bytes: strings.NewReader("{}")}
		visitor := Visitor{Record: func(Record) error { return nil }, Memory: memory}
		_, err := Read(ctx, file, Options{JQ: program}, visitor)
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := run(ctx, "def f: f; f", 1<<40); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v from an endless loop", err)
	}
	err := run(t.Context(), "[repeat(1)]", 100<<20)
	if err == nil || !strings.Contains(err.Error(), "100 MiB of memory") {
		t.Errorf("got %v from an endless array", err)
	}
}

func TestSubtitlesKeepWhatLooksLikeMarkup(t *testing.T) {
	const times = "00:00:01,000 --> 00:00:02,000\n"
	for text, want := range map[string]string{
		"1\n@1984\n\n2\n@<i>a</i> <b>b</b>\n\nc --> d\n\n3\n@7":               "1984\na b\nc --> d\n7\n",
		"WEBVTT\n\n@ \nso<00:01.5><c> far</c>\n\n@so far\n \n\n@so far\nso\n": "so far\nso\n",
		"1\n@a\n\n2\n00:00:-1,000 -> 00:00:02,000\nif a<b and c>d":            "a\nif a<b and c>d\n",
		"WEBVTT\n\n@42\n\n@STYLE is 1 < 2 &amp; 3 > 2\n":                      "42\nSTYLE is 1 < 2 & 3 > 2\n",
	} {
		text = strings.ReplaceAll(text, "@", times)
		if got, _, err := read("a.srt", text, Options{}); !slices.Equal(got, []string{want}) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

// FuzzFilters checks that a value comes through each format's markup, whatever is in that markup.
func FuzzFilters(f *testing.F) {
	f.Add("a name", uint8(3))
	f.Fuzz(func(t *testing.T, markup string, length uint8) {
		for _, name := range []string{"a.smi", "a.fasta", "a.srt"} {
			_, _, _ = read(name, markup, Options{}) // It must not panic.
		}
		markup, value := strings.ReplaceAll(markup, "\n", " "), strings.Repeat("CN", int(length)+1)
		for name, text := range map[string]string{
			"a.smi":   "#" + markup + "\n" + value + " " + markup,
			"a.fasta": ">" + markup + "\n" + value[:1] + "\n;" + markup + "\n" + value[1:],
			"a.vtt":   "WEBVTT\n\nNOTE " + markup + "\n\n00:01.0 --> 00:02.0 " + markup + "\n" + value,
		} {
			if got, _, err := read(name, text, Options{}); !slices.Equal(got, []string{value + "\n"}) {
				t.Errorf("%q gave %q, %v", text, got, err)
			}
		}
	})
}
