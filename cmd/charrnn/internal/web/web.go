// Package web exports a model with an engine in JavaScript: as an ES module, or as a page to play with.
package web

import (
	"embed"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/x448/float16"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/model"
)

var (
	//go:embed engine.js
	engine string
	//go:embed page.js
	pageScript string
	//go:embed page.html page.css
	pageFiles embed.FS
)

// maxParams keeps the weights' text under the longest string that browsers have.
const maxParams = 100_000_000

// description is all that running a model takes. JSON writes its bytes in base64.
type description struct {
	Version int          `json:"charrnn"` // of this form
	Config  model.Config `json:"config"`
	Vocab   vocab        `json:"vocab"`
	List    *list        `json:"list,omitempty"`

	State  []int  `json:"state_shape,omitempty"` // of an ONNX export, for a batch of 1
	Params []byte `json:"params,omitempty"`      // little-endian float16, in the order of model.Layout
}

type vocab struct {
	Bytes   bool     `json:"bytes"`
	Symbols []rune   `json:"symbols"`
	Labels  []string `json:"labels,omitempty"`
	// Encoding is what the bytes of a model of bytes are in, if that is not UTF-8.
	Encoding string `json:"encoding,omitempty"`
}

type list struct {
	*checkpoints.List
	Hashes []byte `json:"hashes,omitempty"` // the first 4 bytes of each item's SHA-256
}

func describe(c *checkpoints.Checkpoint) description {
	d := description{Version: 1, Config: c.Model}
	d.Vocab = vocab{Bytes: c.Vocab.Bytes(), Symbols: c.Vocab.Symbols(), Labels: c.Vocab.Labels()}
	if c.List != nil {
		d.List = &list{List: c.Bare().List}
	}
	return d
}

func describeWithWeights(c *checkpoints.Checkpoint, encoding string) (d description, err error) {
	d = describe(c)
	if len(c.Params) > maxParams {
		return d, fmt.Errorf("the model has %d parameters, and a browser can take %d; export it as .onnx",
			len(c.Params), maxParams)
	}
	for _, x := range c.Params {
		half := float16.Fromfloat32(x)
		if !half.IsFinite() {
			return d, fmt.Errorf("the model has a weight of %g, which 16 bits cannot hold; export it as .onnx", x)
		}
		d.Params = binary.LittleEndian.AppendUint16(d.Params, half.Bits())
	}
	d.Vocab.Encoding, err = encodingFor(c, encoding)
	for hash := range c.List.Hashes() {
		d.List.Hashes = binary.LittleEndian.AppendUint32(d.List.Hashes, uint32(hash))
	}
	return d, err
}

// WriteJSON writes what a program needs beside an ONNX file, if its runtime cannot read metadata.
func WriteJSON(w io.Writer, c *checkpoints.Checkpoint) error {
	d := describe(c)
	d.State = []int{c.Model.StateSize() / c.Model.Hidden, 1, c.Model.Hidden}
	return json.NewEncoder(w).Encode(d)
}

const moduleText = "// A charrnn model. " +
	`It exports sample(options), which returns an array of strings, score(text), and labels.

%s
const model = new Model(JSON.parse(%s));

export const sample = (options) => model.sample(options);
export const score = (text, options) => model.score(text, options);
export const labels = model.labels;
`

// WriteModule writes an ES module. The encoding is that of a model of bytes, and may be "".
func WriteModule(w io.Writer, c *checkpoints.Checkpoint, encoding string) error {
	d, err := describeWithWeights(c, encoding)
	if err != nil {
		return err
	}
	// As an object literal, a label named __proto__ would be lost.
	text, err := json.Marshal(d)
	if err == nil {
		text, err = json.Marshal(string(text))
	}
	if err == nil {
		_, err = fmt.Fprintf(w, moduleText, privateEngine(), text)
	}
	return err
}

// privateEngine is the engine as the first part of another module.
func privateEngine() string { return strings.Replace(engine, "export class", "class", 1) }

// WritePage writes a web page. The encoding is as for WriteModule.
func WritePage(w io.Writer, c *checkpoints.Checkpoint, title, encoding string) error {
	d, err := describeWithWeights(c, encoding)
	if err != nil {
		return err
	}
	layout, err := template.ParseFS(pageFiles, "page.html", "page.css")
	if err != nil {
		return err
	}
	_, afterImport, _ := strings.Cut(pageScript, "\n")
	cell := strings.ToUpper(string(c.Model.Cell))
	page := map[string]any{
		"Title":   title,
		"Summary": fmt.Sprintf("A %d × %d %s, trained with charrnn.", c.Model.Layers, c.Model.Hidden, cell),
		"IsList":  c.List != nil, "IsLines": c.List != nil && !c.Vocab.Multiline(), "HasHashes": c.List.Len() > 0,
		"Model": d, "Script": template.JS(privateEngine() + afterImport),
	}
	if c.List != nil {
		page["Labels"] = c.Vocab.Labels()
	}
	return layout.Execute(w, page)
}
