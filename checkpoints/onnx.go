package checkpoints

import (
	"fmt"
	"io"
	"strconv"

	"github.com/charrnn/charrnn/checkpoints/internal/onnx"
)

// SaveONNX is like Save, but writes c's model and vocabulary as an ONNX file, for other programs
// to run. Load cannot read it. docs/export.md gives its inputs and outputs.
func SaveONNX(path string, c *Checkpoint) error {
	if err := Replace(path, c.writeONNX); err != nil {
		return fmt.Errorf("cannot save %w", err)
	}
	return nil
}

func (c *Checkpoint) writeONNX(w io.Writer) error {
	if err := c.validate(); err != nil {
		return err
	}
	ours, err := metadataOf(c.Bare())
	if err != nil {
		return err
	}
	metadata := map[string]string{
		keyModel: ours[keyModel], keyVocab: ours[keyVocab], keyEncoding: ours[keyEncoding],
		"charrnn.list": strconv.FormatBool(c.List != nil),
	}
	if items, ok := ours[keyItems]; ok {
		metadata[keyItems] = items
	}
	return onnx.Write(w, c.Model, c.Params, metadata)
}
