package timing

import (
	"time"

	"golang.org/x/sys/windows"
)

// processorTime is how long all of this process's threads have run.
func processorTime() (_ time.Duration, known bool) {
	var created, exited, kernel, user windows.Filetime
	err := windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user)
	span := func(t windows.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100 * time.Nanosecond
	}
	return span(kernel) + span(user), err == nil
}
