//go:build static || !(linux || darwin || windows) || !(amd64 || arm64)

package dl

// Supported is whether this build can load libraries.
const Supported = false

// KeepSignals does nothing, as no library can have been loaded.
func KeepSignals() {}

// Callback returns 0, as there is no library to call it.
func Callback(any) uintptr { return 0 }

func open(string) (uintptr, error)    { return 0, ErrUnsupported }
func isNotFound(string, error) bool   { return false }
func lookUp(uintptr, string) uintptr  { return 0 }
func call(uintptr, []uintptr) uintptr { panic(ErrUnsupported) } // only a Library gives out a Func
