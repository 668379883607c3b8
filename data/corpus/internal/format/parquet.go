package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	schemas "github.com/parquet-go/parquet-go/format"
)

// readParquet reads each row as an object, so that nested fields and lists are as in JSON. Without a jq program,
// it reads only the columns that the options name.
func readParquet(r *reading, path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	file, err := parquet.OpenFile(opened, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return r.damaged(err)
	}
	schema, isChosen := r.chooseColumns(file.Schema())
	rows := parquet.NewReader(file, schema)
	defer rows.Close()

	number := 0
	where := func() string { return fmt.Sprint("row ", number) }
	for r.ctx.Err() == nil {
		row := map[string]any{}
		err := rows.Read(&row)
		if errors.Is(err, io.EOF) && int64(number) == file.NumRows() {
			return r.fields.finish()
		}
		number++
		if err != nil {
			return r.damaged(fmt.Errorf("%s: %w", where(), err))
		}
		for _, column := range schema.Fields() {
			row[column.Name()] = asTime(row[column.Name()], column)
		}
		var isBinary bool
		object := plainValue(row, &isBinary)
		switch {
		case isBinary && isChosen:
			return fmt.Errorf("%s holds bytes that are not UTF-8 text; choose another -column", where())
		case r.program != nil:
			err = r.run(object, where)
		default:
			err = r.fields.useObject(object, where)
		}
		if err != nil {
			return err
		}
	}
	return r.ctx.Err()
}

// chooseColumns returns the part of a schema that the options need. If they name a column that it lacks, that is all
// of it, so that the refusal can show what there is.
func (r *reading) chooseColumns(schema *parquet.Schema) (part *parquet.Schema, isChosen bool) {
	o, columns := &r.options, schema.Fields()
	if r.program != nil {
		return schema, false
	}
	if o.Column == "" && len(columns) == 1 && columns[0].Leaf() {
		o.Column = columns[0].Name()
	}
	var names []string
	for _, column := range columns {
		names = append(names, column.Name())
	}
	chosen, isWhole := parquet.Group{}, o.Column != ""
	for _, name := range []*string{&o.Column, &o.Label, &o.Weight} {
		if i := findColumn(names, len(names), *name); i >= 0 {
			*name = names[i]
		}
		found := *name == "" || *name == labelFile
		for _, column := range columns {
			if startsWith(*name, column.Name()) {
				chosen[column.Name()], found = column, true
			}
		}
		isWhole = isWhole && found
	}
	if !isWhole || len(chosen) == 0 {
		return schema, false
	}
	return parquet.NewSchema(schema.Name(), chosen), true
}

// asTime spells out the value of a column of dates or timestamps, and leaves any other alone.
func asTime(value any, column parquet.Node) any {
	number := reflect.ValueOf(value)
	if !column.Leaf() || column.Type().LogicalType() == nil || !number.CanInt() {
		return value
	}
	switch kind := column.Type().LogicalType().Value.(type) {
	case *schemas.DateType:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(number.Int())).Format(time.DateOnly)
	case *schemas.TimestampType:
		perSecond := max(map[string]int64{"MILLIS": 1e3, "MICROS": 1e6, "NANOS": 1e9}[kind.Unit.String()], 1)
		return time.Unix(number.Int()/perSecond, number.Int()%perSecond*(1e9/perSecond)).UTC().Format(time.RFC3339Nano)
	}
	return value
}

// plainValue turns a value into one of those that JSON has. Bytes that are not text become null, and set isBinary.
func plainValue(value any, isBinary *bool) any {
	switch v := value.(type) {
	case nil, bool:
		return v
	case string:
		if !utf8.ValidString(v) {
			*isBinary = true
			return nil
		}
		return v
	case []byte:
		return plainValue(string(v), isBinary)
	case map[string]any:
		for key, inner := range v {
			v[key] = plainValue(inner, isBinary)
		}
		return v
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return nil
	case v.Kind() == reflect.Pointer:
		return plainValue(v.Elem().Interface(), isBinary)
	case v.CanInt() || v.CanUint() || v.CanFloat():
		digits := fmt.Sprint(value)
		if !json.Valid([]byte(digits)) { // It is NaN, or infinite.
			return nil
		}
		return json.Number(digits)
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plainValue(v.Index(i).Interface(), isBinary)
		}
		return list
	case v.Kind() == reflect.Map:
		object := map[string]any{}
		for key, inner := range v.Seq2() {
			object[fmt.Sprint(key)] = plainValue(inner.Interface(), isBinary)
		}
		return object
	}
	return fmt.Sprint(value)
}
