package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"time"
)

// saveFile, in a run's folder, asks it to save. Unlike a signal, that works on every system and from another machine.
const saveFile = "save-now"

// watchForSaves sends a request for each of saveSignals, and whenever an empty saveFile appears, until ctx ends.
func watchForSaves(ctx context.Context, dir string, requests chan<- struct{}) {
	signals, path := make(chan os.Signal, 1), filepath.Join(dir, saveFile)
	for _, s := range saveSignals {
		signal.Notify(signals, s)
	}
	go func() {
		defer signal.Stop(signals)
		for ticks := time.Tick(time.Second / 2); ; {
			select {
			case <-ctx.Done():
				return
			case <-signals:
			case <-ticks:
				const maxBlank = 8 // what echo writes, even in UTF-16
				if info, err := os.Stat(path); err != nil || info.IsDir() || info.Size() > maxBlank || os.Remove(path) != nil {
					continue
				}
			}
			select {
			case requests <- struct{}{}:
			default: // one is waiting already
			}
		}
	}()
}
