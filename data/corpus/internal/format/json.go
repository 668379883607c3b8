package format

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/charrnn/charrnn/data/quote"
)

const (
	maxDepth = 64
	// surveyed is how many records of each array show the fields that there are.
	surveyed = 20
	// secondValue is the path, for gjson, of what follows the first value of a text.
	secondValue = "..1"
	// Archives of social networks are scripts that assign their JSON to a variable.
	assignment = `^([\w.$ ]+=)?`
)

var (
	errDepth    = fmt.Errorf("it nests more than %d deep, which is the limit", maxDepth)
	scriptStart = regexp.MustCompile(assignment)
	jsonStart   = regexp.MustCompile(assignment + `\s*(\{\s*["}]|\[\s*([-\d"{[\]]|true|false|null))`)
)

// jsonReader finds the records of a JSON text: each value of JSON Lines, or else the elements of
// the outermost arrays, however deep in objects those lie. It holds one record at a time.
type jsonReader struct {
	*reading
	window  window
	decoder *json.Decoder
}

func (r *jsonReader) where() string { return fmt.Sprint("line ", r.window.recordLine()) }

func (r *jsonReader) useRecord(record gjson.Result, path string, index int) error {
	return r.fields.useRecord(record, path, index, r.where)
}

func readJSON(file *reading) error {
	head := file.head[len(scriptStart.FindString(file.head)):]
	r := &jsonReader{reading: file, window: window{text: io.MultiReader(strings.NewReader(head), file.rest), line: 1}}
	r.decoder = json.NewDecoder(&r.window)
	r.decoder.UseNumber()
	if r.program != nil {
		if err := r.runOnJSON(); err != nil {
			return err
		}
		return r.fields.finish()
	}

	var err error
	document := gjson.Parse(head)
	namedAsLines := r.ending == ".jsonl" || r.ending == ".ndjson"
	isLines := namedAsLines && !document.IsArray() || gjson.Get(head, secondValue).Exists()
	if isLines {
		err = r.readLines()
	} else {
		err = r.readValue(nil)
	}
	if err == nil {
		err = r.readEnd()
	}
	// A document whose arrays lack the field is a record itself.
	isRecord := !isLines && document.IsObject() && len(file.head) < maxRecordBytes
	if err == nil && r.values == 0 && isRecord && (r.options.Column != "" || len(r.fields.names) == 0) {
		err = r.useRecord(document, "", 0)
	}
	switch {
	case err != nil:
		return err
	case r.values == 0:
		return r.fields.lack(r.options.Column)
	}
	return r.fields.finish()
}

func (r *jsonReader) token() (json.Token, error) {
	r.window.startRecord(r.decoder.InputOffset())
	token, err := r.decoder.Token()
	return token, r.explain(err)
}

// readLines reads JSON Lines. A value on a line of its own takes one scan, where the decoder takes two.
// The decoder goes on from the first line that is anything else.
func (r *jsonReader) readLines() error {
	lines := bufio.NewReader(&r.window)
	for i := 0; ; i++ {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err != nil || !json.Valid(line) {
			r.window = window{text: io.MultiReader(bytes.NewReader(r.window.kept), r.window.text), line: r.window.line}
			return r.readRecords("", false)
		}
		if err := r.useRecord(gjson.ParseBytes(line), "", i); err != nil {
			return err
		}
		r.window.startRecord(r.window.offset + int64(len(line)))
	}
}

// readValue reads a value that lies in no array. path is the keys that lead to it.
func (r *jsonReader) readValue(path []string) error {
	if len(path) > maxDepth {
		return errDepth
	}
	token, err := r.token()
	switch token {
	case json.Delim('['):
		err = r.readRecords(strings.Join(path, "."), false)
	case json.Delim('{'):
		err = r.readMembers(path)
	default:
		return err
	}
	if err == nil {
		_, err = r.token() // It is the closing bracket.
	}
	return err
}

// readMembers takes an object whose first key is a number for an array. pandas writes its columns so.
func (r *jsonReader) readMembers(path []string) error {
	for first := true; r.decoder.More(); first = false {
		token, err := r.token()
		if err != nil {
			return err
		}
		key := fmt.Sprint(token)
		if _, err := strconv.ParseUint(key, 10, 64); first && err == nil {
			return r.readRecords(strings.Join(path, "."), true)
		}
		if err := r.readValue(append(path, key)); err != nil {
			return err
		}
	}
	return nil
}

// readRecords reads the elements of the array at a path. If they are keyed, the first key has been read.
func (r *jsonReader) readRecords(path string, keyed bool) error {
	values, skipped := r.values, r.layout.Skipped
	var record json.RawMessage
	for i := 0; keyed && i == 0 || r.decoder.More(); i++ {
		if keyed && i > 0 {
			if _, err := r.token(); err != nil {
				return err
			}
		}
		r.window.startRecord(r.decoder.InputOffset())
		if err := r.decoder.Decode(&record); err != nil {
			return r.explain(err)
		}
		if err := r.useRecord(gjson.ParseBytes(record), path, i); err != nil {
			return err
		}
	}
	arrays := r.layout.Arrays
	switch {
	case r.values == values:
		r.layout.Skipped = skipped // This array is about something else.
	case len(arrays) > 0 && strings.Count(arrays[0], ".") != strings.Count(path, "."):
		return fmt.Errorf("the arrays %q and %q both have %q, at different depths; choose one, as with -column %s",
			arrays[0], path, r.options.Column, quote.Shell(path+"."+r.options.Column))
	case path != "":
		r.layout.Arrays = append(r.layout.Arrays, path)
	}
	return nil
}

// readEnd tells the end of the text from a stray bracket or a failure to read, which More does not.
func (r *jsonReader) readEnd() error {
	r.window.startRecord(r.decoder.InputOffset())
	if _, err := io.Copy(io.Discard, &r.window); err != nil {
		return err
	}
	if len(bytes.Trim(r.window.kept, " \t\r\n;")) > 0 {
		return fmt.Errorf("line %d is not valid JSON: it has more after the last value", r.window.recordLine())
	}
	return nil
}

// explain gives a parser's error its line.
func (r *jsonReader) explain(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // A wrapped one is the text's own.
		return fmt.Errorf("its JSON is cut short after line %d; fetch the file again, or close its brackets",
			r.window.recordLine())
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); !ok {
		return err
	}
	// A Decoder's offsets do not count what it has read as tokens, so the record is parsed again.
	at := r.window.recordStart()
	again := json.NewDecoder(bytes.NewReader(r.window.kept[at:])).Decode(new(json.RawMessage))
	if fault, ok := errors.AsType[*json.SyntaxError](again); ok {
		at += int(fault.Offset) - 1
	}
	return fmt.Errorf("line %d is not valid JSON (%w); mend it, or give another -format", r.window.lineAt(at), err)
}
