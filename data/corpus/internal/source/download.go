package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// download is a file on the web whose content is known.
type download struct {
	url    string
	size   int64
	sha256 string
}

func (d download) matches(text []byte) bool {
	return fmt.Sprintf("%x", sha256.Sum256(text)) == d.sha256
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
			err = wrapped.Err // The caller names the address.
		}
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %q", response.Status)
	}
	text, err := io.ReadAll(io.LimitReader(watchedReader{response.Body, watchdog}, d.size+1))
	if err != nil {
		return nil, fmt.Errorf("the reply was cut off after %d of %d bytes: %w", len(text), d.size, err)
	}
	if !d.matches(text) {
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
