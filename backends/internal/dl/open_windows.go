//go:build !static && (amd64 || arm64)

package dl

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func open(name string) (uintptr, error) {
	// Never the working directory, where anyone may have left a DLL.
	search := uintptr(windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if filepath.IsAbs(name) {
		search |= windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
	}
	handle, err := windows.LoadLibraryEx(name, 0, search)
	return uintptr(handle), err
}

func isNotFound(_ string, err error) bool { return errors.Is(err, windows.ERROR_MOD_NOT_FOUND) }

func lookUp(handle uintptr, name string) uintptr {
	address, _ := windows.GetProcAddress(windows.Handle(handle), name) // 0 says it all
	return address
}

// KeepSignals does nothing: on Windows a library's handlers do not replace the program's.
func KeepSignals() {}
