//go:build !static && (linux || darwin) && (amd64 || arm64)

package dl

import (
	"runtime"
	"strings"

	"github.com/ebitengine/purego"
)

func open(name string) (uintptr, error) {
	runtime.LockOSThread() // the reason for a failure is kept for each thread
	defer runtime.UnlockOSThread()
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// isNotFound is whether the library itself is missing, rather than damaged or short of a dependency.
func isNotFound(name string, err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, strings.ToLower(name)) && strings.Contains(text, "no such file")
}

func lookUp(handle uintptr, name string) uintptr {
	address, _ := purego.Dlsym(handle, name) // 0 says it all
	return address
}
