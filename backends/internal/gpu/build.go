package gpu

import (
	"cmp"
	"slices"
)

// firstLaunches has one launch from each module that an engine would use, with one buffer for all its arrays.
func (v Variant) firstLaunches(placeholder Buffer) []Launch {
	s, m := newShape(v), new(memory)
	m.each(s, func(buffer *Buffer, _ int) { *buffer = placeholder })
	var first []Launch
	for _, l := range planLaunches(s, m, s.wholeStep()) {
		if !slices.ContainsFunc(first, func(earlier Launch) bool { return earlier.Module == l.Module }) {
			first = append(first, l)
		}
	}
	return first
}

// ModuleNames lists the modules that an engine would launch from.
func (v Variant) ModuleNames() []string {
	var names []string
	for _, l := range v.firstLaunches(1) {
		names = append(names, l.Module.Name)
	}
	return names
}

// Build has the device compile what New would, one module at a time, each after a call of announce.
func Build(device Device, v Variant, announce func(*Module)) (err error) {
	driver, err := device.Open()
	if err != nil {
		return Unavailable(err)
	}
	defer func() { err = cmp.Or(err, driver.Close()) }()
	placeholder, err := driver.Alloc(1) // these launches are prepared, and never run
	if err != nil {
		return Unavailable(err)
	}
	for _, l := range v.firstLaunches(placeholder) {
		announce(l.Module)
		if _, err := driver.Prepare([]Launch{l}); err != nil {
			return err
		}
	}
	return nil
}
