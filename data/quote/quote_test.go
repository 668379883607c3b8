package quote

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestAShellGivesEachWordBack(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil || runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	for _, word := range []string{"plain", "", `a\b`, "it's", `"$HOME" !`, "`id`", "two\nlines", "*", "~", "%", "é"} {
		got, err := exec.Command("sh", "-c", "printf '[%s]' "+Shell(word)).Output()
		if string(got) != "["+word+"]" {
			t.Errorf("%q came back as %q (%v)", word, got, err)
		}
	}
}

func TestQuoting(t *testing.T) {
	for got, want := range map[string]string{
		forWindows(`C:\runs\cv`):               `C:\runs\cv`,
		forWindows(`my runs\`):                 `"my runs\\"`,
		forWindows(`a\"b`):                     `"a\\\"b"`,
		Path("-x"):                             "./-x",
		Or([]string{"a"}):                      "a",
		Or([]string{"a", "b", "c"}):            "a, b or c",
		Start("\x1b"):                          `"\x1b"`,
		Start(strings.Repeat("é", 49)):         `"` + strings.Repeat("é", 48) + `"...`,
		Some(make([]string, 3), 1, " ", Start): `"" and 2 more`,
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
