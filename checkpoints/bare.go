package checkpoints

// Bare returns what it takes to run c's model, and nothing else: no training record, and no hash of any
// text. A list's model keeps its labels and its kind of item. The copy shares c's weights.
//
// It names each field that it keeps, so a field that is added later stays out of what people share.
func (c *Checkpoint) Bare() *Checkpoint {
	bare := &Checkpoint{Model: c.Model, Vocab: c.Vocab, Encoding: c.Encoding, Params: c.Params}
	if c.List != nil {
		kind := List{Items: c.List.Items, Separator: c.List.Separator, Labels: c.List.Labels, Longest: c.List.Longest}
		bare.List = kind.WithoutHashes()
	}
	return bare
}
