package mpi

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
)

// library is the few MPI calls that are needed. They return no errors: by MPI's default, a call
// that fails says why and ends the whole job.
type library struct {
	name string
	handles
	version, initThread, finalize, commRank, commSize, allreduce dl.Func

	avoidsFinalize bool

	// MPI is used from one thread, which runs the call that these describe.
	calls, returns chan struct{}
	function       dl.Func
	args           []uintptr
	result         int32
	pinner         runtime.Pinner
}

// handles is the constants that differ between the two families.
type handles struct {
	world, inPlace      uintptr
	byte, float, int64  uintptr
	sum, max, bitwiseOr uintptr
}

// MPICH's handles are numbers, fixed by its ABI.
var mpichHandles = handles{
	world: 0x44000000, inPlace: ^uintptr(0),
	byte: 0x4c00010d, float: 0x4c00040a, int64: 0x4c00083a,
	sum: 0x58000003, max: 0x58000001, bitwiseOr: 0x58000008,
}

// Open MPI's handles are the addresses of its variables.
func openMPIHandles(l *dl.Library) handles {
	at := func(name string) uintptr { return l.Address("ompi_mpi_" + name) }
	return handles{
		world: at("comm_world"), inPlace: 1,
		byte: at("byte"), float: at("float"), int64: at("int64_t"),
		sum: at("op_sum"), max: at("op_max"), bitwiseOr: at("op_bor"),
	}
}

// load opens the first of the named libraries, and starts MPI.
func load(names []string) (*library, error) {
	opened, err := dl.Open(names...)
	if err != nil {
		return nil, err
	}
	l := &library{name: opened.Name, handles: openMPIHandles(opened)}
	l.calls, l.returns = make(chan struct{}), make(chan struct{})
	if l.world == 0 {
		l.handles = mpichHandles
	}
	if err := opened.Bind(map[string]*dl.Func{
		"MPI_Get_library_version": &l.version, "MPI_Init_thread": &l.initThread, "MPI_Finalize": &l.finalize,
		"MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize, "MPI_Allreduce": &l.allreduce,
	}); err != nil {
		return nil, err
	}
	go l.serve()

	const threadFunneled = 1 // other threads exist, but make no MPI calls
	defer dl.KeepSignals()
	if code := l.call(l.initThread, 0, 0, threadFunneled, dl.Pin(&l.pinner, new(int32))); code != 0 {
		l.abandon()
		return nil, fmt.Errorf("%s did not start: error %d", l.name, code)
	}
	l.avoidsFinalize = avoidsFinalize(l.describe(), os.Getenv)
	return l, nil
}

// describe returns the library's own account of its version and build.
func (l *library) describe() string {
	text := make([]byte, 8192) // MPICH's MPI_MAX_LIBRARY_VERSION_STRING, which exceeds Open MPI's
	l.call(l.version, dl.Pin(&l.pinner, &text[0]), dl.Pin(&l.pinner, new(int32)))
	return dl.Text(&text[0])
}

// defaultNetwork finds the first network module in MPICH's description, which it uses unless told otherwise.
var defaultNetwork = regexp.MustCompile(`MPICH Device:\s+ch4:(\w+)`)

// avoidsFinalize reports whether a library's MPI_Finalize can fail a finished job, and pmi.finalize can replace it.
//
// MPICH flushes its UCX endpoints there, which over TCP needs an answer from each peer. A rank that is late to leave
// the last collective answers the others from inside it, and they go on without answering it in turn. Version 4.0
// then hangs, and with 4.2 the launcher now and then kills the job. The last MPI call always has that window.
func avoidsFinalize(description string, getenv func(string) string) bool {
	match := defaultNetwork.FindStringSubmatch(description)
	if match == nil {
		return false
	}
	overUCX := cmp.Or(getenv("MPIR_CVAR_CH4_NETMOD"), match[1]) == "ucx"
	speaksPMI1 := !strings.Contains(description, "pmi2") && cmp.Or(getenv("MPIR_CVAR_PMI_VERSION"), "1") == "1"
	return overUCX && speaksPMI1
}

func (l *library) serve() {
	runtime.LockOSThread()
	for range l.calls {
		l.result = int32(l.function.Call(l.args...))
		l.returns <- struct{}{}
	}
}

// call runs f on MPI's thread, and then unpins its arguments.
func (l *library) call(f dl.Func, args ...uintptr) int32 {
	l.function, l.args = f, append(l.args[:0], args...)
	l.calls <- struct{}{}
	<-l.returns
	l.pinner.Unpin()
	return l.result
}

// commQuery calls MPI_Comm_rank or MPI_Comm_size, and returns the result.
func (l *library) commQuery(f dl.Func) int {
	value := new(int32)
	l.call(f, l.world, dl.Pin(&l.pinner, value))
	return int(*value)
}

// maxMessageBytes keeps one call's count and size within a C int.
const maxMessageBytes = 1 << 30

// allReduce combines every rank's values, in place.
func allReduce[T byte | float32 | int64](l *library, values []T, datatype, op uintptr) {
	for len(values) > 0 {
		n := min(len(values), maxMessageBytes/int(unsafe.Sizeof(values[0])))
		l.call(l.allreduce, l.inPlace, dl.Pin(&l.pinner, &values[0]), uintptr(n), datatype, op, l.world)
		values = values[n:]
	}
}

func (l *library) close() {
	l.call(l.finalize)
	l.abandon()
}

// abandon ends MPI's thread without MPI_Finalize.
func (l *library) abandon() { close(l.calls) }
