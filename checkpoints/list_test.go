package checkpoints

import (
	"bytes"
	"testing"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/data"
)

func TestAListSurvivesSaving(t *testing.T) {
	items := []string{"emma", "zoë", "\xff\x00", "emma"}
	c := example(t)
	c.List = NewList(HashItems(items...))
	file := encoded(t, c)
	got, err := Decode(file)
	must(t, err)
	wantEqual(t, got, c)
	for _, item := range items {
		if !got.List.Has(item) || got.List.Has(item+"a") {
			t.Errorf("the list must have %q, and not that with a letter more", item)
		}
	}
	if got.List.Len() != 3 || bytes.Contains(file, []byte("emma")) {
		t.Errorf("the file must hold 3 hashes and no item; it has %d hashes", got.List.Len())
	}
}

func TestAnItemsHashIsAsDocumented(t *testing.T) {
	// SHA-256("abc") begins ba7816bf8f01cfea.
	if got := uint64(HashItems("abc")[0]); got != 0xeacf018fbf1678ba {
		t.Errorf("got %x", got)
	}
}

func TestFaultyLists(t *testing.T) {
	_, err := Decode(edited(t, func(_ metadata, all tensors) { container.Add(all, tensorListHashes, []int64{2, 1}) }))
	wantError(t, err, "is damaged", "out of order")

	c := example(t)
	c.List = NewList(HashItems("a"))
	c.Vocab, err = data.NewVocab([]rune("abc"), false, nil)
	must(t, err)
	wantError(t, c.validate(), "no newline")
}
