package format

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/charrnn/charrnn/data/corpus/internal/source"
	"github.com/charrnn/charrnn/data/scratch"
)

// readBinary gives a format's library a file on the disk, since those formats keep their index at the end.
// A stream, an archive's member or a gzip file is copied to one first.
func (r *reading) readBinary(file File, format Format) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // The libraries trust some of a file's numbers.
			err = r.damaged(fmt.Errorf("%v", cause))
		}
	}()
	return scratch.With(func(folder string) error {
		r.scratch = folder
		path, err := r.placeOnDisk(file)
		if err != nil {
			return err
		}
		return format.readFile(r, path)
	})
}

// placeOnDisk reads all of a file's bytes, and returns a path that holds them unpacked.
func (r *reading) placeOnDisk(file File) (path string, err error) {
	content := file.Bytes
	switch {
	case strings.EqualFold(filepath.Ext(file.Name), ".gz"):
		content, err = gzip.NewReader(content)
		if err != nil {
			return "", r.damaged(err)
		}
	case file.Path != "":
		_, err = io.Copy(io.Discard, content)
		return file.Path, err
	}
	copied, err := os.Create(filepath.Join(r.scratch, "copy"))
	if err != nil {
		return "", err
	}
	size, err := io.Copy(copied, io.LimitReader(content, source.MaxUnpacked+1))
	if size > source.MaxUnpacked {
		err = source.ErrUnpacked
	}
	return copied.Name(), errors.Join(err, copied.Close())
}

// damaged words a library's complaint about a file.
func (r *reading) damaged(cause error) error {
	return fmt.Errorf("it is damaged, or is not %s (%w); fetch or save it again, or give another -format",
		r.layout.Format, cause)
}
