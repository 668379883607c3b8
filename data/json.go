package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxJSONDepth bounds the objects and arrays around a chosen value.
const maxJSONDepth = 64

var (
	errJSONDepth = fmt.Errorf("it nests more than %d deep, which is the limit", maxJSONDepth)
	// Archives of social networks are scripts that assign their JSON to a variable.
	jsonStart = regexp.MustCompile(`^([\w.$ ]+=)?\s*[\[{]`)
)

// jsonLayout is what the start of a JSON text shows.
type jsonLayout struct {
	start int  // the offset of the first value
	lines bool // whether each value at the top is a record, as in JSON Lines
}

// sniffJSON tells JSON from a table whose first cell starts with a bracket, such as [draft].
func sniffJSON(head []byte) (layout jsonLayout, ok bool) {
	start := jsonStart.Find(head)
	if start == nil {
		return layout, false
	}
	layout.start = len(start) - 1
	text := head[layout.start:]
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.Decode(new(json.RawMessage)) == nil {
		rest := bytes.Trim(text[decoder.InputOffset():], " \t\r\n;")
		layout.lines = len(rest) > 0
		return layout, len(rest) == 0 || rest[0] == '{' || rest[0] == '['
	}
	// It goes on past the head, or it is damaged.
	inside := bytes.TrimSpace(text[1:])
	return layout, len(inside) > 0 && bytes.ContainsAny(inside[:1], `"{[`)
}

// jsonReader finds the records of a JSON text: each value of JSON Lines, or else the elements of
// the outermost arrays, however deep in objects those lie. It holds one record at a time.
type jsonReader struct {
	source  *recordReader
	decoder *json.Decoder
	wanted  selection
	visit   recordVisitor
	record  json.RawMessage

	top        map[string]json.RawMessage // the plain members of an outermost object, in case that is the only record
	arrays     []string                   // the paths of the arrays that have given values
	found      int                        // records with a value
	labelled   int                        // those with a label too
	missing    faultCount
	fieldNames []string // of the first records
	fieldSizes []int    // the bytes of their values there
	surveyed   int
}

func newJSONReader(text io.Reader, layout jsonLayout, wanted selection, visit recordVisitor) (*jsonReader, error) {
	r := &jsonReader{source: newRecordReader(text), wanted: wanted, visit: visit, top: map[string]json.RawMessage{}}
	if _, err := io.CopyN(io.Discard, r.source, int64(layout.start)); err != nil {
		return nil, err
	}
	r.source.startRecord(int64(layout.start))
	r.source.offset, r.decoder = 0, json.NewDecoder(r.source)
	r.decoder.UseNumber()
	return r, nil
}

func readJSON(text io.Reader, layout jsonLayout, wanted selection, visit recordVisitor) (remarks []string, err error) {
	r, err := newJSONReader(text, layout, wanted, visit)
	if err != nil {
		return nil, err
	}
	if err := r.read(layout); err != nil {
		return nil, err
	}
	switch {
	case r.found == 0:
		return nil, fmt.Errorf("it has no field %q; it has %s", wanted.column, r.describeFields())
	case wanted.label != "" && r.labelled == 0:
		return nil, fmt.Errorf("no record has both %q and %q; it has %s", wanted.label, wanted.column, r.describeFields())
	case len(r.arrays) > 1:
		remarks = append(remarks, fmt.Sprintf("has %q in several arrays, which are all read: %s; to read one, give -column %s.%[1]s",
			wanted.column, quoteNames(r.arrays), shellSafe(r.arrays[0])))
	}
	return append(remarks, r.missing.asMissing(wanted.column)...), nil
}

func (r *jsonReader) read(layout jsonLayout) error {
	if !layout.lines {
		if err := r.readValue(nil); err != nil {
			return err
		}
		if r.found == 0 && len(r.top) > 0 {
			record, _ := json.Marshal(r.top) // its parts have been parsed
			r.missing = faultCount{}
			if err := r.useRecord(record, r.wanted); err != nil {
				return err
			}
		}
		if r.startRecord(); !r.decoder.More() || bytes.HasPrefix(bytes.TrimSpace(r.source.kept), []byte(";")) {
			return r.checkEnd()
		}
	}
	for r.startRecord(); r.decoder.More(); r.startRecord() {
		if err := r.readRecord(r.wanted); err != nil {
			return err
		}
	}
	return r.checkEnd()
}

func (r *jsonReader) startRecord() { r.source.startRecord(r.decoder.InputOffset()) }

// checkEnd tells the end of the text from a stray bracket or a failure to read, which More does not.
func (r *jsonReader) checkEnd() error {
	if _, err := io.Copy(io.Discard, r.source); err != nil {
		return err
	}
	if len(bytes.Trim(r.source.kept, " \t\r\n;")) > 0 {
		return fmt.Errorf("line %d is not valid JSON: it has more after the last value", r.source.recordLine())
	}
	return nil
}

// readValue reads a value that lies in no array. path is the keys that lead to it.
func (r *jsonReader) readValue(path []string) error {
	if len(path) > maxJSONDepth {
		return errJSONDepth
	}
	token, err := r.token()
	switch {
	case err != nil:
		return err
	case token == json.Delim('['):
		err = r.readArray(strings.Join(path, "."), false)
	case token == json.Delim('{'):
		err = r.readObject(path)
	default:
		const maxMembers = 1000
		if len(r.top) < maxMembers {
			r.top[strings.Join(path, ".")], _ = json.Marshal(token)
		}
		return nil
	}
	if err == nil {
		_, err = r.token() // the closing bracket
	}
	return err
}

// readObject takes an object whose first key is a number for an array. pandas writes its columns so.
func (r *jsonReader) readObject(path []string) error {
	for first := true; r.decoder.More(); first = false {
		key, err := r.token()
		if err != nil {
			return err
		}
		if _, notNumber := strconv.ParseUint(fmt.Sprint(key), 10, 64); first && notNumber == nil {
			return r.readArray(strings.Join(path, "."), true)
		}
		if err := r.readValue(append(path, fmt.Sprint(key))); err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) token() (json.Token, error) {
	r.startRecord()
	token, err := r.decoder.Token()
	return token, r.explain(err)
}

// readArray takes each element as a record. A field's name may start with the array's path.
// If the elements are keyed, the first key has been read.
func (r *jsonReader) readArray(path string, keyed bool) error {
	relative := func(name string) string {
		if rest := name[min(len(path), len(name)):]; path != "" && strings.EqualFold(name[:len(name)-len(rest)], path) && strings.HasPrefix(rest+".", ".") {
			return strings.TrimPrefix(rest, ".")
		}
		return name
	}
	wanted, found, missing := selection{relative(r.wanted.column), relative(r.wanted.label)}, r.found, r.missing
	r.surveyed = 0
	for r.startRecord(); r.decoder.More(); r.startRecord() {
		if keyed && r.surveyed > 0 {
			if _, err := r.token(); err != nil {
				return err
			}
			r.startRecord()
		}
		isObject := bytes.HasPrefix(bytes.TrimLeft(r.source.kept, recordPadding), []byte("{"))
		if r.surveyed == 0 && path != "" && !isObject {
			r.addFieldName(path, 0)
		}
		if isObject && wanted.column == "" { // the array and its field have the same name
			wanted.column = r.wanted.column
		}
		if err := r.readRecord(wanted); err != nil {
			return err
		}
	}
	if r.found > found {
		r.arrays = append(r.arrays, path)
	} else {
		r.missing = missing // this array is about something else
	}
	return nil
}

func (r *jsonReader) readRecord(wanted selection) error {
	if err := r.decoder.Decode(&r.record); err != nil {
		return r.explain(err)
	}
	if err := r.useRecord(r.record, wanted); err != nil {
		return fmt.Errorf("line %d: %w", r.source.recordLine(), err)
	}
	return nil
}

func (r *jsonReader) useRecord(record json.RawMessage, wanted selection) error {
	const surveyedRecords = 20
	if r.surveyed++; r.surveyed <= surveyedRecords {
		r.addFieldNames(record, "", 0)
	}
	values, err := selectField(record, wanted.column)
	if err != nil || len(values) == 0 {
		r.missing.add(r.source.recordLine())
		return err
	}
	r.found++
	var label []byte
	if wanted.label != "" {
		labels, err := selectField(record, wanted.label)
		if err != nil {
			return err
		}
		if len(labels) > 1 {
			return fmt.Errorf("%q has %d values, and an item takes one label", wanted.label, len(labels))
		}
		if len(labels) == 1 {
			label = labels[0]
			r.labelled++
		}
	}
	for _, value := range values {
		if err := r.visit(value, label); err != nil {
			return err
		}
	}
	return nil
}

// explain gives a parser's error its line.
func (r *jsonReader) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, errDamagedGzip) {
		return fmt.Errorf("its JSON is cut short after line %d; fetch the file again, or close its brackets", r.source.recordLine())
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); !ok {
		return err
	}
	if strings.Contains(err.Error(), "max depth") {
		return errJSONDepth
	}
	// A Decoder's offsets do not count what it has read as tokens, so the record is parsed again.
	record := bytes.TrimLeft(r.source.kept, recordPadding)
	at := len(r.source.kept) - len(record)
	if again, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(bytes.NewReader(record)).Decode(new(json.RawMessage))); ok {
		at += int(again.Offset) - 1
	}
	return fmt.Errorf("line %d is not valid JSON (%w); mend it or remove it", r.source.lineAt(at), err)
}

// addFieldNames notes the names by which a record's values can be chosen.
func (r *jsonReader) addFieldNames(value json.RawMessage, path string, depth int) {
	const listedDepth = 4
	switch kind := value[0]; {
	case depth > listedDepth:
	case kind == '{':
		for key, member := range members(value) {
			r.addFieldNames(member, strings.TrimPrefix(path+"."+string(key), "."), depth+1)
		}
	case kind == '[' && depth == 0:
		for i, element := range elements(value) {
			r.addFieldName(strconv.Itoa(i+1), len(element))
		}
	case kind == '[':
		if all := elements(value); len(all) > 0 {
			r.addFieldNames(all[0], path, depth+1)
		}
	case path != "":
		r.addFieldName(path, len(value))
	case len(r.fieldNames) == 0:
		r.addFieldName("1", len(value))
	}
}

func (r *jsonReader) addFieldName(name string, size int) {
	const maxNames = 1000
	if i := slices.Index(r.fieldNames, name); i >= 0 {
		r.fieldSizes[i] += size
	} else if len(r.fieldNames) < maxNames {
		r.fieldNames, r.fieldSizes = append(r.fieldNames, name), append(r.fieldSizes, size)
	}
}

func (r *jsonReader) describeFields() string {
	if len(r.fieldNames) == 0 {
		return "no records"
	}
	return "the fields " + quoteNames(r.fieldNames)
}
