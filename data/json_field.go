package data

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// selectField returns a record's values for a field's name. A record that is an array or a plain
// value has numbered columns instead.
func selectField(record json.RawMessage, name string) ([][]byte, error) {
	if i, ok := columnNumber(name); ok && record[0] != '{' {
		cells := []json.RawMessage{record}
		if record[0] == '[' {
			cells = elements(record)
		}
		if i >= len(cells) {
			return nil, nil
		}
		record, name = cells[i], ""
	}
	return appendValues(nil, record, name, 0)
}

// appendValues appends the text of what lies at a path within a value. An array gives that of each element.
func appendValues(values [][]byte, value json.RawMessage, path string, depth int) (_ [][]byte, err error) {
	switch kind := value[0]; {
	case depth > maxJSONDepth:
		return nil, errJSONDepth
	case kind == '[':
		for _, element := range elements(value) {
			if values, err = appendValues(values, element, path, depth+1); err != nil {
				break
			}
		}
	case kind == '{' && path == "":
		var keys []string
		for key := range members(value) {
			keys = append(keys, string(key))
		}
		return nil, fmt.Errorf("the field holds an object; add a dot and one of its own fields: %s", quoteNames(keys))
	case kind == '{':
		if member, rest := findMember(value, path); member != nil {
			return appendValues(values, member, rest, depth+1)
		}
	case path != "" || kind == 'n': // null
	case kind == '"':
		values = append(values, unquote(value))
	default:
		values = append(values, value)
	}
	return values, err
}

// findMember returns the member of an object that a path starts with, and the rest of the path.
// A key may hold dots itself, and is taken in another case if there is no better.
func findMember(object json.RawMessage, path string) (member json.RawMessage, rest string) {
	best := 0
	for key, value := range members(object) {
		if len(key) > len(path) || len(key) < len(path) && path[len(key)] != '.' || !strings.EqualFold(string(key), path[:len(key)]) {
			continue
		}
		score := 2*len(key) + 1
		if string(key) == path[:len(key)] {
			score++
		}
		if score >= best {
			best, member, rest = score, value, path[min(len(key)+1, len(path)):]
		}
	}
	return member, rest
}

// The functions below take JSON that package json has already checked. Parsing each record again
// would take three times as long as reading it did.

// members yields the keys and values of an object.
func members(object json.RawMessage) iter.Seq2[[]byte, json.RawMessage] {
	return func(yield func([]byte, json.RawMessage) bool) {
		for key, rest := nextValue(object[1:]); key != nil; key, rest = nextValue(rest) {
			var value json.RawMessage
			if value, rest = nextValue(rest); !yield(unquote(key), value) {
				return
			}
		}
	}
}

func elements(array json.RawMessage) (all []json.RawMessage) {
	for element, rest := nextValue(array[1:]); element != nil; element, rest = nextValue(rest) {
		all = append(all, element)
	}
	return all
}

// nextValue returns the next key or value inside an object or array, or nil at its end.
func nextValue(text []byte) (value, rest []byte) {
	text = bytes.TrimLeft(text, recordPadding)
	for i, depth := 0, 0; ; i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return nil, nil
			}
		default:
			if depth == 0 { // a number, true, false or null
				i += bytes.IndexAny(text[i:], recordPadding+"]}") - 1
			}
		}
		if depth == 0 {
			return text[:i+1], text[i+1:]
		}
	}
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text)
	return []byte(text)
}
