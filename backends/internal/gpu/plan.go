package gpu

import (
	"math"

	"github.com/charrnn/charrnn/model"
)

// work is what one Sequence does: any of these, in this order.
type work struct {
	steps        int // The forward pass has so many time steps, which may be 0.
	backward     bool
	clipGradNorm bool
	update       bool
	pack         bool
}

// plan writes down the launches of some work. It is the same for every driver.
type plan struct {
	shape // Its Steps are the work's.
	*memory
	stages   []model.Stage
	training bool
	launches []Launch
}

// planLaunches lists the kernel launches of a piece of work. With every part on, it is one training step.
func planLaunches(s shape, m *memory, w work) []Launch {
	s.Steps = w.steps
	p := &plan{shape: s, memory: m, stages: s.Model.Cell.Stages(), training: w.backward}
	if w.steps > 0 {
		p.forward()
	}
	if w.backward {
		p.backward()
	}
	if w.clipGradNorm {
		p.clipGradNorm()
	}
	if w.update {
		p.update()
	}
	if w.pack {
		p.pack()
	}
	return p.launches
}

// launch adds a launch. An argument is a Buffer, an int, a bool or a float32.
func (p *plan) launch(module *Module, kernel string, groups [3]int, args ...any) {
	l := Launch{Module: module, Kernel: kernel, Groups: groups, Args: make([]Arg, len(args))}
	for i, arg := range args {
		switch arg := arg.(type) {
		case Buffer:
			l.Args[i].Buffer = arg
		case float32:
			l.Args[i].Word = math.Float32bits(arg)
		case bool:
			l.Args[i].Word = boolWord(arg)
		default:
			l.Args[i].Word = uint32(arg.(int))
		}
	}
	p.launches = append(p.launches, l)
}

func (p *plan) perThread(module *Module, kernel string, threads int, args ...any) {
	p.launch(module, kernel, [3]int{ceilDiv(threads, module.Group), 1, 1}, args...)
}

// pack refreshes the padded copies of the weights, and the embedding table, that the kernels read.
func (p *plan) pack() {
	module, loop, units := p.variant.pointwise, p.variant.loop, p.Model.Hidden
	loopGroups := 0
	if loop != nil {
		side := loop.paddedSize(units)
		loopGroups = ceilDiv(p.Model.Cell.Gates()*side*side, module.Group)
	}
	tableGroups := p.paddedVocab / padding * ceilDiv(p.width, module.Group)
	groups := p.weightRows()/padding + tableGroups + p.Model.Layers*loopGroups
	p.launch(module, "pack_weights", [3]int{groups, 1, 1}, p.weights, p.biases, p.table, p.packed, p.params, p.matrices,
		p.Model.Layers, units, p.hidden, p.width, p.Model.Vocab,
		p.paddedVocab, loopGroups, loop != nil && loop.tensorCores)
}
