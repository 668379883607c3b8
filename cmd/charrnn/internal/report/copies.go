package report

import (
	"unicode/utf8"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
)

// copyFinder finds the runs of symbols that some texts share with a corpus, by a rolling hash.
type copyFinder struct {
	vocab  data.Vocab
	length int             // A run has so many symbols.
	found  map[uint64]bool // It has a key for each run that is sought.
	filter []bool          // A hash's top bits index it, which rules out most runs faster than a map.
}

const filterBits = 20

func newCopyFinder(vocab data.Vocab) *copyFinder {
	length := 30 // That is about six words, which seldom recur by chance.
	if vocab.Size() > 1000 {
		length = 10 // That says as much in a script such as Chinese.
	}
	return &copyFinder{vocab, length, map[uint64]bool{}, make([]bool, 1<<filterBits)}
}

// newHasher returns a function that takes each id in turn, and returns the hash of the run that ends with it.
func (f *copyFinder) newHasher() func(id int32) uint64 {
	const base = 0x9e3779b97f4a7c15
	hash, power, window, at := uint64(0), uint64(1), make([]uint64, f.length), 0
	for range f.length {
		power *= base
	}
	return func(id int32) uint64 {
		hash = (hash + uint64(id+1) - window[at]*power) * base
		window[at], at = uint64(id+1), (at+1)%f.length
		return hash
	}
}

func (f *copyFinder) seek(text string) {
	next := f.newHasher()
	for i, id := range idsOf(f.vocab, text) {
		hash := next(id)
		if i+1 >= f.length {
			f.found[hash], f.filter[hash>>(64-filterBits)] = false, true
		}
	}
}

func (f *copyFinder) scan(text *corpus.Corpus) {
	items := []corpus.Item{{Length: text.Len()}}
	if text.List != nil {
		items = text.List.Items
	}
	next := f.newHasher()
	for _, item := range items {
		next(gap) // No run that is sought reaches across two items.
		for i := range item.Length {
			hash := next(text.At(item.Start + i))
			if !f.filter[hash>>(64-filterBits)] {
				continue
			}
			if _, sought := f.found[hash]; sought {
				f.found[hash] = true
			}
		}
	}
}

// split cuts a text that was sought into what is copied and what is not.
func (f *copyFinder) split(text string) (passages []passage) {
	ids, next := idsOf(f.vocab, text), f.newHasher()
	copied := make([]bool, len(ids))
	for i, id := range ids {
		if f.found[next(id)] {
			for k := max(i+1-f.length, 0); k <= i; k++ {
				copied[k] = true
			}
		}
	}
	for i, id := range ids {
		symbol := f.vocab.Append(nil, id)
		if n := len(passages); n == 0 || passages[n-1].Copied != copied[i] && utf8.RuneStart(symbol[0]) {
			passages = append(passages, passage{Copied: copied[i]})
		}
		passages[len(passages)-1].Text += string(symbol)
	}
	for i := range passages {
		passages[i].Text = term.Printable(passages[i].Text)
	}
	return passages
}
