package gpu

import (
	"slices"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// wave is work that can run at once: count levels of a pipeline, from first on. The first is at
// the given time, and each of the others one earlier than the level before it.
type wave struct{ first, count, time int }

// wavefront lists the waves in which each level works through all times, after the level before
// it. Reversed, it is the order of the backward pass.
func wavefront(levels, times int) []wave {
	var waves []wave
	for i := range levels + times - 1 {
		first := max(0, i-times+1)
		waves = append(waves, wave{first, min(i, levels-1) - first + 1, i - first})
	}
	return waves
}

// aboveFirstLayer leaves out the layer whose input is a table look-up.
func (w wave) aboveFirstLayer() wave {
	if w.first == 0 {
		return wave{1, w.count - 1, w.time - 1}
	}
	return w
}

func (p *plan) span() int { return p.variant.span(p.Steps) }

// layerWaves has layers for levels, and spans of time steps for times. Without overlap there is one span.
func (p *plan) layerWaves() []wave { return wavefront(p.Model.Layers, ceilDiv(p.Steps, p.span())) }

// matrixWaves has weight matrices for levels, and single time steps.
// Matrix 2l is layer l's W_hh, and the next is the W_ih above it.
func (p *plan) matrixWaves() []wave { return wavefront(p.hiddenMatrices, p.Steps) }

// forward runs the layers through time, then the decoder and the loss. kernels/cell.h has the cells' formulas.
//
// A variant has one of three schedules. In the persistent one (v.loop), a launch runs many time steps. In the stepwise
// one, it runs one time step of one layer. In the pipelined one, it runs a time step of every layer's matmuls.
func (p *plan) forward() {
	v := p.variant
	// h, c = the hidden state that the last batch left; the persistent kernels load it themselves
	if v.loop == nil {
		p.launch(v.forward.Module, "step_begin",
			[3]int{ceilDiv(p.Rows*p.hidden, v.forward.Group), 1, p.Model.Layers}, p.layerArgs()...)
	}
	// gates = x W_ihᵀ + h W_hhᵀ + biases;  h, c = cell(gates, h, c);  output = dropout(h)
	if v.pipelined() {
		for _, w := range p.matrixWaves() {
			p.stepForward(w)
		}
	} else {
		for _, w := range p.layerWaves() {
			p.linear(w.aboveFirstLayer())
			p.recurForward(w)
		}
	}
	// logits = output W_decoderᵀ + bias
	p.launch(v.linear.Module, "linear", v.linear.grid(p.positions(), p.paddedVocab, 1),
		slices.Concat([]any{p.logits, p.output}, p.decoderArgs(), []any{p.biases, p.width})...)
	// loss = cross_entropy(logits, targets); results = dLogits in training, else the log-probabilities
	scale, _ := p.gradientScales()
	p.perThread(v.pointwise, "softmax_loss", p.positions()*softmaxLanes(v.pointwise.Group),
		p.results, p.logits, p.losses, p.batch, p.positions(), p.Model.Vocab, p.paddedVocab, p.training, scale)
}

// backward is backpropagation through time, from the decoder down.
func (p *plan) backward() {
	v := p.variant
	// dOut = dLogits W_decoder
	p.launch(v.dinput.Module, "input_gradient", v.dinput.grid(p.positions(), p.hidden, 1),
		append([]any{p.douts, p.results}, p.decoderArgs()...)...)
	// dGates, dCell = cell_backward(dropout(dOut) + dGates[t+1] W_hh, dCell);  the layer below's dOut = dGates W_ih
	if v.pipelined() {
		for _, w := range slices.Backward(p.matrixWaves()) {
			p.stepBackward(w)
		}
	} else {
		for _, w := range slices.Backward(p.layerWaves()) {
			p.recurBackward(w)
			p.inputGradient(w.aboveFirstLayer())
		}
	}
	p.parameterGradients()
}

// layerArgs is LAYER_PARAMETERS, followed by more.
func (p *plan) layerArgs(more ...any) []any {
	hiddenState, mask := p.evalState, engine.NewMask(0)
	if p.training {
		hiddenState, mask = p.trainState, engine.NewMask(p.Dropout)
	}
	return append([]any{
		p.batch, p.table, p.gates, p.state, p.tanhC, p.h, p.gatedH, p.output, hiddenState,
		p.Model.Layers, p.Rows, p.Steps, p.Model.Hidden, p.hidden, p.width,
		p.FirstRow, int(mask.Threshold), mask.Scale, precisionNumber(p.variant.Precision),
	}, more...)
}

// linearArgs is LINEAR_PARAMETERS for a wave of layers.
func (p *plan) linearArgs(w wave) []any {
	span := p.span() * p.Rows
	return []any{
		p.weights, p.width * p.hidden, p.positions(), p.width, p.hidden, w.first - 1, w.first, w.time * span, span,
	}
}

// decoderArgs is LINEAR_PARAMETERS for the decoder.
func (p *plan) decoderArgs() []any {
	return []any{
		p.weights, p.width * p.hidden, p.positions(), p.paddedVocab, p.hidden, p.Model.Layers - 1, 0, 0, p.positions(),
	}
}

func (p *plan) linear(w wave) {
	if kernels := p.variant.linear; w.count > 0 {
		p.launch(kernels.Module, "linear", kernels.grid(p.span()*p.Rows, p.width, w.count),
			slices.Concat([]any{p.gates, p.output}, p.linearArgs(w), []any{p.biases, p.width})...)
	}
}

func (p *plan) inputGradient(w wave) {
	if kernels := p.variant.dinput; w.count > 0 {
		p.launch(kernels.Module, "input_gradient", kernels.grid(p.span()*p.Rows, p.hidden, w.count),
			append([]any{p.douts, p.dgates}, p.linearArgs(w)...)...)
	}
}

func (p *plan) recurForward(w wave) {
	if p.variant.loop != nil {
		p.persistent("recur_forward", w)
		return
	}
	for t := range p.Steps {
		p.stepForward(wave{2 * w.first, 1, t}) // the layer's W_hh; see matrixWaves
	}
}

func (p *plan) recurBackward(w wave) {
	if p.variant.loop != nil {
		p.persistent("recur_backward", w, p.douts, p.dgates, p.dcell)
		return
	}
	for t := p.Steps - 1; t >= 0; t-- {
		p.stepBackward(wave{2 * w.first, 1, t})
	}
}

func (p *plan) persistent(kernel string, w wave, more ...any) {
	loop := p.variant.loop
	p.launch(loop.modules[p.Model.Cell], kernel, [3]int{ceilDiv(p.Rows, loop.rows), 1, w.count},
		append(p.layerArgs(p.packed, w.first, w.time*p.span(), p.span()), more...)...)
}

// stepForward runs a wave of matrices.
func (p *plan) stepForward(w wave) {
	kernels := p.variant.forward
	for _, stage := range p.stages {
		p.launch(kernels.Module, "step_forward", kernels.grid(p.Rows, p.hidden*stage.Gates, w.count),
			p.layerArgs(p.weights, int(stage.Epilogue), w.first, w.time, p.biases)...)
	}
}

func (p *plan) stepBackward(w wave) {
	kernels := p.variant.backward
	for _, stage := range slices.Backward(p.stages) {
		p.launch(kernels.Module, "step_backward", kernels.grid(p.Rows, p.hidden, w.count),
			p.layerArgs(p.weights, int(stage.Epilogue), w.first, w.time, p.douts, p.dgates, p.dcell)...)
	}
}

// parameterGradients sums dW = dGatesᵀ x over all positions for each weight, then the embedding's and biases'
// gradients.
func (p *plan) parameterGradients() {
	kernels := p.variant.dweight
	splitDepth := ceilDiv(p.positions(), p.splits*kernels.k) * kernels.k
	p.launch(kernels.Module, "weight_gradient",
		[3]int{p.gradientRowTiles(kernels.tile), ceilDiv(p.hidden, kernels.n), p.splits},
		p.partials, p.dgates, p.results, p.h, p.gatedH, p.output,
		p.hiddenMatrices, p.positions(), p.width, p.hidden, p.paddedVocab, p.stageRows, splitDepth)

	module, layers := p.variant.pointwise, p.Model.Layers
	columns := sumColumns(module.Group)
	groups := (layers+p.Model.Vocab)*ceilDiv(p.width, columns) +
		ceilDiv(p.paddedVocab, columns) + p.weightRows()/padding
	_, scale := p.gradientScales()
	p.launch(module, "sum_gradients", [3]int{groups, 1, 1}, p.grads,
		p.partials, p.dgates, p.results, p.batch, p.matrices,
		layers, p.positions(), p.Model.Hidden, p.hidden, p.width, p.Model.Vocab, p.paddedVocab, p.splits, scale)
}
