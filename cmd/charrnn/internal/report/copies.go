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
	length int            // A run has so many symbols.
	found  map[uint64]int // It says how often the corpus has each run that is sought.
	filter []bool         // A hash's top bits index it, which rules out most runs faster than a map.
}

const filterBits = 20

func newCopyFinder(vocab data.Vocab) *copyFinder {
	length := 30 // That is about six words, which seldom recur by chance.
	if vocab.Size() > 1000 {
		length = 10 // That says as much in a script such as Chinese.
	}
	return &copyFinder{vocab, length, map[uint64]int{}, make([]bool, 1<<filterBits)}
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
			f.found[hash], f.filter[hash>>(64-filterBits)] = 0, true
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
				f.found[hash]++
			}
		}
	}
}

// split cuts a text that was sought into what the corpus has at least so many times, and the rest.
func (f *copyFinder) split(text string, times int) (passages []passage) {
	ids, next := idsOf(f.vocab, text), f.newHasher()
	copied := make([]bool, len(ids))
	for i, id := range ids {
		if f.found[next(id)] >= times {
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

// copyShares sets what a model copies beside what its corpus repeats, as a log's template or a list's common items.
type copyShares struct {
	copied    float64 // This share of the samples at temperature 1 is in the corpus, or it is NaN if that is unknown.
	recurring float64 // This share of the corpus is in it twice.
}

// excerpts returns evenly spaced passages of a text, or items of a list.
func excerpts(text *corpus.Corpus) (passages []string) {
	for i := range surveyFactor * sampleItems {
		if text.List != nil {
			item := text.List.Items[i*text.ItemCount()/(surveyFactor*sampleItems)]
			passages = append(passages, text.Text(item.Start, min(item.Length, sampleLength)))
		} else if i < surveyFactor {
			start := i * text.Len() / surveyFactor
			passages = append(passages, text.Text(start, min(text.Len()-start, sampleLength)))
		}
	}
	return passages
}

// recurringShare needs the corpus to have been scanned for its excerpts.
func (f *copyFinder) recurringShare(text *corpus.Corpus) float64 {
	var items []sampleItem
	for _, excerpt := range excerpts(text) {
		items = append(items, sampleItem{Passages: f.split(excerpt, 2)})
	}
	share := copiedShare(items)
	if text.List == nil {
		return share
	}
	singles := 0.0
	for _, item := range text.List.Items {
		if item.Count == 1 {
			singles++
		}
	}
	return 1 - (1-share)*singles/float64(corpus.Occurrences(text.List.Items))
}
