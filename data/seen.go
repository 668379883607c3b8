package data

// Span is the symbols of a text, or the items of a split, with the indexes From to To-1.
type Span struct{ From, To int }

// Len is the number of indexes.
func (s Span) Len() int { return s.To - s.From }

// Seen is a sketch of all the text that some weights were trained on. It keeps a sample of hashes, whose number is
// bounded however much text there was. The zero value says that nothing is known.
//
// Each mark is a 64-bit hash whose low 8 bits are replaced by a kind (2 bits) and a level (6 bits). The values of
// one kind and level are those pieces of some text whose hashes begin with at least level zero bits. Each corpus
// enters at the lowest level that fits. When a kind is over its limit, its largest set goes up a level, which
// halves it.
//
//   - Kind 0 is every run of 64 symbols, with all ASCII white space as a space. From 0, each symbol turns the hash
//     h into 2h + v. The limit is 8,192 marks.
//   - Kind 1 is each line of a text, without ASCII white space, and without punctuation unless there is nothing
//     else. Each symbol turns h into (rotl(h, 5) xor v) * 0x9e3779b97f4a7c15. The limit is 4,096.
//   - Kind 2 is each item of a list, and each of its lines, hashed as for kind 1. The limit is 131,072.
//
// A symbol's v is the first output of Go's rand.NewPCG(symbol, 0), for the symbol in lower case. In a model of
// bytes, only ASCII has case or punctuation.
//
// A passage that matches is taken to reach as far as the nearest sampled pieces that do not. The gaps between
// samples are about 250 symbols for a megabyte of text, and grow in proportion. Shorter passages show as lone
// matches, from which their share of the gaps is estimated. If a fifth of the rest of a text is known lines of 24
// symbols or more, or 2% of a list's items are known, only the lines or items that are sampled and new are scored.
// A piece that is shorter than 64 symbols and was no line or item, such as a word, counts as new.
type Seen struct {
	// Complete is false if the weights were also trained on text of which there is no record.
	Complete bool
	// Marks is sorted.
	Marks []int64
}
