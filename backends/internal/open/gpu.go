package open

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// allowedSets lists the named kernel set, or those that are no coarser than t's precision.
func (t Request) allowedSets(c candidate) []*gpu.Kernels {
	return slices.DeleteFunc(c.gpu.Kernels(), func(set *gpu.Kernels) bool {
		if t.Kernels != "" {
			return !strings.EqualFold(t.Kernels, set.Name)
		}
		return engine.Rounding(set.Precision) > engine.Rounding(t.precisionOn(c))
	})
}

func (t Request) variantSettings() (gpu.Settings, error) {
	if t.Variant == defaultVariant || t.Variant == retuneVariant {
		return nil, nil
	}
	settings, err := gpu.ParseSettings(t.Variant)
	if err != nil {
		return nil, fmt.Errorf("-variant must be %s, %s or a list of settings: %w", defaultVariant, retuneVariant, err)
	}
	return settings, nil
}

func (t Request) openGPU(c candidate, spec engine.Spec) (Running, error) {
	sets := t.allowedSets(c)
	if len(sets) == 0 {
		return Running{}, fmt.Errorf("%s has no kernel set %s; use one of %s",
			c.Device, t.Kernels, strings.Join(c.Kernels, ", "))
	}
	if t.Unchecked && t.Variant == "" {
		return openUnchecked(c, sets[0].Rotated(c.gpu.Info, spec, t.Turn))
	}
	if err := t.checkVariant(c, sets, spec); err != nil {
		return Running{}, err
	}
	return t.openFirst(c, sets, spec, nil)
}

// checkVariant fails if no set accepts t's variant settings. The error is the first set's, since that set
// is preferred.
func (t Request) checkVariant(c candidate, sets []*gpu.Kernels, spec engine.Spec) (first error) {
	settings, _ := t.variantSettings() // Open has seen any error.
	for _, set := range sets {
		_, err := c.gpu.Variant(set.Name, spec, settings)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// openFirst opens the first of sets that works. If tuning found a faster variant among candidateSets, it
// opens that instead. tuned is the tuning result for the first set; if it is nil, the cache is consulted.
//
// Drivers have many ways of saying that a kernel is too much for them, so any failure to build or
// launch leads to the next set. But a device on which a portable set computes wrongly is not to be trusted.
func (t Request) openFirst(c candidate, sets []*gpu.Kernels, spec engine.Spec, tuned *tuning) (Running, error) {
	var skipped []string
	skip := func(what string, why error) {
		skipped = append(skipped, fmt.Sprintf("not using %s: %s", what, firstLine(why)))
	}
	settings, _ := t.variantSettings() // Open has seen any error.
	for ; ; sets, tuned = sets[1:], nil {
		set := sets[0]
		var pending *untuned
		if tuned == nil && t.tunes(spec) {
			pending = &untuned{candidate: c, sets: sets}
			cached := new(tuning)
			if t.Variant == "" && tuningKey(c, t.candidateSets(sets), spec).Load(cached) {
				tuned, pending.earlier = cached, *cached
			}
			if tuned != nil && !tuned.CutShort {
				pending = nil
			}
		}
		if tuned != nil && (tuned.Settings != nil || tuned.Kernels != set.Name) {
			opened, err := t.openVariant(c, tuned.Kernels, tuned.Settings, spec)
			if err == nil {
				opened.Notices, opened.untuned = skipped, pending
				return opened, nil
			}
			pending = nil // Tuning would start from a variant that fails.
			skip("the "+tuned.Kernels+" kernels that were timed as the fastest", err)
		}
		opened, err := t.openVariant(c, set.Name, settings, spec)
		if err == nil {
			opened.Notices, opened.untuned = skipped, pending
			return opened, nil
		}
		plainer := withoutTensorLoop(c, set, settings, spec)
		if plainer != nil && !errors.Is(err, gpu.ErrUnavailable) {
			if opened, retryErr := t.openVariant(c, set.Name, plainer, spec); retryErr == nil {
				skip("tensor cores in the time loop", err)
				opened.Notices = skipped
				return opened, nil // It stays untuned, since the tuner starts from the default.
			}
		}
		if len(sets) == 1 || errors.Is(err, gpu.ErrUnavailable) || errors.Is(err, errWrong) && !set.Specialized {
			return Running{}, fmt.Errorf("%w%s", err, strings.Join(append([]string{""}, skipped...), "\n  "))
		}
		skip("the "+set.Name+" kernels", err)
	}
}

// withoutTensorLoop returns the settings that replace a default of loop=mma, or nil if that is not the default.
func withoutTensorLoop(c candidate, set *gpu.Kernels, settings gpu.Settings, spec engine.Spec) gpu.Settings {
	v, err := c.gpu.Variant(set.Name, spec, settings)
	if err != nil || settings["loop"] != "" || !strings.Contains(v.String(), "loop=mma") {
		return nil
	}
	return settings.With("loop", "rows1")
}

// firstLine shortens an error to its cause, for a notice. It drops the advice, since the run goes on.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.Replace(line, "; "+gpu.OtherDevice, "", 1)
}

func (t Request) openVariant(c candidate, kernels string, settings gpu.Settings, spec engine.Spec) (Running, error) {
	v, err := c.gpu.Variant(kernels, spec, settings)
	if err != nil {
		return Running{}, err
	}
	if t.Unchecked {
		return openUnchecked(c, v)
	}
	if t.automatic && v.Serial() {
		return Running{}, fmt.Errorf("only the %s kernels are left, which would leave most of a GPU idle; "+
			"-backend %s -gpuid %d uses them all the same",
			v.Name, c.Backend, c.GPUID)
	}
	if err := c.gpu.Fits(v); err != nil {
		return Running{}, err
	}
	if err := t.probe(c, v); err != nil {
		return Running{}, err
	}
	opened, err := openUnchecked(c, v)
	if err != nil {
		return Running{}, noteFault(c, v, err)
	}
	if t.Trial && hasPassed(c, v) {
		return opened, nil
	}
	err = checkEngine(opened.Engine.(*gpu.Engine), opened.Device, spec, t.Threads)
	notePassed(c, v, err == nil)
	if err != nil {
		_ = opened.Close() // the first failure is the one to report
		return Running{}, noteFault(c, v, err)
	}
	return opened, nil
}

func openUnchecked(c candidate, v gpu.Variant) (Running, error) {
	occupied.Store(c.String(), true)
	e, err := gpu.New(*c.gpu, v)
	if err != nil {
		return Running{}, err
	}
	c.Kernels, c.Precisions, c.Variant = []string{v.Name}, []string{v.Precision}, v.String()
	return Running{Engine: e, Device: c.Device}, nil
}
