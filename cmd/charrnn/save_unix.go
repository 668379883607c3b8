//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyOfSaves(saves chan<- os.Signal) { signal.Notify(saves, syscall.SIGUSR1) }
