//go:build linux && !static

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/ranks"
)

// The only save follows the last step, so the other rank has nothing left to compute when it fails.
//
// The command lets rank 0 alone print an error and give the exit code. So rank 1 is a copy of this test,
// which prints what its training returned.
func TestALastSaveThatFailsEndsEveryRank(t *testing.T) {
	// Linux allows a path 4,096 bytes. That leaves room here for a save's hidden file, but not for its final name.
	folder := strings.Repeat(strings.Repeat("d", 78)+"/", 50)
	line := cpuRun + "-max_iters 3 -checkpoint_dir " + folder + " -savefile " + strings.Repeat("s", 150)
	if group := ranks.Launched(); group.Rank() == 1 {
		c := newConsole(os.Stdin, io.Discard, io.Discard)
		c.group = group
		_ = group.Join(func() error { // Join would report rank 0's failure even if training had missed it.
			err := dispatch(commands, c, strings.Fields(line)[1:])
			fmt.Printf("rank 1 returned: %.40v\n", err)
			return err
		})
		return
	}
	w := newMPIWorkshop(t)
	self, err := os.Executable()
	w.must(err)
	// The shell succeeds, so the launcher kills no rank, and each must end by itself.
	w.shell(fmt.Sprintf("%s -n 1 sh -c '%s; echo rank 0 exited with $?' : -n 1 '%s' -test.run '^%s$'",
		mpich, line, self, t.Name()),
		0, "file name too long", "training stopped after step 3; no checkpoint was saved",
		"rank 0 exited with 1\n", "rank 1 returned: rank 0: cannot save a checkpoint")
}
