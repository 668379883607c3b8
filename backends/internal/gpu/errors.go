package gpu

import "errors"

// The kinds of failure that callers tell apart.
var (
	// ErrLimit is a kernel that needs more threads or local memory than the device allows it.
	// Smaller kernels may still fit.
	ErrLimit = errors.New("a kernel exceeds the device's limits")
	// ErrFault is a kernel that crashed, or that the driver killed. The process may get no more
	// work from that driver.
	ErrFault = errors.New("a kernel crashed")
	// ErrWatchdog is an ErrFault that came from a kernel's running too long. A smaller batch may avoid it.
	ErrWatchdog = errors.New("a kernel ran too long")
	// ErrUnavailable is a device that could not be opened, or had no memory to give. Other kernels would not help.
	ErrUnavailable = errors.New("the device is not available")
)

// PlainError is an error as data, which can pass between processes or be stored.
type PlainError struct {
	Text                                string
	Limit, Fault, Watchdog, Unavailable bool
}

// Plain returns nil for nil.
func Plain(err error) *PlainError {
	if err == nil {
		return nil
	}
	return &PlainError{
		err.Error(), errors.Is(err, ErrLimit), errors.Is(err, ErrFault),
		errors.Is(err, ErrWatchdog), errors.Is(err, ErrUnavailable),
	}
}

// Err is the reverse of Plain.
func (e *PlainError) Err() error {
	if e == nil {
		return nil
	}
	return e
}

func (e *PlainError) Error() string { return e.Text }

// Is makes e wrap what the original error did.
func (e *PlainError) Is(target error) bool {
	return e.Limit && target == ErrLimit || e.Fault && target == ErrFault ||
		e.Watchdog && target == ErrWatchdog || e.Unavailable && target == ErrUnavailable
}

// Unavailable makes err, which may be nil, wrap ErrUnavailable too, and keeps its text.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return unavailableError{err}
}

type unavailableError struct{ error }

func (e unavailableError) Unwrap() []error { return []error{e.error, ErrUnavailable} }
