package checkpoints

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// Only Windows refuses to rename a file that is open.
func TestASaveWaitsForAProgramThatHoldsItsFile(t *testing.T) {
	dir := t.TempDir()
	must(t, Replace(filepath.Join(dir, "model"), func(w io.Writer) error {
		held, err := os.Open(w.(*os.File).Name())
		time.AfterFunc(300*time.Millisecond, func() { _ = held.Close() })
		return err
	}))
	wantFiles(t, dir, "model")
}

func TestAHeldFileIsRetriedForTwoSeconds(t *testing.T) {
	errHeld, errFull := errors.New("sharing violation"), errors.New("disk full")
	for _, c := range []struct {
		failure, want error
		lasts, takes  time.Duration
	}{
		{failure: errHeld, lasts: 300 * time.Millisecond, takes: 300 * time.Millisecond},
		{failure: errHeld, lasts: time.Hour, want: errHeld, takes: 2 * time.Second},
		{failure: errFull, lasts: time.Hour, want: errFull},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			err := retryWhile(func(err error) bool { return errors.Is(err, errHeld) }, func() error {
				if time.Since(start) < c.lasts {
					return c.failure
				}
				return nil
			})
			if !errors.Is(err, c.want) || time.Since(start) != c.takes {
				t.Errorf("%v for %v gave %v after %v", c.failure, c.lasts, err, time.Since(start))
			}
		})
	}
}
