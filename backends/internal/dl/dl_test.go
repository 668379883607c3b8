package dl_test

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

func bind(t *testing.T, name string) (dl.Func, error) {
	t.Helper()
	library, err := dl.Open("libabsent.so.1", testenv.BuildLibrary(t, "testdata/library.c"))
	if err != nil {
		t.Fatal(err)
	}
	var f dl.Func
	err = library.Bind(map[string]*dl.Func{name: &f})
	return f, err
}

func TestCall(t *testing.T) {
	weigh, err := bind(t, "weigh")
	if err != nil {
		t.Fatal(err)
	}
	var sum int64
	result := int32(weigh.Call(uintptr(unsafe.Pointer(&sum)), 1, 2, 3, 4, 5, 6, 7, 8, 9))
	if result != -1 || sum != 285 {
		t.Errorf("got %d and %d, want -1 and 285", result, sum)
	}
}

func TestMissingFunction(t *testing.T) {
	if _, err := bind(t, "measure"); err == nil || !strings.HasSuffix(err.Error(), "lacks measure") {
		t.Errorf("got %v", err)
	}
}

func TestOpenNamesWhatItTried(t *testing.T) {
	damaged := filepath.Join(t.TempDir(), "damaged.so")
	if err := os.WriteFile(damaged, []byte("not a library"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := dl.Open("libabsent.so.1", damaged)
	if !dl.Supported {
		if !errors.Is(err, dl.ErrUnsupported) {
			t.Errorf("got %v, want %v", err, dl.ErrUnsupported)
		}
	} else if want := "tried libabsent.so.1, " + damaged; err == nil || !strings.HasPrefix(err.Error(), want) ||
		runtime.GOOS == "linux" && !strings.Contains(err.Error(), "too short") {
		t.Errorf("got %v, want %s and the reason", err, want)
	}
}

func TestKeepSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no signals to take")
	}
	take, err := bind(t, "take_signal")
	if err != nil {
		t.Fatal(err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	defer signal.Stop(signals)
	take.Call(uintptr(syscall.SIGTERM))
	dl.KeepSignals()
	self, _ := os.FindProcess(os.Getpid()) // cannot fail on Unix
	if err := self.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	select {
	case <-signals:
	case <-time.After(10 * time.Second):
		t.Error("the library kept the signal")
	}
}
