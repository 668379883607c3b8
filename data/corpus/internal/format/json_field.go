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

// fields finds the named fields in records of JSON, which may come from Parquet's rows or a jq program too.
type fields struct {
	*reading
	column, label, weight field
	wanted                []*field // It has those of the three that the options name.
	objects               int      // It counts the calls of useObject.
	names, examples       []string // They describe the fields of the first records.
}

func newFields(r *reading) *fields {
	f := &fields{reading: r}
	f.wanted = []*field{&f.column}
	if r.options.Label != "" {
		f.wanted = append(f.wanted, &f.label)
	}
	if r.options.Weight != "" {
		f.wanted = append(f.wanted, &f.weight)
	}
	return f
}

// useObject is useRecord for a record that is held as Go's values.
func (r *fields) useObject(object any, where func() string) error {
	r.objects++
	return r.useRecord(gjson.Parse(asJSON(object)), "", r.objects-1, where)
}

// finish refuses records of which none had the column, or the label.
func (r *fields) finish() error {
	o := r.options
	switch {
	case len(r.names) == 0:
	case r.values == 0 && !slices.Contains(r.names, o.Column), o.Column == "":
		return r.lack(o.Column)
	case r.hasLabels && r.labelled == 0 && !slices.Contains(r.names, o.Label):
		return r.lack(o.Label)
	}
	return nil
}

// lack is the error for a field that is missing, or was not given.
func (r *fields) lack(name string) error {
	err := r.errNoColumn("field", name, r.names, r.examples)
	if r.program != nil {
		return fmt.Errorf("after -jq, %w", err)
	}
	return err
}

// field gathers a record's values for -column, -label or -weight.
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
func (r *fields) useRecord(record gjson.Result, path string, index int, where func() string) (err error) {
	survey := index < surveyed
	if !survey && r.options.Column == "" {
		return r.lack("")
	}
	r.column.reset(r.options.Column, path)
	r.label.reset(r.options.Label, path)
	r.weight.reset(r.options.Weight, path)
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
	values, labels, weights := r.column.values, r.label.values, r.weight.values
	if r.values == 0 { // The first record with a value settles whether "file" is a field.
		r.hasLabels = len(labels) > 0 || r.options.Label != "" && r.options.Label != labelFile
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", where(), err)
	case len(values) == 0:
		r.layout.Skipped++
	case len(labels) > 1:
		return fmt.Errorf("%s has %d values in %q, and an item takes one label", where(), len(labels), r.options.Label)
	case len(weights) > 1:
		return fmt.Errorf("%s has %d values in %q, and an item takes one weight",
			where(), len(weights), r.options.Weight)
	case r.options.Weight != "" && len(weights) == 0 && r.values == 0:
		return fmt.Errorf("%s: %w", where(), r.lack(r.options.Weight))
	}
	for _, value := range values {
		if err := r.use(value, cellAt(labels, 0), cellAt(weights, 0), where); err != nil {
			return err
		}
	}
	return nil
}

// gather offers each plain value within a value to the fields, under its keys joined by dots.
// The elements of an array share its name. A survey also notes every name, with an example.
func (r *fields) gather(value gjson.Result, name string, depth int, survey bool) (err error) {
	survey = survey && len(r.names) <= maxListed && depth < maxDepth
	switch {
	case value.Type == gjson.Null:
	case depth > maxDepth:
		return errDepth
	case value.IsObject() && slices.ContainsFunc(r.wanted, func(f *field) bool { return f.is(name) }):
		keys := slices.Sorted(maps.Keys(value.Map()))
		return fmt.Errorf("%q holds an object; add a dot and one of its own fields: %s", name, quote.Names(keys))
	case value.Type == gjson.JSON:
		value.ForEach(func(key, inner gjson.Result) bool {
			innerName := name + key.Str
			if name != "" && value.IsObject() {
				innerName = name + "." + key.Str
			}
			if survey || slices.ContainsFunc(r.wanted, func(f *field) bool { return f.liesIn(innerName) }) {
				err = r.gather(inner, innerName, depth+1, survey)
			}
			return err == nil
		})
	default:
		text := value.Raw
		if value.Type == gjson.String {
			text = value.Str
		}
		for _, f := range r.wanted {
			f.offer(name, text)
		}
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
