package backends

import (
	"io"

	"github.com/charrnn/charrnn/backends/internal/child"
)

// IsolateDrivers lets this program survive a GPU driver that crashes or hangs. A driver is then
// first tried in a child process, which is a copy of the program, and the outcome is remembered in
// the user's cache. A program that does not call it starts no process.
//
// Call it first in main, with the standard streams. If it returns true, this process was such a
// child and has done its work, so main must return.
func IsolateDrivers(stdin io.Reader, stdout io.Writer) (wasChild bool) {
	return child.Serve(stdin, stdout)
}
