package cuda

import (
	"sync"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// card is what all the drivers on one device share. Its context and modules are made at their
// first use, and last as long as the process. A failure is not kept, so the next use tries again.
type card struct {
	ordinal int
	info    gpu.Info

	mu       sync.Mutex
	retained bool
	primary  contextHandle
	modules  map[string]moduleHandle // The key is the module's name.
}

// context returns the card's primary context, which it gets from retain the first time.
func (c *card) context(retain func() (contextHandle, error)) (_ contextHandle, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.retained {
		c.primary, err = retain()
		c.retained = err == nil
	}
	return c.primary, explain(c.info, "starting", err)
}

// module returns a compiled module, which it gets from load the first time.
func (c *card) module(m *gpu.Module, load func(*gpu.Module) (moduleHandle, error)) (moduleHandle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if module, ok := c.modules[m.Name]; ok {
		return module, nil
	}
	module, err := load(m)
	if err == nil {
		c.modules[m.Name] = module
	}
	return module, err
}
