//go:build !static && (linux || darwin) && (amd64 || arm64)

package dl

import (
	"sync"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

// action holds a struct sigaction. Only its first field is the same on every system.
type action struct {
	handler uintptr
	_       [31]uintptr
}

const ignoreHandler = 1 // SIG_IGN; SIG_DFL is 0

var signals struct {
	sync.Mutex
	sigaction Func
	goHandler uintptr
	saved     [32]action // The index is the signal's number.
}

// KeepSignals notes the program's signal handlers, and puts back any that a library has replaced
// since the last call. Call it after anything that may start a driver or its compiler.
//
// LLVM, which most OpenCL drivers contain, takes SIGINT, SIGTERM, SIGSEGV and others for itself,
// and PoCL installs a handler that does not run on the signal stack, as Go requires.
func KeepSignals() {
	signals.Lock()
	defer signals.Unlock()
	first := signals.sigaction.address == 0
	if first {
		signals.sigaction.address = lookUp(purego.RTLD_DEFAULT, "sigaction")
	}
	current := new(action)
	for number := uintptr(1); number < uintptr(len(signals.saved)); number++ {
		if int32(signals.sigaction.Call(number, 0, uintptr(unsafe.Pointer(current)))) != 0 {
			continue
		}
		// Package signal switches among these three at any time.
		if first || current.handler <= ignoreHandler || current.handler == signals.goHandler {
			signals.saved[number] = *current
		} else {
			signals.sigaction.Call(number, uintptr(unsafe.Pointer(&signals.saved[number])), 0)
		}
	}
	if first {
		signals.goHandler = signals.saved[syscall.SIGSEGV].handler
	}
}
