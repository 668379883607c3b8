package budget

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/charrnn/charrnn/train/options"
)

func TestTheRuleFitsTheTimeAndTheCorpus(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		r := rule{given: options.Given{"optim"}, vocab: 2 + random.IntN(5000), symbols: 100 << random.IntN(24)}
		r.work = math.Exp2(25 + 35*random.Float64())
		o := options.Defaults()
		o.Optim = []string{"rmsprop", "adamw", "muon"}[random.IntN(3)]
		o = r.length(r.size(ChooseOptimizer(o, r.given)))
		if err := o.Validate(); err != nil {
			t.Fatal(err)
		}
		if work := o.MaxEpochs * float64(r.symbols) * r.weights(o); !(work <= 1.001*r.work) || o.MaxEpochs > maxEpochs {
			t.Fatalf("%+v does too much for %+v", o, r)
		}
		if o.RNNSize > minSize && r.weights(o) > maxWeightsPerSymbol*float64(r.symbols) {
			t.Fatalf("%+v is too large for %+v", o, r)
		}
	}
}

func TestValidationTakesASmallShareOfAnyBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		o, batches := options.Defaults(), 1+random.IntN(1000)
		o.MaxEpochs = math.Pow(10, 2+4*random.Float64()) // An epoch is one step.
		f := forecast{rule: rule{symbols: 2500}, Speed: Speed{Step: 100, Eval: 35, ValBatches: batches}}
		f.stepsLeft = o.MaxEpochs
		o, _ = f.spaceValidations(o)
		count := math.Ceil(o.MaxEpochs / float64(o.EvalValEvery))
		if cost := count * 0.35 * float64(cmp.Or(o.EvalIters, batches)); count < 2 || !(cost <= 0.2*o.MaxEpochs) {
			t.Fatalf("%g validations take the time of %g of %g steps", count, cost, o.MaxEpochs)
		}
	}
}

func TestTheBatchGrowsOnlyOnADeviceThatGainsByIt(t *testing.T) {
	for usefulRows, want := range map[int]int{1: firstRows, 96: 96} {
		b := Budget{Time: time.Hour, Began: began, Ranks: 1, rule: rule{vocab: 65, symbols: 1e9}}
		b.Trial = func(o Options, _ bool) (Speed, error) {
			// The device does 50 billion multiplications a second, and takes no less time for fewer rows.
			step := time.Duration(b.rule.weights(o) * float64(max(o.BatchSize, usefulRows)*o.SeqLength) / 50)
			return Speed{Step: step, Eval: step / 3, PerEpoch: 1e9 / (o.BatchSize * o.SeqLength), Ended: began}, nil
		}
		o, _, err := b.Choose(t.Context(), b.ChooseFirstBatch(options.Defaults()))
		if err != nil || o.BatchSize != want || o.HoldoutBatch != "50x50" {
			t.Errorf("a device for %d rows gets %+v (%v)", usefulRows, o, err)
		}
	}
}

func TestFineTuningGoesOnForManyEpochs(t *testing.T) {
	o := ChooseOptimizer(options.Defaults(), nil)
	o.InitFrom, o.RNNSize = "cv", 192
	o = rule{vocab: 40, symbols: 15_000, items: 285, work: 1e12}.length(o)
	if o.MaxEpochs != 50 || o.Dropout > 0.15 {
		t.Errorf("300 items get %g epochs with dropout %g", o.MaxEpochs, o.Dropout)
	}
}

func TestShortItemsTradeDropoutForLargerSteps(t *testing.T) {
	chosen := func(shortItems bool) Options {
		r := rule{vocab: 27, symbols: 200_000, work: 1e12, shortItems: shortItems}
		return r.length(ChooseOptimizer(options.Defaults(), nil))
	}
	list, text := chosen(true), chosen(false)
	if list.Dropout <= 0 || list.Dropout >= text.Dropout || list.LearningRate <= text.LearningRate {
		t.Errorf("a list gets %+v, and a text %+v", list, text)
	}
}

func TestRareSymbolsHardlyShrinkTheModel(t *testing.T) {
	with := rule{vocab: 2200, rareSymbols: 2000, symbols: 100_000, work: 1e13}.size(options.Defaults())
	without := rule{vocab: 200, symbols: 100_000, work: 1e13}.size(options.Defaults())
	if with.RNNSize != without.RNNSize {
		t.Errorf("the size is %d with rare symbols, and %d without", with.RNNSize, without.RNNSize)
	}
}

func TestMoreTimeKeepsOneLayerOnASmallText(t *testing.T) {
	o := rule{vocab: 65, symbols: 95_000, work: 1e14}.size(options.Defaults())
	if o.NumLayers != 1 {
		t.Errorf("it takes %d layers", o.NumLayers)
	}
}

func TestATinyBatchTakesSmallerSteps(t *testing.T) {
	rate := func(rows int) float64 {
		o := ChooseOptimizer(options.Defaults(), nil)
		o.BatchSize, o.SeqLength, o.RNNSize, o.NumLayers = rows, shortSequence, minSize, 1
		return rule{vocab: 27, symbols: 1400, items: 200, work: 1e12, shortItems: true}.length(o).LearningRate
	}
	if tiny, usual := rate(2), rate(firstRows); tiny != 0.039 || usual != 0.073 {
		t.Errorf("200 names get a rate of %g in two rows, and %g in the usual number", tiny, usual)
	}
}
