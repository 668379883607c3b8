package format

import (
	"context"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/charrnn/charrnn/data/quote"
)

const (
	// maxRecordBytes also stops a quote that never closes from taking a huge file into memory.
	maxRecordBytes = 16 << 20
	// maxDelimiters bounds a row, since package csv spends 40 bytes on each cell.
	maxDelimiters = 500_000
	// maxWeight leaves room for the sum of any number of weights.
	maxWeight = 1e200
	// maxListed bounds the columns that a refusal shows.
	maxListed = 40
	// labelFile is the label that stands for the file's name, unless a column has that name.
	labelFile = "file"
)

// reading is what every format needs while it reads a file.
type reading struct {
	ctx      context.Context
	options  Options
	visitor  Visitor
	program  *gojq.Code // It is nil without Options.JQ.
	fields   *fields
	byNumber bool // The column is given by its number.
	isCut    bool // The records come of a text's items.
	ending   string
	scratch  string    // A binary format may keep temporary files in this folder.
	head     string    // The text's start is long enough to hold any first record.
	rest     io.Reader // The text goes on here after head.

	layout           Layout
	hasLabels        bool
	values, labelled int
	buffer           []byte
	weight           float64 // It is the sum of the weights so far.
	heaviest         struct {
		weight float64
		where  string
	}
}

// use passes a record to the visitor, unless its value is blank or it counts for nothing.
// where names the record, for an error.
func (r *reading) use(value, label, weight string, where func() string) (err error) {
	record := Record{Weight: 1, IsItem: r.isCut}
	if r.options.Weight != "" && !isBlank(value) {
		record.Weight, err = r.parseWeight(weight)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s %w", where(), err)
	case len(value) > maxRecordBytes:
		return fmt.Errorf("%s has a value of over %d MiB, which is the limit", where(), maxRecordBytes>>20)
	case isBlank(value) || record.Weight == 0:
		r.layout.Skipped++
		return nil
	}
	r.values++
	r.weight += record.Weight
	if r.options.Weight != "" && record.Weight > r.heaviest.weight {
		r.heaviest.weight, r.heaviest.where = record.Weight, fmt.Sprintf("%s (%s)", where(), quote.Start(value))
	}
	r.buffer = append(append(r.buffer[:0], value...), label...)
	record.Value = r.buffer[:len(value):len(value)]
	if r.hasLabels {
		record.Label = r.buffer[len(value):]
	}
	if r.hasLabels && !isBlank(label) {
		r.labelled++
	}
	return r.visitor.Record(record)
}

// checkForTotal refuses a table's row of totals, which would be half of all that is learnt.
func (r *reading) checkForTotal() error {
	const minRows, rounding = 10, 1e-9 // Among fewer rows, one may equal the rest by chance.
	heaviest := r.heaviest
	if r.values < minRows || math.Abs(r.weight-2*heaviest.weight) > rounding*r.weight {
		return nil
	}
	return fmt.Errorf("%s weighs as much as all the others together, as a row of totals does; "+
		"remove it or, if it is an item, change its weight a little", heaviest.where)
}

var (
	withThousands = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	withComma     = regexp.MustCompile(`^\d+,\d+$`)
	withPoints    = regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+$`)
)

// parseWeight reads a number as the file's own kind writes it. Spreadsheets part cells by semicolons where a comma
// is the decimal mark, and there a point may part thousands.
func (r *reading) parseWeight(cell string) (float64, error) {
	number := strings.TrimSpace(cell)
	switch delimiter := r.layout.Delimiter; {
	case delimiter == ';' && withPoints.MatchString(number):
		number = ""
	case delimiter == ';' && withComma.MatchString(number):
		number = strings.Replace(number, ",", ".", 1)
	case (delimiter == ',' || r.layout.Format == workbook) && withThousands.MatchString(number):
		number = strings.ReplaceAll(number, ",", "")
	}
	weight, err := strconv.ParseFloat(number, 64)
	if err != nil || !(weight >= 0 && weight <= maxWeight) {
		return 0, fmt.Errorf("has %s under -weight %s; write a number from 0 to %g there, with no mark between "+
			"thousands", quote.Start(cell), quote.Shell(r.options.Weight), maxWeight)
	}
	return weight, nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// columnNumber returns the index of a column that is given by its number.
func columnNumber(column string) (index int, ok bool) {
	number, err := strconv.Atoi(column)
	return number - 1, err == nil && number > 0
}

// errNoColumn refuses a column that is missing or was not given, and shows those that there are.
// kind is "column" or "field".
func (r *reading) errNoColumn(kind, wanted string, names, examples []string) error {
	otherwise := ", or give -format text to learn the whole file"
	if r.program != nil || r.rest == nil { // Neither what a program gives, nor a binary file, is a text.
		otherwise = ""
	}
	var shown []string
	for i, name := range names[:min(len(names), maxListed)] {
		shown = append(shown, fmt.Sprintf("%s (%s)", quote.Start(name), quote.Start(cellAt(examples, i))))
	}
	if len(names) > maxListed {
		shown = append(shown, "and more")
	}
	list := fmt.Sprintf("the %ss %s", kind, strings.Join(shown, ", "))
	if len(names) == 0 {
		list = "no records"
	}
	if wanted == "" {
		return fmt.Errorf("it has %s; choose one with -column%s", list, otherwise)
	}
	return fmt.Errorf("it has no %s %q; it has %s", kind, wanted, list)
}
