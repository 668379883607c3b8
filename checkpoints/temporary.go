package checkpoints

import (
	"github.com/charrnn/charrnn/checkpoints/folder"
)

// TEMPORARY: this file goes once its callers use package folder.

type (
	Entry  = folder.Entry
	Pruner = folder.Pruner
)

var Entries, Prepare = folder.Entries, folder.Prepare

func SaveIn(dir, savefile string, c *Checkpoint) (string, error) {
	return folder.Save(dir, savefile, c)
}

func NewPruner(dir, savefile string, run *Run) *Pruner {
	return folder.NewPruner(dir, savefile, run.DescendsFrom)
}
