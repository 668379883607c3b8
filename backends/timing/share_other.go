//go:build !unix && !windows

package timing

import "time"

func processorTime() (_ time.Duration, known bool) { return 0, false }
