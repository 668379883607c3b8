package format

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/charrnn/charrnn/data/corpus/internal/source"
	"github.com/charrnn/charrnn/data/quote"
)

// heldPartBytes is the largest part of a workbook that is held in memory. A larger one is unpacked to the disk.
const heldPartBytes = 4 << 20

// readWorkbook reads a sheet as a table, with each cell as a spreadsheet shows it.
func readWorkbook(r *reading, path string) error {
	if err := r.checkArchive(path); err != nil {
		return err
	}
	book, err := excelize.OpenFile(path, excelize.Options{UnzipXMLSizeLimit: heldPartBytes, TmpDir: r.scratch})
	if err != nil {
		return r.damaged(err)
	}
	defer book.Close()
	r.layout.Sheet, err = chooseSheet(book, r.options.Sheet)
	if err != nil {
		return err
	}
	rows, err := book.Rows(r.layout.Sheet)
	if err != nil {
		return r.damaged(err)
	}
	defer rows.Close()
	sheet := &sheetReader{reading: r, rows: rows}
	if err := sheet.findHeader(); err != nil {
		return err
	}
	return r.useRows(sheet)
}

// checkArchive tests the size and the checksums, since excelize takes a damaged sheet for a shorter one.
func (r *reading) checkArchive(path string) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("%w\nif it has a password, or is an .xls file, save it as a plain .xlsx file", r.damaged(err))
	}
	defer archive.Close()
	if err := source.CheckUnpacked(&archive.Reader); err != nil {
		return err
	}
	for _, part := range archive.File {
		opened, err := part.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, opened)
		}
		if err != nil {
			return r.damaged(err)
		}
	}
	return nil
}

// chooseSheet returns the sheet of a name or, for "", the first that is not hidden.
func chooseSheet(book *excelize.File, name string) (string, error) {
	sheets := book.GetSheetList()
	found := indexOfName(sheets, name)
	if name == "" {
		found = slices.IndexFunc(sheets, func(sheet string) bool {
			isVisible, _ := book.GetSheetVisible(sheet) // The name is the workbook's own.
			return isVisible
		})
	}
	switch {
	case len(sheets) == 0:
		return "", errors.New("it has no sheets, so it is not a workbook; save it as one, or as CSV")
	case found < 0:
		return "", fmt.Errorf("it has no sheet %q; give -sheet one of %s", name, quote.Names(sheets))
	}
	return sheets[found], nil
}

// sheetReader gives the rows of a sheet that are not empty.
type sheetReader struct {
	*reading
	rows     *excelize.Rows
	passed   int           // It counts the rows that have been taken from the sheet.
	ahead    []numberedRow // These have been taken, but not yet given.
	lastLine int
}

type numberedRow struct {
	line  int
	cells []string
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
		cells, err := s.rows.Columns()
		if err != nil {
			return s.damaged(fmt.Errorf("row %d: %w", s.passed, err))
		}
		if len(withoutPadding(cells)) > 0 {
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
