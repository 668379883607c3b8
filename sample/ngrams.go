package sample

// ngrams remembers what has followed each run of n-1 symbols in a text, so that no n symbols come twice.
type ngrams struct {
	n             int
	recent        []int32            // These are the last n-1 symbols, or all if there are fewer.
	continuations map[uint64][]int32 // The key is a hash of the run.
}

// newNgrams starts with the end of a prompt. It is nil, which bans nothing, for an n of 0.
func newNgrams(n int, prompt []int32) *ngrams {
	const maxPrompt = 10_000
	if n == 0 {
		return nil
	}
	seen := &ngrams{n: n, continuations: map[uint64][]int32{}}
	for _, id := range prompt[max(len(prompt)-maxPrompt, 0):] {
		seen.add(id)
	}
	return seen
}

// key is FNV-1a, over ids.
func (g *ngrams) key() uint64 {
	hash := uint64(14695981039346656037)
	for _, id := range g.recent {
		hash = (hash ^ uint64(id)) * 1099511628211
	}
	return hash
}

func (g *ngrams) add(id int32) {
	if g == nil {
		return
	}
	if len(g.recent) == g.n-1 {
		g.continuations[g.key()] = append(g.continuations[g.key()], id)
	}
	g.recent = append(g.recent, id)
	g.recent = g.recent[max(len(g.recent)-(g.n-1), 0):]
}

// banned returns the symbols that would complete a repeat.
func (g *ngrams) banned() []int32 {
	if g == nil || len(g.recent) < g.n-1 {
		return nil
	}
	return g.continuations[g.key()]
}
