package checkpoints

import "github.com/charrnn/charrnn/checkpoints/folder"

// Entry is TEMPORARY: this file goes once the command's tests use package folder.
type Entry = folder.Entry

// Entries is TEMPORARY too.
var Entries = folder.Entries
