//go:build !static && (linux || darwin || windows) && (amd64 || arm64)

package dl

import "github.com/ebitengine/purego"

// Supported is whether this build can load libraries.
const Supported = true

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}

// Callback makes a C function of f, whose parameters are uintptrs or pointers and whose result is
// a uintptr. Any thread may call it. It is never freed, and a process can have only some hundreds.
func Callback(f any) uintptr { return purego.NewCallback(f) }
