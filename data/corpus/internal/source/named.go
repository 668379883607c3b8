package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data/atomicfile"
)

const (
	defaultSource = "tinyshakespeare"
	goSource      = "gosource"
)

// downloads are the named corpora that come from the web. Andrej Karpathy collected both, and
// publishes them under the MIT licence; the names are the US Social Security Administration's.
var downloads = map[string]download{
	defaultSource: {
		url:    "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt",
		size:   1_115_394,
		sha256: "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
	},
	"names": {
		url:    "https://raw.githubusercontent.com/karpathy/makemore/master/names.txt",
		size:   228_145,
		sha256: "0a30b5557f192f32ab962680889aac5f6fda0f4cecf40a6d0b5694f58ea8cc4d",
	},
}

var errDownload = errors.New("cannot download")

func corpusNames() []string {
	return append(slices.Sorted(maps.Keys(downloads)), goSource)
}

// prefersNamedCorpus reports whether source means the named corpus even though a folder of that name
// exists. It does if the folder has no input.txt, and is empty or holds checkpoints: users name a run's
// folder after its corpus.
func prefersNamedCorpus(source string) bool {
	var folder Found
	if !slices.Contains(corpusNames(), source) || folder.addFolder(source, false) != nil {
		return false
	}
	_, err := os.Stat(filepath.Join(source, inputFile))
	return err != nil && (len(folder.Files) == 0 || holdsCheckpoints(source))
}

func (f Finder) findDefault(ctx context.Context) (Found, error) {
	found, err := f.findNamed(ctx, defaultSource)
	if !errors.Is(err, errDownload) {
		return found, err
	}
	found, goErr := findGoSource(ctx)
	if goErr != nil {
		return Found{}, err
	}
	f.Notify(fmt.Sprintf("%v\nusing %s (the source of Go's net/http) instead; -data chooses another", err, goSource))
	return found, nil
}

// findNamed takes the user's own copies as they are. Only the cache and the download must have the published hash.
func (f Finder) findNamed(ctx context.Context, name string) (Found, error) {
	local := filepath.Join("data", name, inputFile)
	if _, err := os.Stat(local); err == nil {
		return f.findPath(ctx, local) // From another folder, only the path leads here.
	}
	if dir := os.Getenv("CHARRNN_DATA"); dir != "" {
		found, err := f.findPath(ctx, filepath.Join(dir, name, inputFile))
		if !errors.Is(err, fs.ErrNotExist) {
			return Found{Source: name, Files: found.Files}, err
		}
	}
	d, cache := downloads[name], cachePath(name)
	text, _ := os.ReadFile(cache) // What is missing has the wrong hash too.
	if !d.matches(text) {
		if f.Offline {
			return Found{}, fs.ErrNotExist
		}
		f.Notify(fmt.Sprintf("downloading %s (%.1f MB)", name, float64(d.size)/1e6))
		var err error
		text, err = d.fetch(ctx)
		if ctx.Err() != nil {
			return Found{}, ctx.Err()
		}
		if err != nil {
			return Found{}, fmt.Errorf("%w %s: %w; to do it by hand, save %s as %s",
				errDownload, name, err, d.url, local)
		}
		store(cache, text)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }
	return Found{Source: name, Files: []File{{Name: name, Size: d.size, Open: open}}}, nil
}

// cachePath is empty for a user who has no cache folder.
func cachePath(name string) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "charrnn", name, inputFile)
}

// store may fail, which only means that the next run downloads the text again.
func store(path string, text []byte) {
	if path != "" && os.MkdirAll(filepath.Dir(path), 0o777) == nil {
		_ = atomicfile.Write(path, func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		})
	}
}

func findGoSource(ctx context.Context) (Found, error) {
	var folder Found
	err := folder.addFolder(filepath.Join(goRoot(ctx), "src", "net", "http"), false)
	files := slices.DeleteFunc(folder.Files, func(file File) bool {
		return !strings.HasSuffix(file.Name, ".go") || strings.HasSuffix(file.Name, "_test.go")
	})
	if err != nil || len(files) == 0 {
		return Found{}, errors.New(goSource + " is read from a Go toolchain; put go on the PATH, or set GOROOT")
	}
	return Found{Source: goSource, Files: files}, nil
}

// goRoot prefers the toolchain on the PATH to the one that built this program, which may be gone.
func goRoot(ctx context.Context) string {
	command := exec.CommandContext(ctx, "go", "env", "GOROOT")
	// Otherwise a go.mod in the current folder could choose, and even download, a toolchain.
	command.Env = append(os.Environ(), "GOTOOLCHAIN=local")
	if out, err := command.Output(); err == nil {
		return strings.TrimSpace(string(out))
	}
	return cmp.Or(os.Getenv("GOROOT"), runtime.GOROOT()) //nolint:staticcheck // The go command has just failed.
}
