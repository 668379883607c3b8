package train

import (
	"errors"
	"fmt"
	"runtime/metrics"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// freeMemory is the bytes that the host has left, or 0 if that is unknown. Tests replace it.
var freeMemory = data.AvailableMemory

// openToSave is openWorker, but also refuses a model that would fail at its first save.
func openToSave(target backends.Target, o *Options, corpus *data.Corpus, held checkpoints.HeldOut) (*worker, error) {
	before, available := allocated(), freeMemory()
	w, err := openWorker(target, o, corpus, held)
	if err != nil {
		return nil, err
	}
	// The system cannot say what the engine took, since it counts no page before its first use.
	training, saving := allocated()-before, w.saveBytes()
	if available > 0 && training+saving > available {
		err = fmt.Errorf("this model and batch need %s of memory, %s of it for saving, but %s is available; "+
			"lower -rnn_size, -num_layers, -batch_size or -seq_length", data.FormatSize(training+saving), data.FormatSize(saving), data.FormatSize(available))
	} else if err = w.config.CheckSize(); err != nil {
		err = fmt.Errorf("%w; lower -rnn_size or -num_layers", err)
	}
	if err != nil {
		return nil, errors.Join(err, w.session.Close())
	}
	return w, nil
}

// allocated is all the bytes that the program has ever taken from Go's heap. Reading it collects no garbage.
func allocated() uint64 {
	total := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(total)
	return total[0].Value.Uint64()
}

// saveBytes is the host's memory that one save takes: a copy of each float32 that it writes.
func (w *worker) saveBytes() uint64 {
	values := w.session.Size(backends.Params) + w.session.Size(backends.Moments) + w.session.Size(backends.Carry)
	return 4 * uint64(values)
}
