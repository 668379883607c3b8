package format

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/charrnn/charrnn/data/quote"
)

// field gathers a record's values for -column or -label.
type field struct {
	names  [2]string // They are the name as given, and without the path of the record's array.
	values []string
	exact  bool // Values under the very name displace those under it in another case.
}

func (f *field) reset(name, path string) {
	*f = field{names: [2]string{name}, values: f.values[:0]}
	if startsWith(name, path) {
		f.names[1] = strings.TrimPrefix(name[len(path):], ".")
	}
}

// liesIn reports whether the field is the named value, or is inside it.
func (f *field) liesIn(name string) bool {
	return startsWith(f.names[0], name) || startsWith(f.names[1], name)
}

func (f *field) is(name string) bool {
	return name != "" && (strings.EqualFold(name, f.names[0]) || strings.EqualFold(name, f.names[1]))
}

func (f *field) offer(name, value string) {
	exact := name != "" && slices.Contains(f.names[:], name)
	if exact && !f.exact {
		f.values, f.exact = f.values[:0], true
	}
	if exact == f.exact && f.is(name) {
		f.values = append(f.values, value)
	}
}

// useRecord passes on the values of the record at an index of the array at a path. A record that
// is no object has numbered columns, and also goes by the array's name.
func (r *jsonReader) useRecord(record gjson.Result, path string, index int) (err error) {
	survey := index < surveyed
	if !survey && r.options.Column == "" {
		return errNoColumn("field", "", r.names, r.examples)
	}
	r.column.reset(r.options.Column, path)
	r.label.reset(r.options.Label, path)
	switch {
	case record.IsObject():
		err = r.gather(record, "", 0, survey)
	case path != "" && !r.byNumber:
		err = r.gather(record, path, 0, survey)
	default:
		record.ForEach(func(index, cell gjson.Result) bool {
			err = r.gather(cell, strconv.Itoa(int(index.Num)+1), 0, survey)
			return err == nil
		})
	}
	values, labels := r.column.values, r.label.values
	if r.values == 0 { // The first record with a value settles whether "file" is a field.
		r.hasLabels = len(labels) > 0 || r.options.Label != "" && r.options.Label != labelFile
	}
	switch {
	case err != nil:
		return fmt.Errorf("line %d: %w", r.window.recordLine(), err)
	case len(values) == 0:
		r.layout.Skipped++
	case len(labels) > 1:
		return fmt.Errorf("line %d has %d values in %q, and an item takes one label",
			r.window.recordLine(), len(labels), r.options.Label)
	}
	for _, value := range values {
		if err := r.use(value, cellAt(labels, 0)); err != nil {
			return err
		}
	}
	return nil
}

// gather offers each plain value within a value to the two fields, under its keys joined by dots.
// The elements of an array share its name. A survey also notes every name, with an example.
func (r *jsonReader) gather(value gjson.Result, name string, depth int, survey bool) (err error) {
	survey = survey && len(r.names) <= maxListed && depth < maxDepth
	switch {
	case value.Type == gjson.Null:
	case depth > maxDepth:
		return errDepth
	case value.IsObject() && (r.column.is(name) || r.label.is(name)):
		keys := slices.Sorted(maps.Keys(value.Map()))
		return fmt.Errorf("%q holds an object; add a dot and one of its own fields: %s", name, quote.Names(keys))
	case value.Type == gjson.JSON:
		value.ForEach(func(key, inner gjson.Result) bool {
			innerName := name + key.Str
			if name != "" && value.IsObject() {
				innerName = name + "." + key.Str
			}
			if survey || r.column.liesIn(innerName) || r.label.liesIn(innerName) {
				err = r.gather(inner, innerName, depth+1, survey)
			}
			return err == nil
		})
	default:
		text := value.Raw
		if value.Type == gjson.String {
			text = value.Str
		}
		r.column.offer(name, text)
		r.label.offer(name, text)
		if survey && !slices.Contains(r.names, name) {
			r.names, r.examples = append(r.names, name), append(r.examples, text)
		}
	}
	return err
}

// startsWith reports whether a name starts with the whole keys of a path, in any case.
func startsWith(name, path string) bool {
	n := len(path)
	return n > 0 && (n == len(name) || n < len(name) && name[n] == '.') && strings.EqualFold(name[:n], path)
}
