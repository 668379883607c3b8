//go:build !unix

package term

import "os"

// NotifyOfSaves does nothing, since this system has no signal that asks for a save.
func NotifyOfSaves(chan<- os.Signal) {}
