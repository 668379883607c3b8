package checkpoints

import (
	"io"

	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/data/atomicfile"
)

// TEMPORARY: this file goes once its callers use package folder.

type (
	Entry  = folder.Entry
	Pruner = folder.Pruner
)

var Entries, Prepare, Replace = folder.Entries, folder.Prepare, atomicfile.Write

func SaveIn(dir, savefile string, c *Checkpoint) (string, error) {
	return folder.Save(dir, savefile, c)
}

func NewPruner(dir, savefile string, run *Run) *Pruner {
	return folder.NewPruner(dir, savefile, run.DescendsFrom)
}

func SaveONNX(path string, c *Checkpoint) error {
	return Replace(path, func(w io.Writer) error { return c.EncodeONNX(w) })
}
