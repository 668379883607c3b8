package gpu

import "time"

// The values of Info.Type, in the order in which devices are listed.
const (
	Discrete    = "discrete"
	Integrated  = "integrated"
	Accelerator = "accelerator"
	CPU         = "cpu"
)

// Info is what a driver reports of one device.
type Info struct {
	Name       string
	Type       string
	Driver     string // its name and version, for people
	Memory     uint64 // This and the next two are in bytes.
	MaxBuffer  uint64
	LocalBytes int // the most that one group can have
	MaxGroup   int // threads in a group, all in the first dimension
	CacheBytes int // All compute units share this cache. It is 0 if unknown.
	Units      int // compute units
	Capability int // CUDA's compute capability, as in 86 for sm_86; 0 on other drivers
	// Exclusive is whether the device admits only one process at a time.
	Exclusive bool
}

// Device keeps a device's limits with the means of opening it, so that they cannot be mixed up
// with another's.
type Device struct {
	Info
	// Open gives a Driver with a queue and buffers of its own. The device's context and the modules
	// built for it are shared by all its Drivers, and last as long as the process.
	Open func() (Driver, error)
}

// Driver is an open device with one in-order queue. It may be called from any goroutine, but
// from only one at a time. Its errors are ready to show: they name the call, the code, the
// device and what to try.
type Driver interface {
	// Alloc returns a buffer of 32-bit words, with undefined contents. It lasts until Close.
	Alloc(words int) (Buffer, error)
	// Upload enqueues a copy to the start of dst, and is done with src when it returns. Uploads
	// of a batch's size allocate nothing, and wait only if several are already in flight.
	Upload(dst Buffer, src []uint32) error
	// Download waits for the queue, and copies from the start of src.
	Download(dst []uint32, src Buffer) error
	// Prepare makes launches ready to run many times. It builds each Module at its first use.
	Prepare(launches []Launch) (Sequence, error)
	// Close waits for the queue and frees everything, sequences too.
	Close() error
}

// Sequence is prepared launches.
type Sequence interface {
	// Run enqueues the launches, and neither waits nor allocates.
	Run() error
	// Time runs the launches, waits, and returns how long the device spent on each.
	Time() ([]time.Duration, error)
	// Close may be called while the launches are still running.
	Close() error
}

// Buffer is a driver's handle on device memory. It is never 0.
type Buffer uint64

// Launch is one run of a kernel, in groups of Module.Group threads.
type Launch struct {
	Module *Module
	Kernel string
	Groups [3]int
	Args   []Arg
}

// Arg is a kernel's argument: a pointer to the start of Buffer or, if that is 0, a 32-bit Word.
type Arg struct {
	Buffer Buffer
	Word   uint32
}
