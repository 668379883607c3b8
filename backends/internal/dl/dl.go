// Package dl loads C libraries at run time, so that one binary, built without cgo or any SDK,
// starts whether or not a machine has them.
//
// It works on Linux, macOS and Windows, for amd64 and arm64. Elsewhere, and with the build tag
// static, Open returns ErrUnsupported and the binary needs no dynamic linker.
package dl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrUnsupported is Open's error in a build without a loader.
var ErrUnsupported = errors.New("this build of charrnn cannot load libraries")

// Library is a loaded library. It is never unloaded, because drivers leave threads running.
type Library struct {
	Name   string // the one that Open found
	handle uintptr
}

// Open loads the first of names that it can. Each is a path or a bare file name, which Windows
// looks for only in System32. The error has every name tried, and why if the file was there.
func Open(names ...string) (*Library, error) {
	if !Supported {
		return nil, ErrUnsupported
	}
	KeepSignals()
	defer KeepSignals()
	tried := make([]string, len(names))
	for i, name := range names {
		handle, err := open(name)
		if err == nil {
			return &Library{Name: name, handle: handle}, nil
		}
		tried[i] = name
		if !isNotFound(name, err) {
			tried[i] += fmt.Sprintf(" (%v)", err)
		}
	}
	return nil, fmt.Errorf("tried %s", strings.Join(tried, ", "))
}

// Func is a C function whose parameters and result are integers or pointers.
type Func struct {
	Name    string
	address uintptr
}

// Bind looks up a function for each name, and stores it where the map points.
func (l *Library) Bind(funcs map[string]*Func) error {
	var missing []string
	for name, f := range funcs {
		*f = Func{Name: name, address: lookUp(l.handle, name)}
		if f.address == 0 {
			missing = append(missing, name)
		}
	}
	switch len(missing) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s lacks %s", l.Name, missing[0])
	}
	return fmt.Errorf("%s lacks %s and %d more", l.Name, slices.Min(missing), len(missing)-1)
}

// Address is where a variable of the library lies, or 0 if it has none of that name.
func (l *Library) Address(name string) uintptr { return lookUp(l.handle, name) }

// Call calls f. Convert the result to its C type: the upper half of an int is undefined.
//
// A Go pointer that is written as uintptr(unsafe.Pointer(p)) in the call's own argument list
// stays valid until the call returns. Any other that C sees needs a runtime.Pinner.
//
// Listing the arguments allocates. Passing a slice that is kept, as in f.Call(args...), does not.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) uintptr { return call(f.address, args) }
