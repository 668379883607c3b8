package cpu

// move is a piece of the passes through time. It needs the results of the moves before it, but
// only for its own rows; and its columns can be computed apart.
type move struct {
	do              func(*worker, *share, move)
	layer, t, stage int
	completes       bool // whether the layer's dgates are final after it
}

// moves visits a batch's moves in order. One layer runs at a time, so that its weights stay in cache.
func (e *Engine) moves(visit func(move)) {
	steps, top := e.steps(), len(e.layers)-1
	for layer := range e.layers {
		visit(move{do: (*worker).loadState, layer: layer})
		for t := range steps {
			for stage := range e.stages {
				visit(move{do: (*worker).forwardStage, layer: layer, t: t, stage: stage})
			}
			if layer == top {
				visit(move{do: (*worker).decode, t: t})
				visit(move{do: (*worker).score, t: t})
			}
			if layer == top && e.training {
				visit(move{do: (*worker).propagate, layer: top + 1, t: t, completes: t == steps-1})
			}
		}
	}
	for layer := top; layer >= 0 && e.training; layer-- {
		for t := steps - 1; t >= 0; t-- {
			for stage := len(e.stages) - 1; stage >= 0; stage-- {
				visit(move{(*worker).backwardStage, layer, t, stage, t == 0 && stage == 0})
			}
			if layer > 0 {
				visit(move{do: (*worker).propagate, layer: layer, t: t})
			}
		}
	}
}

func (e *Engine) timeJob() job {
	if e.teamSize > 1 {
		return job{len(e.shares), func(w *worker, task int) { e.move.do(w, &e.shares[task], e.move) }}
	}
	return job{len(e.shares), func(w *worker, task int) {
		e.schedule.started.Add(1)
		if w.timeShare(&e.shares[task]); e.training {
			w.takeGradients()
		}
	}}
}

func (e *Engine) runThroughTime() {
	if e.lone != nil {
		e.pool.asFirstWorker((*worker).runLone)
		return
	}
	e.schedule.reset()
	if e.teamSize == 1 {
		e.rebalance()
		e.pool.run(&e.throughTime)
		return
	}
	e.moves(func(m move) {
		e.move = m
		e.pool.run(&e.throughTime)
		if m.completes {
			e.schedule.passed[m.layer].Store(int32(len(e.shares)))
		}
	})
}
