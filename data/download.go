package data

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// download is a file on the web whose content is known.
type download struct {
	url    string
	size   int64
	sha256 string
}

// idleTimeout bounds each wait for the server. A dead network is reported soon, and a slow one
// may take as long as it needs. A resolver repeats a lost query after 5 s, so this allows for several.
var idleTimeout = 20 * time.Second

func (d download) fetch(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silent := fmt.Errorf("no answer for %v", idleTimeout)
	watchdog := time.AfterFunc(idleTimeout, func() { cancel(silent) })
	defer watchdog.Stop()

	text, err := d.get(ctx, watchdog)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return text, err
}

func (d download) get(ctx context.Context, watchdog *time.Timer) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // the caller names the address
		}
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // The hash decides whether the reply is whole.
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %q", response.Status)
	}
	text, err := io.ReadAll(io.LimitReader(watchedReader{response.Body, watchdog}, d.size+1))
	if err != nil {
		return nil, fmt.Errorf("the reply was cut off after %d of %d bytes: %w", len(text), d.size, err)
	}
	if digest(text) != d.sha256 {
		return nil, fmt.Errorf("the reply does not have the expected SHA-256, %s", d.sha256)
	}
	return text, nil
}

// watchedReader gives each Read idleTimeout before the watchdog fires.
type watchedReader struct {
	source   io.Reader
	watchdog *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(idleTimeout)
	return r.source.Read(p)
}

func cachePath(name string) (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "charrnn", name, inputFile), err
}

// store makes path appear whole or not at all. It needs no sync, since readers check the hash.
func store(path string, text []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".download-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(text)
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
