//go:build !unix

package corpus

func allocatePage() ([]byte, error) { return make([]byte, pageBytes), nil }

func freePage([]byte) {}
