package format

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/charrnn/charrnn/data/corpus/internal/source"
	"github.com/charrnn/charrnn/data/quote"
)

// heldPartBytes is the largest part of a workbook that is held in memory. A larger one is unpacked to the disk.
const heldPartBytes = 4 << 20

// readWorkbook reads a sheet as a table, with each cell as a spreadsheet shows it.
func readWorkbook(r *reading, path string) error {
	found, err := r.surveyArchive(path)
	if err != nil {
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
	sheet, err := r.openSheet(book, found.hasMergedRows)
	defer sheet.close()
	if err != nil {
		return r.damaged(err)
	}
	if err := sheet.findHeader(); err != nil {
		return err
	}
	err = r.useRows(sheet)
	if err == nil && found.lacksResults && r.layout.Skipped > 0 {
		err = errors.New("some rows have no value, and it has formulas that were never calculated; " +
			"open it in a spreadsheet, and save it again")
	}
	return err
}

// survey is what excelize's stream of rows does not show.
type survey struct {
	hasMergedRows bool // Some cells are merged downwards.
	lacksResults  bool // Some formulas have no stored result, as when a program has written them.
}

// surveyArchive also tests the size and the checksums, since excelize takes a damaged sheet for a shorter one.
func (r *reading) surveyArchive(path string) (found survey, err error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return found, fmt.Errorf("%w\nif it has a password, or is an .xls file, save it as a plain .xlsx file",
			r.damaged(err))
	}
	defer archive.Close()
	if err := source.CheckUnpacked(&archive.Reader); err != nil {
		return found, err
	}
	for _, part := range archive.File {
		opened, err := part.Open()
		if err == nil && strings.Contains(part.Name, "worksheets/") {
			err = found.addSheet(bufio.NewReader(opened))
		} else if err == nil {
			_, err = io.Copy(io.Discard, opened)
		}
		if err != nil {
			return found, r.damaged(err)
		}
	}
	return found, nil
}

var mergedRange = regexp.MustCompile(`^<mergeCell ref="[A-Z]+(\d+):[A-Z]+(\d+)"`)

// addSheet looks at each tag of a sheet, with the text before it. That is many times faster than parsing its XML.
func (s *survey) addSheet(sheet *bufio.Reader) error {
	var isText, awaitsResult bool // Both are of the current cell. A text may be empty by right.
	for {
		piece, err := sheet.ReadSlice('>')
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		case bytes.HasPrefix(piece, []byte("<c ")):
			isText, awaitsResult = bytes.Contains(piece, []byte(`t="str"`)), false
		case bytes.HasSuffix(piece, []byte("</f>")):
			awaitsResult = !isText
		case bytes.HasSuffix(piece, []byte("</v>")) && piece[0] != '<':
			awaitsResult = false
		case bytes.HasSuffix(piece, []byte("</c>")):
			s.lacksResults = s.lacksResults || awaitsResult
		case bytes.HasPrefix(piece, []byte("<mergeCell ")):
			rows := mergedRange.FindSubmatch(piece)
			s.hasMergedRows = s.hasMergedRows || rows != nil && !bytes.Equal(rows[1], rows[2])
		}
	}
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
