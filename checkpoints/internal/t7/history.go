package t7

import (
	"math"
	"strings"
)

// History is what a checkpoint tells of its training. Whatever it lacks is zero, and losses are in nats.
type History struct {
	Program     string // It is "char-rnn" or "torch-rnn".
	Step        int
	Epoch       float64
	Corpus      string          // This is char-rnn's -data_dir.
	Options     map[string]any  // It has those that are named like ours.
	TrainLosses []float32       // They end before the first that is not finite.
	ValLosses   map[int]float64 // It has the finite ones, by step.
}

var sharedOptions = strings.Fields(`batch_size seq_length train_frac val_frac grad_clip
	learning_rate learning_rate_decay learning_rate_decay_after decay_rate max_epochs`)

// History reads the record of the training.
func (f *File) History() History {
	root := f.root
	h := History{Program: "char-rnn", Options: make(map[string]any), ValLosses: make(map[int]float64)}
	h.Step, _ = stepOf(root.get("i"))
	if epoch, _ := root.number("epoch"); epoch > 0 && isFinite(epoch) {
		h.Epoch = epoch
	}
	h.Corpus, _ = root.table("opt").get("data_dir").(string)
	for _, name := range sharedOptions {
		if value, ok := root.table("opt").number(name); ok && isFinite(value) {
			h.Options[name] = value
		}
	}

	bits, inBits := root.number("val_bpc")
	switch {
	case f.charRNNGraph() == nil:
		h.Program = "torch-rnn"
		h.addTrainLosses(root.table("train_loss_history"), 1)
		steps := sequence[float64](root.table("val_loss_history_it"))
		losses := sequence[float64](root.table("val_loss_history"))
		for i := range min(len(steps), len(losses)) {
			h.addValLoss(steps[i], losses[i])
		}
	case inBits: // The files of May 2015 have bits in place of nats.
		h.addTrainLosses(root.table("train_bpcs"), math.Ln2)
		h.addValLoss(root.get("i"), bits*math.Ln2)
	default:
		h.addTrainLosses(root.table("train_losses"), 1)
		if losses := root.table("val_losses"); losses != nil {
			for i, loss := range losses.list {
				h.addValLoss(float64(i+1), loss)
			}
			for step, loss := range losses.others {
				h.addValLoss(step, loss)
			}
		}
		h.addValLoss(root.get("i"), root.get("val_loss"))
	}
	return h
}

func (h *History) addTrainLosses(losses *table, toNats float64) {
	for _, loss := range sequence[float64](losses) {
		nats := float32(loss * toNats)
		if !isFinite(float64(nats)) {
			return
		}
		h.TrainLosses = append(h.TrainLosses, nats)
	}
}

func (h *History) addValLoss(stepValue, lossValue any) {
	step, isStep := stepOf(stepValue)
	if loss, ok := lossValue.(float64); ok && isStep && isFinite(loss) {
		h.ValLosses[step] = loss
	}
}

func stepOf(value any) (int, bool) {
	if step, ok := value.(float64); ok && step >= 0 && step <= math.MaxInt32 {
		return int(step), true
	}
	return 0, false
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
