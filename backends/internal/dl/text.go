package dl

import "unsafe"

// Text copies a C string. It is empty for nil.
func Text(first *byte) string {
	length := 0
	for first != nil && *(*byte)(unsafe.Add(unsafe.Pointer(first), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(first, length))
}
