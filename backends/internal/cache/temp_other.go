//go:build !unix

package cache

// TempDir is empty here, where nothing needs it.
func TempDir() string { return "" }
