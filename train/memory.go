package train

import (
	"fmt"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/data"
)

// freeMemory is the bytes that the host has left, or 0 if that is unknown. Tests replace it.
var freeMemory = data.AvailableMemory

// checkMemory refuses a model that would fail at its first save. available is what was free before w was opened:
// the system cannot say what w has taken, since it counts no page before its first use.
func (w *worker) checkMemory(available uint64) error {
	training, saving := w.session.HostBytes(), w.saveBytes()
	if available > 0 && training+saving > available {
		return fmt.Errorf("this model and batch need %s of memory, %s of it for saving, but %s is available; "+
			"lower -rnn_size, -num_layers, -batch_size or -seq_length",
			data.FormatSize(training+saving), data.FormatSize(saving), data.FormatSize(available))
	}
	if err := w.config.CheckSize(); err != nil {
		return fmt.Errorf("%w; lower -rnn_size or -num_layers", err)
	}
	return nil
}

// saveBytes is the host's memory that one save takes: a copy of each float32 that it writes.
func (w *worker) saveBytes() uint64 {
	values := w.session.Size(backends.Params) + w.session.Size(backends.Moments) + w.session.Size(backends.Carry)
	return 4 * uint64(values)
}
