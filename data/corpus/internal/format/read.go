package format

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/quote"
)

// File is a file to read.
type File struct {
	Name  string
	Path  string    // It is empty unless the file lies on the disk by itself.
	Bytes io.Reader // Read takes them all, even where it could go by Path.
}

// Record is a value that is not blank. Its slices are valid only during the call that gets it.
type Record struct {
	Value []byte
	// Label is nil if no column gives labels. That is so if Options.Label is empty, or is "file" and no column is.
	Label  []byte
	Weight float64 // It is over 0, and is 1 without Options.Weight.
	IsItem bool    // It comes of an item that has been cut already.
}

// Visitor takes what a file holds. Its errors are returned as they are.
type Visitor struct {
	Text   func(decoded *bufio.Reader) error
	Record func(Record) error
	// Splitter cuts a text into the items that a jq program runs on.
	Splitter data.Splitter
	// Memory is the most bytes that a jq program may take, with its document.
	Memory int64
}

// Layout says how a file was read.
type Layout struct {
	Format     string
	Sheet      string
	Delimiter  rune     // It is 0 for a table of one column.
	HeaderLine int      // It is 0 for a table without a header.
	Header     []string // It holds the names of a table's columns.
	Arrays     []string // It holds the paths of the JSON arrays that gave values.
	Skipped    int      // It counts the records without a value in the column, or with a weight of 0.
}

// String describes the layout for the summary, such as `csv, parted by ";", header on line 3`.
func (l Layout) String() string {
	text := l.Format
	if l.Sheet != "" {
		text += ", sheet " + quote.Start(l.Sheet)
	}
	if l.Delimiter != 0 {
		text += ", parted by " + strconv.Quote(string(l.Delimiter))
	}
	switch {
	case l.HeaderLine > 0:
		text += fmt.Sprintf(", header on line %d", l.HeaderLine)
	case l.Format == CSV || l.Format == workbook:
		text += ", no header"
	case len(l.Arrays) > 0:
		text += ", records in " + quote.Names(l.Arrays)
	}
	return text
}

// TextBytes is the size of the buffer of the reader that Visitor.Text gets.
const TextBytes = 64 << 10

// Read passes the visitor a file's text or, if it has records or there is a jq program, its values.
func Read(ctx context.Context, file File, o Options, visitor Visitor) (Layout, error) {
	r := &reading{ctx: ctx, options: o, ending: ending(file.Name), visitor: visitor}
	_, r.byNumber = columnNumber(o.tableColumn())
	r.fields = newFields(r)
	stop, err := r.startProgram()
	if err != nil {
		return Layout{}, err
	}
	defer stop()

	format := Of(file.Name, o)
	r.layout.Format = format.Name
	switch {
	case o.Sheet != "" && format.Name != workbook:
		err = errors.New("it is not named as a workbook, so it has no sheets; leave out -sheet, or give -format xlsx")
	case format.IsBinary():
		err = r.readBinary(file, format)
	default:
		err = r.readDecoded(data.DecodeRecords(file.Bytes, o.Encoding), format)
	}
	if err == nil && r.hasLabels && r.values > 0 && r.labelled == 0 {
		err = fmt.Errorf("no record has a label in %q; fill it in, or give another -label", o.Label)
	}
	return r.layout, cmp.Or(err, r.checkForTotal())
}

// The lines of logs and chats start with a bracket too, so a jq program gets JSON only if that is beyond doubt.
var plainJSONStart = regexp.MustCompile(assignment + `\s*(\{\s*"|\[\s*["{])`)

// readDecoded reads a file that is text. The format may be the zero one.
func (r *reading) readDecoded(decoded io.Reader, format Format) error {
	if format.Name == "" && r.program != nil && !isGiven(r.options.Delimiter) {
		text := bufio.NewReader(decoded)
		_, _ = text.Peek(1) // A fault shows again below.
		arrived, _ := text.Peek(text.Buffered())
		decoded, format = text, Named(Text)
		if plainJSONStart.Match(arrived) {
			format = Named(JSON)
		}
	}
	if format.Name != "" && !format.HasRecords() {
		return r.readPlain(decoded, format)
	}
	if err := r.readHead(bufio.NewReader(decoded), format.Name != CSV); err != nil {
		return err
	}
	if format.Name == "" && jsonStart.MatchString(r.head) {
		format = Named(JSON)
	}
	r.layout.Format = cmp.Or(format.Name, CSV)
	if isBlank(r.head) {
		return nil
	}
	return Named(r.layout.Format).readText(r)
}

// readHead sets head and rest. A line that is a whole object shows enough for a program, and two such lines show
// JSON Lines, so the records of a pipe need not wait for more.
func (r *reading) readHead(text *bufio.Reader, mayBeJSON bool) error {
	var head strings.Builder
	r.rest = text
	for lines := 1; mayBeJSON; lines++ {
		line, err := text.ReadSlice('\n')
		head.Write(line)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		mayBeJSON = err == nil && line[0] == '{' && json.Valid(line)
		if mayBeJSON && (lines == 2 || r.program != nil) {
			r.head = head.String()
			return nil
		}
	}
	_, err := io.Copy(&head, io.LimitReader(text, int64(maxRecordBytes-head.Len())))
	r.head = head.String()
	return err
}

// readPlain reads a format that has no records, from the line after any header on.
func (r *reading) readPlain(decoded io.Reader, format Format) error {
	r.layout.Format = format.Name
	r.layout.HeaderLine, _ = r.options.headerLine()
	if r.options.Column != "" && r.program == nil {
		return fmt.Errorf("it is read as %s, which has no columns; leave out -column", format.Name)
	}
	text := bufio.NewReaderSize(data.Compose(decoded, r.options.Encoding), TextBytes)
	if err := skipLines(text, r.layout.HeaderLine); err != nil {
		return err
	}
	if format.filter != nil {
		text = bufio.NewReaderSize(newFiltered(text, format.filter(), r.layout.HeaderLine), TextBytes)
	}
	if r.program == nil {
		return r.visitor.Text(text)
	}
	r.isCut = true
	number := 0
	err := r.visitor.Splitter.Split(text, func(item []byte) error {
		number++
		input := string(item)
		return r.run(input, func() string { return fmt.Sprintf("item %d (%s)", number, quote.Start(input)) })
	})
	return cmp.Or(err, r.fields.finish())
}

func skipLines(text *bufio.Reader, lines int) error {
	for lines > 0 {
		_, err := text.ReadSlice('\n')
		switch {
		case err == nil:
			lines--
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
	return nil
}
