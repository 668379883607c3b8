//go:build !unix

package main

import "os"

func notifyOfSaves(chan<- os.Signal) {}
