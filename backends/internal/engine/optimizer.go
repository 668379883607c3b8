package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/charrnn/charrnn/model"
)

// The optimizers, or methods. The empty name stands for RMSprop. Below, x is a parameter, g its
// clipped gradient, v its mean square and m its momentum; keep is Optimizer.Keep, and lr is
// Rate times Optimizer.RateScale.
const (
	// RMSprop treats all tensors alike:
	//	v = Decay v + (1 - Decay) g²;  x -= Rate g / (sqrt(v) + Epsilon)
	RMSprop = "rmsprop"
	// AdamW, with the c1 and c2 of Optimizer.Corrections:
	//	v = Decay v + (1 - Decay) g²;  m = Momentum m + (1 - Momentum) g
	//	x = keep x - lr c1 m / (sqrt(c2 v) + Epsilon)
	AdamW = "adamw"
	// Muon is AdamW, but for each hidden matrix, whose v stays zero:
	//	m = Momentum m + g;  X = g + Momentum m
	//	with Spec.MuonRows, for each row of X: row /= |row| + MuonEpsilon
	//	X /= |X| + MuonEpsilon, in the Frobenius norm
	//	for each of Spec.MuonPolynomials: X = X (A + B G + C G²), where G = XᵀX
	//	x = keep x - lr MuonScale(x) X
	// The polynomials commute, so engines iterate on small squares alone, at half the cost:
	//	P = polynomial(G);  Q = Q P;  G = G P P
	// and multiply X once, by Q. These matmuls are fp32 in every precision.
	Muon = "muon"
)

// method describes an optimizer.
type method struct {
	name    string
	moments int // buffers like Params that it keeps: mean squares, then momenta
	// The formulas, named as above, that update the hidden weights and all other tensors.
	hidden, others string
}

var methods = []method{
	{name: RMSprop, moments: 1, hidden: RMSprop, others: RMSprop},
	{name: AdamW, moments: 2, hidden: AdamW, others: AdamW},
	{name: Muon, moments: 2, hidden: Muon, others: AdamW},
}

// Methods names every optimizer.
func Methods() []string {
	var names []string
	for _, m := range methods {
		names = append(names, m.name)
	}
	return names
}

// MethodName is s.Method, with the default filled in.
func (s Spec) MethodName() string { return cmp.Or(s.Method, RMSprop) }

// method is the zero value for an unknown optimizer, which Check refuses.
func (s Spec) method() method {
	for _, m := range methods {
		if m.name == s.MethodName() {
			return m
		}
	}
	return method{}
}

// UpdatedBy lists the tensors to which s's optimizer applies a formula: RMSprop, AdamW or Muon.
func (s Spec) UpdatedBy(formula string) []model.Tensor {
	m := s.method()
	return slices.DeleteFunc(s.Model.Layout().Tensors(), func(t model.Tensor) bool {
		if t.Role == model.HiddenWeight {
			return m.hidden != formula
		}
		return m.others != formula
	})
}

// The constants of the methods.
const (
	Epsilon  = 1e-8
	Momentum = 0.9
	// EmbeddingRate is the usual multiple of the learning rate, since a column of the embedding learns only from
	// its own symbol.
	EmbeddingRate = 5
	MuonEpsilon   = 1e-7
)

// Polynomial is one step of Newton-Schulz, which takes a singular value s to A s + B s³ + C s⁵.
type Polynomial struct{ A, B, C float32 }

// newtonSchulz has the iterations by their number of steps.
var newtonSchulz = map[int][]Polynomial{
	// Each step is the closest to 1 over the range that the one before it leaves, as in Amsel et al.'s Polar Express.
	// They take singular values from 0.02 to 1 into the range from 0.7 to 1.3.
	3: {{7.504425, -20.39482, 14.740468}, {3.231602, -2.4145412, 0.49857008}, {2.2327747, -1.6030906, 0.40938175}},
	// These are Keller Jordan's, which do as much from 0.002 on.
	5: slices.Repeat([]Polynomial{{3.4445, -4.7750, 2.0315}}, 5),
}

// MuonPolynomials returns the steps of Muon's iteration, or nil if there is none of that length.
func (s Spec) MuonPolynomials() []Polynomial { return newtonSchulz[cmp.Or(s.MuonSteps, 5)] }

// Optimizer is one update. It starts by clipping the gradient, in which a NaN stays NaN:
//
//	g = min(max(g NormScale(sum of all g²), -Clip), Clip)
type Optimizer struct {
	Rate          float32 // the learning rate
	Decay         float32 // This is RMSprop's alpha, and Adam's beta2.
	Clip          float32
	Norm          float32 // the limit on the whole gradient's L2 norm; 0 for no limit
	WeightDecay   float32
	Step          uint64  // counted from 1
	EmbeddingRate float32 // the embedding's multiple of Rate; 0 for the constant
	BiasRate      float32 // the biases' multiple of Rate; 0 for 1
	DecoderDecay  float32 // the decoder weight's own WeightDecay
}

// RateScale is the multiple of the learning rate that AdamW gives a tensor.
func (o Optimizer) RateScale(role model.Role) float32 {
	switch role {
	case model.Embedding:
		return cmp.Or(o.EmbeddingRate, EmbeddingRate)
	case model.Bias:
		return cmp.Or(o.BiasRate, 1)
	}
	return 1
}

// NormScale is the factor that clips a gradient's L2 norm to Norm.
func (o Optimizer) NormScale(sumOfSquares float64) float32 {
	if norm := math.Sqrt(sumOfSquares); o.Norm > 0 && norm > float64(o.Norm) {
		return o.Norm / float32(norm)
	}
	return 1
}

// Keep is the fraction of a tensor that weight decay leaves. The embedding and the biases never decay.
func (o Optimizer) Keep(role model.Role) float32 {
	switch role {
	case model.HiddenWeight:
		return 1 - o.Rate*o.WeightDecay
	case model.OutputWeight:
		return 1 - o.Rate*o.DecoderDecay
	}
	return 1
}

// Corrections returns the factors that make up for m and v having started at zero.
func (o Optimizer) Corrections() (c1, c2 float32) {
	step := float64(max(o.Step, 1))
	return float32(1 / (1 - math.Pow(Momentum, step))), float32(1 / (1 - math.Pow(float64(o.Decay), step)))
}

// MuonScale gives Muon's update of a hidden matrix about the size of AdamW's, so that one learning rate
// serves both. No hidden matrix is wider than it is tall.
func MuonScale(t model.Tensor) float32 { return float32(0.2 * math.Sqrt(float64(t.Shape[0]))) }
