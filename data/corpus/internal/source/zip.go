package source

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// MaxUnpacked is the most bytes that an archive or a workbook may unpack to.
const MaxUnpacked int64 = 4 << 30

// ErrUnpacked refuses an archive that is over MaxUnpacked.
var ErrUnpacked = fmt.Errorf("it unpacks to over %d GiB, which is the limit; unpack it, or save its table as CSV",
	MaxUnpacked>>30)

// CheckUnpacked goes by the sizes that an archive declares, since package zip reads no member past its size.
func CheckUnpacked(archive *zip.Reader) error {
	left := uint64(MaxUnpacked)
	for _, member := range archive.File {
		if member.UncompressedSize64 > left {
			return ErrUnpacked
		}
		left -= member.UncompressedSize64
	}
	return nil
}

// splitArchive cuts a path that is a zip archive, or leads into one, into the archive and the place within it.
func splitArchive(name string) (archive, within string, ok bool) {
	within = "."
	for archive = name; archive != filepath.Dir(archive); archive = filepath.Dir(archive) {
		if strings.EqualFold(filepath.Ext(archive), ".zip") {
			info, err := os.Stat(archive)
			if err == nil && info.Mode().IsRegular() {
				return archive, within, true
			}
		}
		within = path.Join(filepath.Base(archive), within)
	}
	return "", "", false
}

// IsInArchive reports whether a path is a zip archive, or leads into one.
func IsInArchive(name string) bool {
	_, _, ok := splitArchive(name)
	return ok
}

// member is a file in an archive, with its name as a path of package fs.
type member struct {
	*zip.File
	path string
}

// findInArchive takes a zip archive for a folder. An archive that only wraps one folder stands for that.
func (f Finder) findInArchive(source, name, within string) (found Found, err error) {
	archive, err := zip.OpenReader(name)
	if archive == nil { // An odd name is an error too, but does no harm, since nothing is unpacked to the disk.
		return Found{}, fmt.Errorf("cannot read %s: it is damaged, or is not a zip archive (%w); fetch it again",
			name, err)
	}
	found = Found{Source: source, archives: []io.Closer{archive}}
	if err := CheckUnpacked(&archive.Reader); err != nil {
		return found, fmt.Errorf("cannot read %s: %w", name, err)
	}
	members := visibleMembers(&archive.Reader)
	add := func(m member) {
		found.Files = append(found.Files, File{
			Name: filepath.Join(name, filepath.FromSlash(m.path)), Size: int64(m.UncompressedSize64), Open: m.open,
		})
	}
	find := func(name string) int {
		return slices.IndexFunc(members, func(m member) bool { return m.path == name })
	}
	if i := find(within); i >= 0 {
		add(members[i])
		return found, nil
	}
	prefix := strings.TrimPrefix(within+"/", "./")
	members = slices.DeleteFunc(members, func(m member) bool { return !strings.HasPrefix(m.path, prefix) })
	if len(members) == 0 && within != "." {
		return found, fmt.Errorf("corpus %s: %w in the archive", source, fs.ErrNotExist)
	}
	for len(members) > 0 { // They are sorted, so the first and the last show what all share.
		folder, _, isInside := strings.Cut(members[0].path[len(prefix):], "/")
		if !isInside || !strings.HasPrefix(members[len(members)-1].path, prefix+folder+"/") {
			break
		}
		prefix += folder + "/"
	}
	found.Folders = []string{filepath.Join(name, filepath.FromSlash(prefix))}
	if i := find(prefix + inputFile); i >= 0 && !f.EveryFile && !f.Recursive {
		add(members[i])
		return found, nil
	}
	for _, m := range members {
		folder, _, isInside := strings.Cut(m.path[len(prefix):], "/")
		if isInside && !f.Recursive {
			found.LeftOut = append(found.LeftOut, LeftOut{folder, subfolder})
		} else {
			add(m)
		}
	}
	found.LeftOut = slices.Compact(found.LeftOut)
	err = found.keepReadable(f)
	return found, err
}

// visibleMembers lists an archive's files in the order in which a walk through folders would meet them.
func visibleMembers(archive *zip.Reader) (members []member) {
	for _, file := range archive.File {
		name := path.Clean("/" + strings.ReplaceAll(file.Name, `\`, "/"))[1:]
		if file.Mode().IsRegular() && !slices.ContainsFunc(strings.Split(name, "/"), isHidden) {
			members = append(members, member{file, name})
		}
	}
	slices.SortStableFunc(members, func(a, b member) int {
		return slices.Compare(strings.Split(a.path, "/"), strings.Split(b.path, "/"))
	})
	return members
}

func (m member) open() (io.ReadCloser, error) {
	const encrypted = 1
	if m.Flags&encrypted != 0 {
		return nil, errors.New("the archive has a password; unpack it first")
	}
	opened, err := m.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, errors.New("the archive is packed by another method than deflate; unpack it first")
	}
	return memberReader{opened}, damagedArchive(err)
}

type memberReader struct{ io.ReadCloser }

func (r memberReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	return n, damagedArchive(err)
}

// damagedArchive hides its cause from errors.Is, since a reader above would take some for those of gzip.
func damagedArchive(cause error) error {
	if cause == nil || errors.Is(cause, io.EOF) {
		return cause
	}
	return fmt.Errorf("the archive is damaged (%s); fetch it again", cause.Error())
}
