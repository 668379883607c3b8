package data

import (
	"context"
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// TestMain removes the real addresses, so that no test can reach them. It also gives the property tests a fixed
// seed, which the command line may replace.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The package has declared it.
	for name, d := range downloads {
		d.url = ""
		downloads[name] = d
	}
	m.Run()
}

const served = "To be, or not to be"

// serve makes a local server the origin of tinyshakespeare, for a user with no copy of it.
func serve(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, cache string) {
	t.Helper()
	server = httptest.NewServer(handler)
	t.Cleanup(server.Close)
	before := downloads[defaultSource]
	t.Cleanup(func() { downloads[defaultSource] = before })
	downloads[defaultSource] = download{url: server.URL, size: int64(len(served)), sha256: digest([]byte(served))}

	t.Chdir(t.TempDir())
	t.Setenv("CHARRNN_DATA", "")
	home := t.TempDir()
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, home)
	}
	cache, err := cachePath(defaultSource)
	must(t, err)
	return server, cache
}

func reply(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// fakeToolchain leaves only a GOROOT with two source files to be found.
func fakeToolchain(t *testing.T) {
	t.Helper()
	root := t.TempDir()
	for name, text := range map[string]string{"b.go": "b", "a.go": "a", "a_test.go": "no", "cgi/c.go": "no", "README": "no"} {
		writeFile(t, filepath.Join(root, "src", "net", "http", name), text)
	}
	t.Setenv("PATH", "")
	t.Setenv("GOROOT", root)
}

func TestAFolderOfCheckpointsDoesNotHideAName(t *testing.T) {
	serve(t, reply(served))
	for _, step := range []struct{ added, source, want string }{
		{"run1/a.safetensors", defaultSource, served},
		{"log.txt", defaultSource, "log.txt"},
		{"a.safetensors", defaultSource, served},
		{"", "./" + defaultSource, "a.safetensorslog.txt"},
		{inputFile, defaultSource, inputFile},
	} {
		if step.added != "" {
			writeFile(t, filepath.Join(defaultSource, step.added), step.added)
		}
		c, notices := load(t, step.source, LoadOptions{})
		if got := textOf(c); got != step.want || strings.Contains(notices, "not the folder") != (got == served) {
			t.Errorf("%+v: got %q, with the notices %q", step, got, notices)
		}
		if size, ok := LocalSize(t.Context(), step.source); !ok || (size == int64(len(served))) != (step.want == served) {
			t.Errorf("%+v: the size is %d (%v)", step, size, ok)
		}
	}
}

func TestLookupOrder(t *testing.T) {
	var requests atomic.Int32
	_, cache := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		reply(served)(w, r)
	})
	expect := func(text, source, notice string, wantRequests int32) {
		t.Helper()
		c, notices := load(t, defaultSource, LoadOptions{})
		if textOf(c) != text || c.Source != source || !strings.Contains(notices, notice) || requests.Load() != wantRequests {
			t.Errorf("got %q from %s after %d requests, with the notices %q", textOf(c), c.Source, requests.Load(), notices)
		}
	}
	t.Setenv("CHARRNN_DATA", "corpora")
	expect(served, defaultSource, "downloading", 1)
	expect(served, defaultSource, "", 1)

	writeFile(t, cache, served[:5])
	expect(served, defaultSource, "is damaged", 2)
	expect(served, defaultSource, "", 2)

	writeFile(t, "corpora/tinyshakespeare/input.txt", "shared")
	expect("shared", defaultSource, "", 2)

	local, err := filepath.Abs("data/tinyshakespeare/input.txt")
	must(t, err)
	writeFile(t, local, "local")
	expect("local", local, "", 2)
}

func TestFailedDownloads(t *testing.T) {
	cutOff := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(served)))
		reply(served[:5])(w, r)
		w.(http.Flusher).Flush()
	}
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"wrong hash": {reply(strings.ToUpper(served)), "SHA-256"},
		"too long":   {reply(served + "!!"), "SHA-256"},
		"cut off":    {cutOff, "cut off after 5 of 19 bytes"},
		"not found":  {http.NotFound, "404"},
		"no network": {nil, "refused"},
		"silent":     {hang, "no answer"},
		"stalled":    {func(w http.ResponseWriter, r *http.Request) { cutOff(w, r); hang(w, r) }, "no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			server, cache := serve(t, test.handler)
			if test.handler == nil {
				server.Close()
			}
			if test.want == "no answer" {
				defer func(before time.Duration) { idleTimeout = before }(idleTimeout)
				idleTimeout = 50 * time.Millisecond
			}
			_, err := Load(t.Context(), defaultSource, LoadOptions{})
			wantError(t, err, test.want, server.URL, filepath.Join("data", defaultSource, inputFile))
			if left, _ := os.ReadDir(filepath.Dir(cache)); len(left) > 0 {
				t.Errorf("the cache holds %v", left)
			}

			fakeToolchain(t)
			c, notices := load(t, "", LoadOptions{})
			if c.Source != goSource || textOf(c) != "ab" || !strings.Contains(notices, test.want) || !strings.Contains(notices, "using gosource") {
				t.Errorf("the default is %s, with the notices %q", c.Source, notices)
			}
		})
	}
}

func TestAnInterruptedDownloadDoesNotFallBack(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	serve(t, func(http.ResponseWriter, *http.Request) { cancel() })
	if _, err := Load(ctx, "", LoadOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnwritableCacheIsOnlyANotice(t *testing.T) {
	_, cache := serve(t, reply(served))
	writeFile(t, filepath.Dir(cache), "a file in the folder's place")
	if c, notices := load(t, "", LoadOptions{}); textOf(c) != served || !strings.Contains(notices, "cannot cache") {
		t.Errorf("got %q, with the notices %q", textOf(c), notices)
	}
}

func TestGoSource(t *testing.T) {
	c, _ := load(t, goSource, LoadOptions{})
	if text := textOf(c); !strings.Contains(text, "func ListenAndServe(") || strings.Contains(text, "func TestServe") {
		t.Errorf("its %d symbols are not those of net/http without its tests", c.Len())
	}
	t.Setenv("PATH", "")
	t.Setenv("GOROOT", t.TempDir())
	_, err := Load(t.Context(), goSource, LoadOptions{})
	wantError(t, err, "Go toolchain")
}

func TestPublishedCorpora(t *testing.T) {
	if os.Getenv("CHARRNN_DATA") == "" {
		t.Skip("set CHARRNN_DATA to a folder with tinyshakespeare/input.txt and names/input.txt")
	}
	for name, symbols := range map[string]int{"tinyshakespeare": 65, "names": 27} {
		c, _ := load(t, name, LoadOptions{})
		if d := downloads[name]; c.SHA256 != d.sha256 || int64(c.Len()) != d.size || c.Vocab.Size() != symbols {
			t.Errorf("%s has %d symbols of %d kinds, and the hash %s", name, c.Len(), c.Vocab.Size(), c.SHA256)
		}
	}
}
