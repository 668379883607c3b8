// Package scratch lends private folders for temporary copies of a user's data. It is not a stable API.
package scratch

import "os"

// Guard is called with each new folder, and what it returns is called once that folder is gone.
// A program sets it, so as to remove the folder if a signal comes in between.
var Guard = func(string) (release func()) { return func() {} }

// With passes use a new folder that only this user can read, and then removes it.
func With(use func(folder string) error) error {
	folder, err := os.MkdirTemp("", "charrnn-")
	if err != nil {
		return err
	}
	defer Guard(folder)()
	defer os.RemoveAll(folder)
	return use(folder)
}
