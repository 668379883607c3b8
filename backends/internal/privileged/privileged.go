// Package privileged holds the settings of a backends.Target that are for the conformance suite
// alone. Nothing outside backends can import it, so no user's Target has them.
package privileged

// Settings is zero in every other Target.
type Settings struct {
	// Unchecked leaves out the start-up check, which would otherwise fail every case on a faulty
	// device with the same error.
	Unchecked bool
	// Turn chooses among a GPU's variants, unless the Target names one. See gpu.Kernels.Rotated.
	Turn int
	// If TotalRows is set, a Session computes a shard of a batch, as a rank's engine does.
	// See engine.Spec.
	FirstRow, TotalRows int
}

// Holder is embedded in backends.Target. It adds nothing to that type's exported fields or methods.
type Holder struct{ held Settings }

func (h *Holder) settings() *Settings { return &h.held }

// Of returns the settings of a *Holder, or of the *backends.Target around it.
func Of(target interface{ settings() *Settings }) *Settings { return target.settings() }
