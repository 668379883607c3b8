//go:build unix

package term

import (
	"os"
	"os/signal"
	"syscall"
)

// NotifyOfSaves relays the signal that asks for a save.
func NotifyOfSaves(saves chan<- os.Signal) { signal.Notify(saves, syscall.SIGUSR1) }
