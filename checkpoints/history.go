package checkpoints

import "slices"

// Every checkpoint holds its run's history. These bounds keep a folder in proportion to its saves.
const maxTrainLosses, maxValidations = 4096, 256

// LossStep is the step of TrainLosses[i].
func (r *Run) LossStep(i int) int { return 1 + i*r.stride() }

func (r *Run) stride() int { return max(r.LossStride, 1) }

// AddLoss records the training loss of r.Step. Whenever there are too many, every second one goes.
func (r *Run) AddLoss(loss float32) {
	if (r.Step-1)%r.stride() == 0 {
		r.TrainLosses = append(r.TrainLosses, loss)
	}
	for len(r.TrainLosses) > maxTrainLosses {
		r.TrainLosses = kept(r.TrainLosses, func(i int) bool { return i%2 == 0 })
		r.LossStride = 2 * r.stride()
	}
}

// AddValidation records the validation loss of r.Step, at r.Seconds. If there are too many, it thins them out,
// but keeps the first, the best and the latest few.
func (r *Run) AddValidation(loss float64) {
	const latest = 32
	if len(r.ValSeconds) == len(r.Validations) { // The first format had no times.
		r.ValSeconds = append(r.ValSeconds, r.Seconds)
	}
	r.Validations = append(r.Validations, Validation{Step: r.Step, Loss: loss})
	if len(r.Validations) <= maxValidations {
		return
	}
	all, best := slices.Clone(r.Validations), 0
	for i, v := range all {
		if v.Loss < all[best].Loss {
			best = i
		}
	}
	// The steps are divided into equal periods, each of which keeps its first validation.
	period := r.Step/(maxValidations/2) + 1
	stays := func(i int) bool {
		return i == 0 || i == best || i >= len(all)-latest || all[i].Step/period != all[i-1].Step/period
	}
	r.Validations, r.ValSeconds = kept(r.Validations, stays), kept(r.ValSeconds, stays)
}

// kept filters values, in place, by their indexes.
func kept[T any](values []T, stays func(i int) bool) []T {
	rest := values[:0]
	for i, value := range values {
		if stays(i) {
			rest = append(rest, value)
		}
	}
	return rest
}

// continuesLosses reports whether r had the training losses of an earlier Run, at the steps that both record.
func (r *Run) continuesLosses(earlier *Run) bool {
	for i, loss := range earlier.TrainLosses {
		passed := earlier.LossStep(i) - 1
		k := passed / r.stride()
		if passed%r.stride() == 0 && (k >= len(r.TrainLosses) || r.TrainLosses[k] != loss) {
			return false
		}
	}
	return true
}
