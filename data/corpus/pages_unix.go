//go:build unix

package corpus

import "golang.org/x/sys/unix"

func allocatePage() ([]byte, error) {
	return unix.Mmap(-1, 0, pageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
}

func freePage(page []byte) { _ = unix.Munmap(page) } // It fails only for what Mmap did not return.
