package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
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
	if !slices.Contains(corpusNames(), source) {
		return false
	}
	if _, err := os.Stat(filepath.Join(source, inputFile)); err == nil {
		return false
	}
	files, err := listFiles(source)
	isCheckpoint := func(file rawFile) bool { return filepath.Ext(file.name) == ".safetensors" }
	return err == nil && (len(files) == 0 || slices.ContainsFunc(files, isCheckpoint))
}

func findDefault(ctx context.Context, o LoadOptions) (rawText, error) {
	found, err := findNamed(ctx, defaultSource, o)
	if !errors.Is(err, errDownload) {
		return found, err
	}
	found, goErr := findGoSource(ctx)
	if goErr != nil {
		return rawText{}, err
	}
	o.Notify(err.Error())
	o.Notify("using " + goSource + " (the source of Go's net/http) instead; -data chooses another corpus")
	return found, nil
}

// findNamed takes the user's own copies as they are. Only the cache and the download must
// have the published hash.
func findNamed(ctx context.Context, name string, o LoadOptions) (rawText, error) {
	local := filepath.Join("data", name, inputFile)
	if _, err := os.Stat(local); err == nil {
		return findPath(ctx, local, o) // from another folder, only the path leads here
	}
	if dir := os.Getenv("CHARRNN_DATA"); dir != "" {
		if found, err := findPath(ctx, filepath.Join(dir, name, inputFile), o); !errors.Is(err, fs.ErrNotExist) {
			return rawText{name, found.files}, err
		}
	}

	d := downloads[name]
	cache, cacheErr := cachePath(name)
	if cacheErr == nil {
		if text, err := os.ReadFile(cache); err == nil {
			if digest(text) == d.sha256 {
				return inMemory(name, text), nil
			}
			o.Notify("the cached " + cache + " is damaged")
		}
	}

	o.Notify(fmt.Sprintf("downloading %s (%.1f MB)", name, float64(d.size)/1e6))
	text, err := d.fetch(ctx)
	if ctx.Err() != nil {
		return rawText{}, ctx.Err()
	}
	if err != nil {
		return rawText{}, fmt.Errorf("%w %s: %w; to do it by hand, save %s as %s", errDownload, name, err, d.url, local)
	}
	if cacheErr == nil {
		cacheErr = store(cache, text)
	}
	if cacheErr != nil {
		o.Notify(fmt.Sprintf("cannot cache %s, so the next run will download it again: %v", name, cacheErr))
	}
	return inMemory(name, text), nil
}

func findGoSource(ctx context.Context) (rawText, error) {
	files, err := listFiles(filepath.Join(goRoot(ctx), "src", "net", "http"))
	files = slices.DeleteFunc(files, func(file rawFile) bool {
		return !strings.HasSuffix(file.name, ".go") || strings.HasSuffix(file.name, "_test.go")
	})
	if err != nil || len(files) == 0 {
		return rawText{}, errors.New(goSource + " is read from a Go toolchain, and none was found; put go on the PATH, or set GOROOT")
	}
	return rawText{goSource, files}, nil
}

// goRoot prefers the toolchain on the PATH to the one that built this program, which may be gone.
func goRoot(ctx context.Context) string {
	command := exec.CommandContext(ctx, "go", "env", "GOROOT")
	// Otherwise a go.mod in the current folder could choose, and even download, a toolchain.
	command.Env = append(os.Environ(), "GOTOOLCHAIN=local")
	if out, err := command.Output(); err == nil {
		return strings.TrimSpace(string(out))
	}
	return cmp.Or(os.Getenv("GOROOT"), runtime.GOROOT()) //nolint:staticcheck // Its replacement, the go command, has just failed.
}
