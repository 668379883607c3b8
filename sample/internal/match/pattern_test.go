package match

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/charrnn/charrnn/data"
)

func randomExpression(random *rand.Rand, depth int) string {
	atoms := []string{
		"a", "B", "é", "-", "z", ".", "(?s:.)", "[^a]", `\w`, `\pL`, `\n`, "(?i:b)",
		"^", "$", `\b`, `\B`, "(?m:^)", "(?m:$)", "", `[^\x00-\x{10FFFF}]`,
	}
	forms := []string{"%s%s", "%s%s", "(%s|%s)", "(?:%s)*%s", "%s(?:%s)+?", "(%s)?%s", "(?:%s){2,3}%s", "^%s%s$"}
	if depth == 0 || random.IntN(5) == 0 {
		return atoms[random.IntN(len(atoms))]
	}
	form := forms[random.IntN(len(forms))]
	return fmt.Sprintf(form, randomExpression(random, depth-1), randomExpression(random, depth-1))
}

func vocabOf(t *testing.T, symbols ...rune) data.Vocab {
	vocab, err := data.NewVocab(symbols, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	return vocab
}

// For every text of up to four symbols, the automaton must know whether regexp matches it, and otherwise how few
// symbols would make it match.
func TestTheAutomatonAgreesWithRegexp(t *testing.T) {
	const maxLength = 4
	// The first vocabulary ends an item with its newline, and the second has items of several lines.
	vocabs := []data.Vocab{vocabOf(t, 'a', 'B', 'é', '-', '\n'), vocabOf(t, 'a', 'B', 'é', '\n', -1)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		expression, vocab := randomExpression(random, 3), vocabs[random.IntN(len(vocabs))]
		oracle := regexp.MustCompile(expression)
		c, err := New(expression, vocab, nil)
		if err != nil {
			t.Fatal(err)
		}
		// visit returns the fewest symbols to a match within maxLength, or one more than there is room for.
		var visit func(text []byte, at Progress) int
		visit = func(text []byte, at Progress) int {
			room := maxLength - utf8.RuneCount(text)
			fewest := room + 1
			if len(text) > 0 && oracle.Match(text) {
				fewest = 0
			}
			for id := int32(0); room > 0 && id != c.end; id++ {
				next := at
				c.Follow(&next, id)
				fewest = min(fewest, 1+visit(vocab.Append(slices.Clip(text), id), next))
			}
			if min(at.Distance(), room+1) != fewest {
				t.Fatalf("%q is %d symbols from %#q, and regexp says %d", text, at.Distance(), expression, fewest)
			}
			return fewest
		}
		visit(nil, c.Start)
	}
}

func TestAPatternWithCountlessStatesStaysSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("filling the cache of states is slow under the race detector")
	}
	vocab := vocabOf(t, 'a', 'b', '\n')
	c, err := New(`a[ab]{40}$`, vocab, nil)
	if err != nil {
		t.Fatal(err)
	}
	random, at, text, forgot := rand.New(rand.NewPCG(1, 1)), c.Start, []byte{}, false
	for after := 0; after < 100; {
		id, known := random.Int32N(2), len(c.states)
		c.Follow(&at, id)
		text = vocab.Append(text, id)
		if matches := len(text) > 40 && text[len(text)-41] == 'a'; matches != (at.Distance() == 0) {
			t.Fatalf("after %d symbols the distance is %d", len(text), at.Distance())
		}
		forgot = forgot || len(c.states) < known
		if forgot {
			after++
		} else if len(text) > maxStateWords {
			t.Fatalf("it keeps %d states", len(c.states))
		}
	}
}
