package t7

// A Lua value is nil, a bool, a float64, a string, or a pointer to a table, tensor or storage.

// table is a Lua table, or an instance of a Torch class that is saved as its fields. The getters
// accept a nil table, and give a zero value for whatever is missing or of another type.
type table struct {
	class  string // It is empty for a plain table.
	list   []any  // It has the values of the keys 1, 2, 3 and on, as far as they came in order.
	others map[any]any
}

func (t *table) set(key, value any) {
	switch {
	case key == float64(len(t.list)+1):
		t.list = append(t.list, value)
	case t.others == nil:
		t.others = map[any]any{key: value}
	default:
		t.others[key] = value
	}
}

func (t *table) get(key any) any {
	if t == nil {
		return nil
	}
	return t.others[key]
}

func (t *table) table(key string) *table {
	child, _ := t.get(key).(*table)
	return child
}

func (t *table) number(key string) (float64, bool) {
	number, ok := t.get(key).(float64)
	return number, ok
}

// sequence lists the values of the keys 1, 2, 3 and on, up to the first gap or value that is no T.
func sequence[T any](t *table) []T {
	var values []T
	for i := 0; t != nil; i++ {
		var value any
		if i < len(t.list) {
			value = t.list[i]
		} else {
			value = t.get(float64(i + 1))
		}
		typed, ok := value.(T)
		if !ok {
			break
		}
		values = append(values, typed)
	}
	return values
}

// tensor is a view on a storage. Its numbers are claims that nothing has checked.
type tensor struct {
	sizes, strides []int64
	offset         int64 // It counts elements, from 1.
	storage        *storage
}

// storage is an array that lies wholly within the file, and has not been read.
type storage struct {
	element      string // It is a key of elementSizes.
	start, count int64  // These are the offset of its first byte, and the number of elements.
}

var elementSizes = map[string]int64{
	"Byte": 1, "Char": 1, "Short": 2, "Half": 2, "Int": 4, "Float": 4, "Long": 8, "Double": 8,
}
