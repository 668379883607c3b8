package browsertest

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheBrowserNoticesFaults(t *testing.T) {
	b := Open(t, `<img src="missing.png"><script>console.error(1); missing()</script>`)
	for _, want := range []string{"request: ", "log: ", "console: ", "exception: "} {
		for !slices.ContainsFunc(b.Events(), func(event string) bool { return strings.HasPrefix(event, want) }) {
			if time.Sleep(10 * time.Millisecond); b.ctx.Err() != nil {
				t.Fatalf("there is no %q among %q", want, b.Events())
			}
		}
	}
}
