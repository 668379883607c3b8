package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/xuri/excelize/v2"
)

// sheetReader gives the rows of a sheet that are not empty.
type sheetReader struct {
	*reading
	rows     *excelize.Rows
	raw      *excelize.Rows       // It runs beside rows, if numbers are needed as they are stored.
	merged   map[int][]mergedCell // These fill each row below the first of a merged range.
	passed   int                  // It counts the rows that have been taken from the sheet.
	ahead    []numberedRow        // These have been taken, but not yet given.
	lastLine int
}

type numberedRow struct {
	line  int
	cells []string
}

type mergedCell struct {
	column int
	value  string
}

// openSheet opens the layout's sheet. The result must be closed, even after an error.
func (r *reading) openSheet(book *excelize.File, hasMergedRows bool) (s *sheetReader, err error) {
	s = &sheetReader{reading: r, merged: map[int][]mergedCell{}}
	s.rows, err = book.Rows(r.layout.Sheet)
	if err == nil && (r.options.Weight != "" || r.program != nil) {
		s.raw, err = book.Rows(r.layout.Sheet)
	}
	if err != nil || !hasMergedRows {
		return s, err
	}
	ranges, err := book.GetMergeCells(r.layout.Sheet) // This takes the whole sheet into memory.
	for _, cells := range ranges {
		column, top, _ := excelize.CellNameToCoordinates(cells.GetStartAxis()) // A faulty range fills nothing.
		_, bottom, _ := excelize.CellNameToCoordinates(cells.GetEndAxis())
		for row := top + 1; row <= bottom && column > 0; row++ {
			s.merged[row] = append(s.merged[row], mergedCell{column - 1, cells.GetCellValue()})
		}
	}
	return s, err
}

func (s *sheetReader) close() {
	for _, rows := range []*excelize.Rows{s.rows, s.raw} {
		if rows != nil {
			_ = rows.Close() // It was only read.
		}
	}
}

// formattedNumber matches a number as a cell's format may show it, such as 1,200 or 12%, but no date and no code
// such as 007.
var formattedNumber = regexp.MustCompile(`^[-(\p{Sc} ]*(0|[1-9][\d,]*)(\.\d+)?[%)\p{Sc} ]*$`)

// cells returns the current row.
func (s *sheetReader) cells() ([]string, error) {
	cells, err := s.rows.Columns()
	if err == nil && s.raw != nil && s.raw.Next() {
		var stored []string
		stored, err = s.raw.Columns(excelize.Options{RawCellValue: true})
		for i, shown := range cells {
			if formattedNumber.MatchString(shown) && plainNumber.MatchString(cellAt(stored, i)) {
				cells[i] = stored[i]
			}
		}
	}
	if len(withoutPadding(cells)) == 0 {
		return nil, err
	}
	for _, cell := range s.merged[s.passed] {
		cells = append(cells, make([]string, max(cell.column+1-len(cells), 0))...)
		cells[cell.column] = cell.value
	}
	return cells, err
}

func (s *sheetReader) recordLine() int { return s.lastLine }

func (s *sheetReader) read() ([]string, error) {
	if len(s.ahead) == 0 {
		if err := s.readAhead(); err != nil {
			return nil, err
		}
	}
	row := s.ahead[0]
	s.ahead, s.lastLine = s.ahead[1:], row.line
	return row.cells, nil
}

func (s *sheetReader) readAhead() error {
	for s.ctx.Err() == nil && s.rows.Next() {
		s.passed++
		cells, err := s.cells()
		if err != nil {
			return s.damaged(fmt.Errorf("row %d: %w", s.passed, err))
		}
		if cells != nil {
			s.ahead = append(s.ahead, numberedRow{s.passed, cells})
			return nil
		}
	}
	if err := s.rows.Error(); err != nil {
		return s.damaged(err)
	}
	return cmp.Or(s.ctx.Err(), io.EOF)
}

// findHeader sets the layout's header line, and drops the rows above it.
func (s *sheetReader) findHeader() (err error) {
	start, fixed := s.options.headerLine()
	for err == nil && len(s.ahead) < topRows {
		err = s.readAhead()
		if s.passed < start {
			s.ahead = nil
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if len(s.ahead) == 0 {
		return fmt.Errorf("its sheet %q has no rows from line %d on; choose another with -sheet",
			s.layout.Sheet, max(start, 1))
	}
	var shapes []rowShape
	for _, row := range s.ahead {
		shapes = append(shapes, shapeOf(row.cells, row.line, s.headerName()))
	}
	header := shapes[0]
	if !fixed {
		header = headerAmong(shapes)
	}
	s.ahead = s.ahead[slices.Index(shapes, header):]
	if !fixed || start > 0 {
		s.layout.HeaderLine = header.line
	}
	if fixed {
		return nil
	}
	return checkUntitled(shapes, header)
}
