package opencl

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// device is what all the drivers on one device share. Its context and programs are made at their
// first use, and last as long as the process. A failure is not kept, so the next use tries again.
type device struct {
	cl            *api
	info          gpu.Info
	platform, id  uintptr
	notifications notifications

	mu       sync.Mutex
	context  uintptr            // fixed once start has succeeded
	programs map[string]program // The key is the module's name.
}

// start creates the context, unless there is one.
func (d *device) start() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.context != 0 {
		return nil
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	properties, id := [...]uintptr{contextPlatform, d.platform, 0}, d.id
	notify, data := d.notifications.listen()
	context, err := create(d.cl.createContext, dl.Pin(&pinner, &properties), 1, dl.Pin(&pinner, &id), notify, data)
	if err == nil {
		d.context, d.programs = context, map[string]program{}
	}
	return err
}

// explain makes err, which may be nil, ready to show.
func (d *device) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	var build buildError
	errors.As(err, &build)
	return fmt.Errorf("OpenCL failed on %s while %s: %w; %s%s",
		d.info.Name, doing, err, advice(err), gpu.ShortLog(build.log))
}
