package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
)

func (f textFolder) write(name, content string) {
	f.Helper()
	f.check(os.MkdirAll(filepath.Dir(filepath.Join(f.dir, name)), 0o750))
	f.check(os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o600))
}

// weights trains on a corpus in a new folder, and returns the model's vocabulary and parameters.
func (f textFolder) weights(corpus string) string {
	f.Helper()
	f.check(os.RemoveAll(filepath.Join(f.dir, "cv")))
	f.run(0, "", strings.Replace(trainOnText, "-data text.txt", corpus, 1))
	c, err := loadLatest(filepath.Join(f.dir, "cv"))
	f.check(err)
	return fmt.Sprint(c.Vocab.Symbols(), checkpoints.HashItems(fmt.Sprint(c.Params)))
}

// zipOf holds files, whose names and contents alternate.
func zipOf(t *testing.T, files ...string) string {
	t.Helper()
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	for pair := range slices.Chunk(files, 2) {
		file, err := w.Create(pair[0])
		if err == nil {
			_, err = file.Write([]byte(pair[1]))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.String()
}

func gzipOf(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

// workbookOf has a sheet of notes, and then the sheet Data with these rows.
func workbookOf(t *testing.T, rows [][]any) string {
	t.Helper()
	book := excelize.NewFile()
	_, err := book.NewSheet("Data")
	err = errors.Join(err, book.SetCellStr("Sheet1", "A1", "See the next sheet"))
	for i, row := range rows {
		err = errors.Join(err, book.SetSheetRow("Data", fmt.Sprint("A", i+1), &row))
	}
	var file strings.Builder
	if err := errors.Join(err, book.Write(&file)); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

type peptide struct {
	Image []byte `parquet:"image"`
	Chain struct {
		Letters []string `parquet:"letters,list"`
	} `parquet:"chain"`
	Name  *string `parquet:"name,optional"`
	Count int32   `parquet:"count"`
}

func parquetOf(t *testing.T, values []string, counts ...int32) string {
	t.Helper()
	rows := make([]peptide, len(values)+1) // The last has no value.
	for i, value := range values {
		rows[i].Image, rows[i].Chain.Letters, rows[i].Name = []byte{0xff, 0xd8}, []string{value}, &value
	}
	for i, count := range counts {
		rows[i].Count = count
	}
	var file bytes.Buffer
	err := parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(25), parquet.Compression(&parquet.Snappy))
	if err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// chains are both molecules and sequences.
func chains() (values []string) {
	for i := range 60 {
		values = append(values, strings.NewReplacer("0", "C", "1", "N").Replace(fmt.Sprintf("CO%bSC", i)))
	}
	return values
}

func eachAs(format string, values []string) string {
	var text strings.Builder
	for i, value := range values {
		text.WriteString(strings.NewReplacer("$0", value, "$1", value[:3], "$2", value[3:], "$n", fmt.Sprint(i+1)).
			Replace(format))
	}
	return text.String()
}

func TestEachFormatGivesTheModelOfThePlainList(t *testing.T) {
	values := chains()
	plain := eachAs("$0\n", values)
	rows := [][]any{{"Chains"}, {}, {"id", " NAME"}}
	for i, value := range values {
		rows = append(rows, []any{i, value}, []any{nil, nil, nil, "a note beside the table"})
	}
	book, table := workbookOf(t, rows), parquetOf(t, values)
	const times = "00:00:01,000 --> 00:00:02,500"
	f := newTextFolder(t, plain)
	asList, asText := f.weights("text.txt -lines"), f.weights("text.txt")
	for _, c := range []struct{ name, content, command, want string }{
		{"a.xlsx", book, "a.xlsx -sheet data -column name", asList},
		{"a.xlsx.gz", gzipOf(book), "a.xlsx.gz -sheet Data -header 3 -column 2", asList},
		{"book", book, "book -format xlsx -sheet Data -jq .NAME", asList},
		{"a.parquet", table, "a.parquet -column NAME", asList},
		{"shards/a.parquet", table, "shards -column chain.letters", asList},
		{"a.parquet", table, "a.parquet -jq .chain.letters[]", asList},
		{"a.zip", zipOf(t, "set/a.parquet", table, "__MACOSX/set/._a.parquet", "x"), "a.zip -column 3", asList},
		{"a.smi", "# Made up\nsmiles id\n" + eachAs("$0\tM$n\r\n", values), "a.smi", asList},
		{"a.SMI", eachAs("\"$0\",M $n\n\n", values), "a.SMI", asList},
		{"a.fa.gz", gzipOf(eachAs(">chain $n\n; a comment\n$1\n$2 \n\n", values)), "a.fa.gz", asList},
		{"a.fasta", eachAs(">$n\n$0\n", values), "a.fasta -lines 0", asText},
		{"a.srt", "\uFEFF" + eachAs("$n\r\n"+times+"\r\n{\\an8}<i>$1</i>$2\r\n\r\n", values), "a.srt", asText},
		{"a.srt", eachAs("$n\n\n"+times+"\n\n$0\n", values), "a.srt -lines", asList},
		{"a.vtt", "WEBVTT\n\n" + eachAs("NOTE a\nnote\n\ncue $n\n00:01.000 --> 00:02.000 line:0\n<v A>$0\n\n", values),
			"a.vtt", asText},
		{"b.zip", zipOf(t, "2.txt", plain[100:], "1.txt", plain[:100], "sub/3.txt", "left out"), "b.zip", asText},
		{"c.zip", zipOf(t, "a/train.txt", plain, "a/test.txt", "held out"), "c.zip/a/train.txt", asText},
		{"a.log", eachAs("[$n] $0\n", values), `a.log -jq splits("\\s")|select(test("^C"))`, asList},
		{"a.csv", "```csv\nname,n\n" + eachAs("$0,$n\n", values) + "```\n", "a.csv -column name", asList},
	} {
		f.write(c.name, c.content)
		if got := f.weights(c.command); got != c.want {
			t.Errorf("%s gives another model than the plain file", c.command)
		}
	}
}

func TestWeightsAreRepeats(t *testing.T) {
	values, counts := chains(), []int32{7, 1200, 3}
	counts = append(counts, slices.Repeat([]int32{1}, len(values)-len(counts))...)
	repeated, table := "", "name,count\nunwanted,0\n"
	for i, value := range values {
		repeated += strings.Repeat(value+"\n", int(counts[i]))
		table += fmt.Sprintf("%s,\"%s\"\n", value, strings.Replace(fmt.Sprint(counts[i]), "1200", "1,200", 1))
	}
	f := newTextFolder(t, repeated)
	f.write("a.csv", table)
	f.write("a.parquet", parquetOf(t, values, counts...))
	want := f.weights("text.txt -lines")
	f.same(f.weights("a.csv -column name -weight count"), want)
	f.same(f.weights("a.parquet -column name -weight count"), want)
}

func TestASheetIsReadAsItIsMeant(t *testing.T) {
	f, book := newTextFolder(t, ""), excelize.NewFile()
	percent, err := book.NewStyle(&excelize.Style{NumFmt: 9})
	f.check(errors.Join(err, book.SetSheetRow("Sheet1", "A1", &[]any{"name", "kind", "share", "sum"})))
	for i, value := range chains() {
		f.check(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+2), &[]any{value, nil, 0.004}))
	}
	f.check(errors.Join(
		book.SetCellStyle("Sheet1", "C2", "C61", percent), book.SetCellStr("Sheet1", "B2", "merged"),
		book.MergeCell("Sheet1", "B2", "B61"), book.SaveAs(filepath.Join(f.dir, "a.xlsx"))))
	const train = "train -backend cpu -rnn_size 8 -max_iters 1 "
	f.run(0, `(?s)weights: 0.24 in all.*labels: "merged" 10485\d\d`,
		train+"a.xlsx -column name -label kind -weight share")

	original, err := zip.OpenReader("testdata/cases/pets.xlsx")
	f.check(err)
	defer original.Close()
	var parts []string
	for _, part := range original.File {
		content, err := fs.ReadFile(original, part.Name)
		f.check(err)
		firstName := regexp.MustCompile(`<c r="A2".*?</c>`)
		parts = append(parts, part.Name, firstName.ReplaceAllString(string(content), `<c r="A2"><f>B2</f><v /></c>`))
	}
	f.write("b.xlsx", zipOf(t, parts...))
	f.run(1, "formulas that were never calculated", train+"b.xlsx -column name")
}

func TestParquetsMapsAndTimesAreText(t *testing.T) {
	type row struct {
		Names map[string]*string `parquet:"names"`
		Day   int32              `parquet:"day,date"`
		At    int64              `parquet:"at,timestamp(microsecond)"`
	}
	f := newTextFolder(t, string(words(5000)))
	f.train("")
	rows := []row{{map[string]*string{"k": new("cat")}, 18262, 1577836801_500000}}
	f.check(parquet.WriteFile(filepath.Join(f.dir, "a.parquet"), rows))
	got := f.run(0, "", `eval cv a.parquet -by line -jq [.names.k,.day,.at]|join("_")`)
	if !strings.HasSuffix(got, "\tcat_2020-01-01_2020-01-01T00:00:01.5Z\n") {
		t.Errorf("got %q", got)
	}
}

func TestSamplesFollowWeightsOfAnySize(t *testing.T) {
	for _, scale := range []float64{1e-3, 1e30} {
		table := fmt.Sprintf("aaa %g\nbbb %g\n", 3*scale, scale)
		f := newTextFolder(t, table+eachAs(fmt.Sprintf("$0 %g\n", scale/1e4), chains()))
		f.run(0, "weights: ", "train text.txt -column 1 -weight 2 -delimiter space -header 0 -backend cpu -val_frac 0 "+
			"-rnn_size 16 -num_layers 1 -seq_length 20 -optim adamw -learning_rate 0.02 -max_iters 150")
		c, err := loadLatest(filepath.Join(f.dir, "cv"))
		f.check(err)
		var items strings.Builder
		options := sample.Options{N: 1000, Length: 20, Temperature: 1}
		f.check(sample.Generate(t.Context(), &items, c, backends.Target{}, options))
		a, b := strings.Count(items.String(), "aaa\n"), strings.Count(items.String(), "bbb\n")
		if a < 670 || a > 810 || b < 190 || b > 310 {
			t.Errorf("weights of 3 to 1, times %g, gave %d and %d of 1000 items", scale, a, b)
		}
	}
}

func TestDamagedAndHugeFilesGetTheirCause(t *testing.T) {
	values := chains()
	var rows [][]any
	for _, value := range values {
		rows = append(rows, []any{value})
	}
	book, table, archive := workbookOf(t, rows), parquetOf(t, values), zipOf(t, "a.txt", string(words(50_000)))
	flip := func(file string, at int) string { return file[:at] + string([]byte{^file[at]}) + file[at+1:] }
	var bomb strings.Builder
	w := zip.NewWriter(&bomb)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "a.txt", Method: zip.Deflate, UncompressedSize64: 5 << 30})
	f := newTextFolder(t, "")
	f.check(errors.Join(err, w.Close()))
	for _, c := range []struct{ name, content, flags, want string }{
		{"a.xlsx", book[:len(book)/2], "-column 1", "damaged, or is not xlsx"},
		{"a.xlsx", flip(book, strings.Index(book, "sheet2.xml")+200), "-sheet Data -column 1", "damaged"},
		{"a.xlsx", bomb.String(), "-column 1", "unpacks to over 4 GiB"},
		{"a.xlsx", book, "-sheet Other", `no sheet "Other".* "Sheet1", "Data"`},
		{"a.zip", bomb.String(), "", "unpacks to over 4 GiB"},
		{"a.zip", archive[:len(archive)-30], "", "damaged, or is not a zip"},
		{"a.zip", flip(archive, len(archive)/2), "", "the archive is damaged"},
		{"a.zip", zipOf(t, "train.txt", "a", "test.txt", "b"), "", `a.zip.train.txt -val_data .*a.zip.test.txt`},
		{"a.parquet", table[:len(table)-9], "-column name", "damaged, or is not parquet"},
		{"a.parquet", table, "-column image", "row 1 holds bytes that are not UTF-8"},
		{"a.parquet", parquetOf(t, []string{strings.Repeat("x", 17<<20)}), "-column name", "row 1 has .* over 16"},
		{"a.fasta", "ACGT\n>a\nACGT\n", "", "line 1 comes before"},
		{"a.smi", "My molecules\nCCO\n", "", "line 1 does not start with a molecule.*-header"},
		{"a.smi", "1\tCCO\n", "", "line 1 does not start with a molecule.*-column"},
		{"a.srt", "Only words\n", "", "has no cue.*-format text"},
		{"a.csv", "Pets\n\nname\nann\nbo\n", "", "line 1 stands apart.*-header 3"},
		{"a.csv", "name;n\nann;1.234\n", "-column name -weight n", `line 2 has "1.234" under -weight`},
		{"a.csv", "name,n\nann,-1\n", "-column name -weight n", `line 2 has "-1" under -weight`},
		{"a.csv", "name,n\n" + records("a%d,2", 20) + "Sum,40\n", "-column name -weight n", `line 22 \("Sum"\) weighs`},
		{"a.csv", "ann,5\nbo,4\n", "-column 1 -weight 2", "line 1 has a number under -weight.*-header 0"},
	} {
		f.write(c.name, c.content)
		f.run(1, c.want, "train -backend cpu -max_iters 1 "+c.name+" "+c.flags)
	}
}

// The items are worked out here without jq.
func TestTheManualsProgramsGiveTheRightItems(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the manual's commands are for sh")
	}
	manual, err := os.ReadFile("../../docs/data.md")
	f := newTextFolder(t, records("%d", 60))
	f.check(errors.Join(err, os.CopyFS(f.dir, os.DirFS("testdata/cases"))))
	f.write("server.log", records("2026-01-02 03:04:05,678 job %d ended", 20)+"[2026-01-02T03:04:05Z] 7 left\n")
	f.write("notes.csv", "id,note\n"+
		records("1,Ring +1 (555) 010-7788 or mail a.b@corp.example. Order %d goes to 12 Old Mill Road", 30))
	f.weights("text.txt -lines")
	wanted := map[string]struct {
		count int
		item  string // Every item matches it.
	}{
		"chat.zip":        {97, `^[a-z ]+(\\nand then it rains)?$`},
		"telegram.json":   {46, `^[a-z ]+$`},
		"pairs.json":      {60, `^Q: [a-z ]+\?\\nA: [a-z ]+\.$`},
		"namecounts.json": {200, `^[A-Z][a-z]+$`},
		"server.log":      {21, `^(job \d+ ended|7 left)$`},
		"notes.csv":       {30, `^Ring PHONE or mail EMAIL\. Order \d+ goes to ADDRESS$`},
	}
	shell := func(line string) string {
		command := exec.CommandContext(t.Context(), "sh", "-c", line)
		command.Dir = f.dir
		output, err := command.Output()
		f.check(err)
		return string(output)
	}
	commandLine := regexp.MustCompile(`(?m)^charrnn train ((\S+) .*)$`)
	for _, found := range commandLine.FindAllStringSubmatch(string(manual), -1) {
		want := wanted[found[2]]
		delete(wanted, found[2])
		start := shell(found[0] + " -json -backend cpu -rnn_size 8 -max_iters 1 -checkpoint_dir other")
		lines := strings.Split(shell("charrnn eval cv -by line "+strings.TrimSuffix(found[1], " -weight value")), "\n")
		if !strings.Contains(start, fmt.Sprintf(`"items":%d`, want.count)) || len(lines) != want.count+1 {
			t.Errorf("%s gave %d items, and %.200s", found[2], len(lines)-1, start)
		}
		for _, line := range lines[:len(lines)-1] {
			if item := strings.SplitN(line, "\t", 4)[3]; !regexp.MustCompile(want.item).MatchString(item) {
				t.Errorf("%s gave %q", found[2], item)
			}
		}
	}
	if len(wanted) > 0 {
		t.Errorf("the manual has no line for %v", slices.Collect(maps.Keys(wanted)))
	}
}
