package data

import (
	"slices"
	"testing"
)

func TestExtendingAVocabulary(t *testing.T) {
	v, _ := NewVocab([]rune{'z', 'é', -2}, false, []string{"Cat"})
	v.Symbols()[0] = '!'
	extended, err := v.Extend(VocabForItems([]rune("cz"), false, []string{"cat", "dog"}))
	if got := extended.Symbols(); !slices.Equal(got, []rune{'z', 'é', -2, '\n', 'c', -3}) || err != nil {
		t.Errorf("extended to %v (%v)", got, err)
	}
	if id, err := extended.LabelID("DOG"); id != 5 || err != nil {
		t.Errorf("DOG has the id %d (%v)", id, err)
	}
	if _, ok := v.ID('c'); ok || v.Size() != 3 {
		t.Error("Extend changed its receiver")
	}
	raw := VocabForItems([]rune{0xfd}, true, nil)
	_, err = v.Extend(raw)
	wantError(t, err, "read as bytes")
	_, err = raw.Extend(v)
	wantError(t, err, "-encoding bytes")
}

func TestVocabulariesThatAreRefused(t *testing.T) {
	_, err := NewVocab([]rune("aba"), false, nil)
	wantError(t, err, "'a' twice")
	for _, symbol := range []rune{-2, 256} {
		_, err = NewVocab([]rune{symbol}, true, nil)
		wantError(t, err, "not a byte")
	}
	for _, symbol := range []rune{-2, 0xd800, 0x110000} {
		_, err = NewVocab([]rune{symbol}, false, nil)
		wantError(t, err, "not a Unicode character")
	}
}
