//go:build linux && !cu

package cuda

import (
	"fmt"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

// onNVIDIAsLibrary is testenv.Rerun with every card hidden. It returns the path of NVIDIA's own
// libcuda, which loads without a card or a kernel module.
func onNVIDIAsLibrary(t *testing.T) (path string, inside bool) {
	t.Helper()
	if !dl.Supported {
		t.Skip(dl.ErrUnsupported)
	}
	path = testenv.CondaFile(t, "compat", "cuda-compat/libcuda.so.1", "cuda-compat")
	return path, testenv.Rerun(t, "CUDA_VISIBLE_DEVICES=")
}

func TestNVIDIAsLibraryHasEverySymbol(t *testing.T) {
	path, inside := onNVIDIAsLibrary(t)
	if !inside {
		return
	}
	library, err := dl.Open(path)
	must(t, err)
	cu := new(api)
	must(t, library.Bind(cu.symbols()))
	if version := cu.version(); version < oldestVersion {
		t.Errorf("its version is %d", version)
	}
	for code, want := range map[status]string{
		outOfMemory: "CUDA_ERROR_OUT_OF_MEMORY", illegalAddress: "CUDA_ERROR_ILLEGAL_ADDRESS", 12345: "",
	} {
		if got := cu.nameOf(code); got != want {
			t.Errorf("code %d is named %q, want %q", code, got, want)
		}
	}
}

func TestNVIDIAsLibraryWithoutACard(t *testing.T) {
	path, inside := onNVIDIAsLibrary(t)
	if !inside {
		return
	}
	_, err := load(path)
	t.Log(err)
	switch code := codeOf(err); code {
	case noDevice:
		wantError(t, err, "finds no card", "cuInit returned CUDA_ERROR_NO_DEVICE (100)", `CUDA_VISIBLE_DEVICES is ""`)
	case driverMismatch, compatMismatch: // this machine has the kernel module of another driver
		wantError(t, err, "does not start", fmt.Sprintf("(%d)", code))
	default:
		t.Fatalf("got %v, want cuInit to find no card", err)
	}
	wantError(t, err, "the driver for CUDA ", path)
}
