package options

import "github.com/charrnn/charrnn/data"

// LoadOptions is TEMPORARY.
func (o Options) LoadOptions() data.LoadOptions {
	return data.LoadOptions{
		Encoding: o.Encoding, Recursive: o.Recursive, MinCount: o.MinCount, Val: o.ValData,
		Lines: o.Lines, Column: o.Column, Items: o.Items, Separator: o.Separator, Label: o.Label, Unique: o.Unique,
	}
}
