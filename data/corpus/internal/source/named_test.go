package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charrnn/charrnn/data"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
}

// TestMain removes the real addresses, so that no test can reach them.
func TestMain(m *testing.M) {
	for name, d := range downloads {
		d.url = ""
		downloads[name] = d
	}
	m.Run()
}

const served = "To be, or not to be"

func find(ctx context.Context, source string) (Found, error) {
	return Finder{Encoding: data.Auto, Notify: func(string) {}}.Find(ctx, source)
}

// load returns a corpus and the notices given on the way.
func load(t *testing.T, source string) (found Found, notices string) {
	t.Helper()
	finder := Finder{Encoding: data.Auto, Notify: func(notice string) { notices += notice }}
	found, err := finder.Find(t.Context(), source)
	must(t, err)
	return found, notices
}

func textOf(found Found) (text string) {
	for _, file := range found.Files {
		r, _ := file.Open()
		content, _ := io.ReadAll(r)
		_ = r.Close()
		text += string(content)
	}
	return text
}

// serve makes a local server the origin of tinyshakespeare, for a user with no copy of it.
func serve(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, cache string) {
	t.Helper()
	server = httptest.NewServer(handler)
	t.Cleanup(server.Close)
	before := downloads[defaultSource]
	t.Cleanup(func() { downloads[defaultSource] = before })
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(served)))
	downloads[defaultSource] = download{url: server.URL, size: int64(len(served)), sha256: sum}

	t.Chdir(t.TempDir())
	t.Setenv("CHARRNN_DATA", "")
	home := t.TempDir()
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, home)
	}
	return server, cachePath(defaultSource)
}

func reply(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// fakeToolchain leaves only a GOROOT with two source files to be found.
func fakeToolchain(t *testing.T) {
	t.Helper()
	root := t.TempDir()
	for name, text := range map[string]string{"b.go": "b", "a.go": "a", "a_test.go": "no", "cgi/c.go": "no"} {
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
		c, notices := load(t, step.source)
		if got := textOf(c); got != step.want {
			t.Errorf("%+v: got %q, with the notices %q", step, got, notices)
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
		c, notices := load(t, defaultSource)
		got := requests.Load()
		if textOf(c) != text || c.Source != source || !strings.Contains(notices, notice) || got != wantRequests {
			t.Errorf("got %q from %s after %d requests, with the notices %q", textOf(c), c.Source, got, notices)
		}
	}
	t.Setenv("CHARRNN_DATA", "corpora")
	expect(served, defaultSource, "downloading", 1)
	expect(served, defaultSource, "", 1)

	writeFile(t, cache, served[:5])
	expect(served, defaultSource, "downloading", 2)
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
			_, err := find(t.Context(), defaultSource)
			wantError(t, err, test.want, server.URL, filepath.Join("data", defaultSource, inputFile))
			if left, _ := os.ReadDir(filepath.Dir(cache)); len(left) > 0 {
				t.Errorf("the cache holds %v", left)
			}

			fakeToolchain(t)
			c, notices := load(t, "")
			isExplained := strings.Contains(notices, test.want) && strings.Contains(notices, "using gosource")
			if c.Source != goSource || textOf(c) != "ab" || !isExplained {
				t.Errorf("the default is %s, with the notices %q", c.Source, notices)
			}
		})
	}
}

func TestAnInterruptedDownloadDoesNotFallBack(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	serve(t, func(http.ResponseWriter, *http.Request) { cancel() })
	if _, err := find(ctx, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnwritableCacheDoesNoHarm(t *testing.T) {
	_, cache := serve(t, reply(served))
	writeFile(t, filepath.Dir(cache), "a file in the folder's place")
	if c, notices := load(t, ""); textOf(c) != served {
		t.Errorf("got %q, with the notices %q", textOf(c), notices)
	}
}

func TestGoSource(t *testing.T) {
	c, _ := load(t, goSource)
	if text := textOf(c); !strings.Contains(text, "func ListenAndServe(") || strings.Contains(text, "func TestServe") {
		t.Errorf("its %d symbols are not those of net/http without its tests", len(text))
	}
	t.Setenv("PATH", "")
	t.Setenv("GOROOT", t.TempDir())
	_, err := find(t.Context(), goSource)
	wantError(t, err, "Go toolchain")
}

func TestADownloadOutlastsLostQueries(t *testing.T) {
	const resolverRetry, lostQueries = 5 * time.Second, 3
	serve(t, nil)
	synctest.Test(t, func(t *testing.T) {
		before := http.DefaultClient.Transport
		defer func() { http.DefaultClient.Transport = before }()
		http.DefaultClient.Transport = slowServer(lostQueries * resolverRetry)
		_, err := downloads[defaultSource].fetch(t.Context())
		must(t, err)
	})
}

// slowServer answers after so long, without a network.
type slowServer time.Duration

func (delay slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(time.Duration(delay))
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(served))}, nil
}
