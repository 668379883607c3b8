package data

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

// headLength is how much of a text's start is searched for signs of its format.
const headLength = 16 << 10

const gzipMagic = "\x1f\x8b\x08"

// formats are files that get mistaken for plain text. The first match counts.
var formats = []struct {
	offset       int
	magic        string
	mentions     string // somewhere in the head
	what, advice string
}{
	{0, "%PDF-", "", "a PDF document", "save it as plain text"},
	{0, "PK\x03\x04", "word/", "a Word document (.docx)", "save it as plain text"},
	{0, "PK\x03\x04", "xl/", "a spreadsheet (.xlsx)", saveAsCSV},
	{0, "PK\x03\x04", "opendocument.spreadsheet", "a spreadsheet (.ods)", saveAsCSV},
	{0, "PK\x03\x04", "[Content_Types].xml", "an Office document (.docx, .xlsx or .pptx)", "save it as plain text"},
	{0, "PK\x03\x04", "application/vnd.oasis.opendocument", "an OpenDocument file", "save it as plain text"},
	{0, "PK\x03\x04", "application/epub+zip", "an EPUB book", "convert it to plain text"},
	{0, "PK\x03\x04", "", "a zip archive", "unpack it"},
	{0, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "", "an Office document (.doc, .xls or .ppt)", "save it as plain text"},
	{0, gzipMagic, "", "a gzip file", "unpack it"},
	{4, "1AY&SY", "BZh", "a bzip2 file", "unpack it"},
	{0, "\xfd7zXZ\x00", "", "an xz file", "unpack it"},
	{0, "\x28\xb5\x2f\xfd", "", "a Zstandard file", "unpack it"},
	{0, "7z\xbc\xaf\x27\x1c", "", "a 7-Zip archive", "unpack it"},
	{0, "Rar!\x1a\x07", "", "a RAR archive", "unpack it"},
	{257, "ustar", "\x00", "a tar archive", "unpack it"},
	{0, "\x89PNG\r\n", "", "a PNG image", "give a text file"},
	{0, "\xff\xd8\xff", "\x00", "a JPEG image", "give a text file"},
	{0, "\x89HDF\r\n", "", "an HDF5 file, in which torch-rnn keeps a text as ids", giveTheText},
	{0, "\x04\x00\x00\x00\x01\x00\x00\x00", "torch.", "a Torch file, such as the data.t7 in which char-rnn keeps a text as ids", giveTheText},
	{0, "\x03\x00\x00\x00\x01\x00\x00\x00", "", "a Torch file, such as char-rnn's vocab.t7 or a checkpoint", giveTheText},
	{0, "\x93NUMPY", "", "a NumPy array", giveTheText},
	{8, `{"__metadata__":`, "\x00", "a safetensors checkpoint", "give it to -init_from or -resume, and a text to -data"},
	{0, "PAR1\x15", "", "a Parquet table", saveAsCSV},
	{0, "SQLite format 3\x00", "", "an SQLite database", saveAsCSV},
}

const (
	saveAsCSV   = "save it as CSV and choose a column with -column"
	giveTheText = "give the text that it was made from"
)

// checkFormat refuses a file whose head shows that it is no plain text.
func checkFormat(name string, head []byte) error {
	for _, f := range formats {
		if bytes.HasPrefix(head[min(f.offset, len(head)):], []byte(f.magic)) && bytes.Contains(head, []byte(f.mentions)) {
			return fmt.Errorf("%s is %s, not plain text; %s", name, f.what, f.advice)
		}
	}
	return nil
}

// content is what a file holds.
type content struct {
	io.Reader
	head     []byte // the first headLength bytes that Reader gives
	unpacked bool   // from gzip
}

// openContent unpacks r if it is gzipped, unless it is to be read as bytes.
func openContent(r io.Reader, encoding string) (content, error) {
	c, err := readHead(r, headLength)
	if err != nil || encoding == encodingBytes || !bytes.HasPrefix(c.head, []byte(gzipMagic)) {
		return c, err
	}
	unpacker, err := gzip.NewReader(bufio.NewReaderSize(c, blockLength))
	if err != nil {
		return content{}, damagedGzip(err)
	}
	c, err = readHead(gzipReader{unpacker}, headLength)
	c.unpacked = true
	return c, err
}

// readHead looks ahead in r. It never reads past an end of input, which at a terminal would wait
// for a second one.
func readHead(r io.Reader, length int64) (content, error) {
	head, err := io.ReadAll(io.LimitReader(r, length))
	if int64(len(head)) < length {
		return content{Reader: bytes.NewReader(head), head: head}, err
	}
	return content{Reader: io.MultiReader(bytes.NewReader(head), r), head: head}, err
}

type gzipReader struct{ source *gzip.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedGzip(err)
	}
	return n, err
}

func damagedGzip(err error) error {
	return fmt.Errorf("%w (%w)", errDamagedGzip, err)
}
