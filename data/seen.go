package data

// Span is the symbols of a text, or the items of a split, with the indexes From to To-1.
type Span struct{ From, To int }

// Len is the number of indexes.
func (s Span) Len() int { return s.To - s.From }

// Seen is a sketch of all the text that some weights were trained on. It keeps a sample of hashes, whose number is
// bounded however much text there was. The zero value says that nothing is known.
type Seen struct {
	// Complete is false if the weights were also trained on text of which there is no record.
	Complete bool
	// Marks is sorted. docs/checkpoint-format.md defines its values.
	Marks []int64
}
