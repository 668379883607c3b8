package gpu

import "github.com/charrnn/charrnn/backends/internal/engine"

// squareGroups is how many groups share the sum of the gradient's squares.
const squareGroups = 512

func (p *plan) clipGradNorm() {
	p.launch(p.variant.pointwise, "sum_squares", [3]int{squareGroups, 1, 1}, p.squares, p.grads, p.layout.Size)
	p.launch(p.variant.pointwise, "limit_norm", [3]int{1, 1, 1}, p.batch, p.squares)
}

// optimizers has the launches of each of engine.Methods.
var optimizers = map[string][]func(*plan){
	engine.RMSprop: {(*plan).rmsprop},
	engine.AdamW:   {(*plan).adamW},
	engine.Muon:    {(*plan).adamW, (*plan).muonUpdate},
}

// update is the optimizer's step, whose kernels clip each element of the gradient as they read it.
func (p *plan) update() {
	for _, launch := range optimizers[p.MethodName()] {
		launch(p)
	}
}

func (p *plan) rmsprop() {
	p.perThread(p.variant.pointwise, "rmsprop", p.layout.Size, p.params, p.grads, p.moments, p.batch, p.layout.Size)
}

func (p *plan) adamW() {
	module, tensors, largest := p.variant.pointwise, p.UpdatedBy(engine.AdamW), 0
	for _, t := range tensors {
		largest = max(largest, t.Len())
	}
	groups := min(ceilDiv(largest, module.Group), 4*p.variant.units)
	p.launch(module, "adamw", [3]int{groups, len(tensors), 1}, p.params, p.grads,
		p.moments, p.batch, p.layout.Size, p.adamTensors, groups*module.Group)
}

// muonUpdate updates all hidden matrices at once.
func (p *plan) muonUpdate() {
	pointwise, kernels, m := p.variant.pointwise, p.variant.muonTiles, p.muon
	units, matrices, tiles := p.Model.Hidden, p.hiddenMatrices, kernels.lowerTiles(p.hidden)
	// multiply sets one or two results, each given before its left factor.
	multiply := func(right Buffer, depth int, pairs ...[2]Buffer) {
		first, last := pairs[0], pairs[len(pairs)-1]
		p.launch(kernels.Module, "muon_multiply", [3]int{tiles, len(pairs), matrices},
			first[0], first[1], last[0], last[1], right, depth, p.hidden)
	}

	p.launch(pointwise, "muon_momentum", [3]int{p.Model.Cell.Gates() * units, matrices, 1},
		m.x, p.grads, p.moments, p.batch, p.layout.Size, p.matrices, units, p.hidden, p.width, p.MuonRows)
	multiply(m.x, p.width, [2]Buffer{m.g, m.x})
	p.launch(pointwise, "muon_normalizer", [3]int{matrices, 1, 1}, m.normalizers, m.g, p.hidden)
	for iteration, c := range p.MuonPolynomials() {
		polynomial, last := m.p, iteration == len(p.MuonPolynomials())-1
		var matmuls [][2]Buffer
		if iteration == 0 {
			polynomial = m.q // Q would have been the identity.
		} else {
			matmuls = append(matmuls, [2]Buffer{m.nextQ, m.q})
			m.q, m.nextQ = m.nextQ, m.q
		}
		if !last {
			matmuls = append(matmuls, [2]Buffer{m.gp, m.g})
		}
		p.launch(kernels.Module, "muon_polynomial", [3]int{tiles, 1, matrices},
			polynomial, m.g, m.normalizers, p.hidden, c.A, c.B, c.C)
		multiply(polynomial, p.hidden, matmuls...)
		if !last {
			multiply(polynomial, p.hidden, [2]Buffer{m.g, m.gp})
		}
	}
	p.launch(kernels.Module, "muon_step", kernels.grid(p.width, p.hidden, matrices),
		p.params, m.x, m.q, m.normalizers, p.batch, p.matrices, units,
		p.hidden, p.width, engine.MuonScale(p.layout.Layers[0].WeightHH))
}
