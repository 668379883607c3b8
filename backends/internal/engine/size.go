package engine

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// TooLarge is the error for a Spec that needs more of something than the device has.
func TooLarge(what string, needed, available uint64) error {
	const digits = 3 // With fewer, the two sizes could look alike.
	return fmt.Errorf("this model and batch need %s of %s, but %s is available; "+
		"lower -rnn_size, -num_layers, -batch_size or -seq_length",
		humanize.IBytesN(needed, digits), what, humanize.IBytesN(available, digits))
}
