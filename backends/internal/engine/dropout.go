package engine

// A dropout mask is a hash of (seed, step, layer, time, global row, unit), taken in that order.
// It needs no stored state, and is the same on every device, thread count and share of rows.

// The constants of Mix, for kernels that repeat it.
const (
	MixStride = 0x9e3779b9 // 2^32 over the golden ratio
	MixFirst  = 0x85ebca6b // the multipliers of MurmurHash3's finalizer
	MixSecond = 0xc2b2ae35
)

// Mix hashes one more value into a key.
func Mix(key, value uint32) uint32 {
	x := key + (value+1)*MixStride
	x = (x ^ x>>16) * MixFirst
	x = (x ^ x>>13) * MixSecond
	return x ^ x>>16
}

// StepKey is the key of all masks of one training step.
func StepKey(seed, step uint64) uint32 {
	key := Mix(uint32(seed), uint32(seed>>32))
	return Mix(Mix(key, uint32(step)), uint32(step>>32))
}

// RowKey is the key of the mask on one output vector of a layer.
func RowKey(stepKey uint32, layer, time, globalRow int) uint32 {
	return Mix(Mix(Mix(stepKey, uint32(layer)), uint32(time)), uint32(globalRow))
}

// Mask is inverted dropout at one rate.
type Mask struct {
	Threshold uint32  // a unit is dropped if the top 24 bits of its hash are below this
	Scale     float32 // multiplies the units that are kept
}

// NewMask returns the Mask that drops a fraction of units, which is at least 0 and less than 1.
func NewMask(share float32) Mask {
	return Mask{Threshold: uint32(share * (1 << 24)), Scale: 1 / (1 - share)}
}

// Factor is what a unit is multiplied by: 0 or Scale.
func (m Mask) Factor(rowKey uint32, unit int) float32 {
	if Mix(rowKey, uint32(unit))>>8 < m.Threshold {
		return 0
	}
	return m.Scale
}
