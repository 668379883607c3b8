package cpu

// op is a piece of the passes through time. It needs the results of the ops before it, but
// only for its own rows; and its columns can be computed apart.
type op struct {
	do              func(*worker, *shard, op)
	layer, t, stage int
	completes       bool // whether the layer's dgates are final after it
}

// ops visits a batch's ops in order. One layer runs at a time, so that its weights stay in cache.
func (e *Engine) ops(visit func(op)) {
	steps, top := e.steps(), len(e.layers)-1
	for layer := range e.layers {
		visit(op{do: (*worker).loadState, layer: layer})
		for t := range steps {
			for stage := range e.stages {
				visit(op{do: (*worker).forwardStage, layer: layer, t: t, stage: stage})
			}
			if layer == top {
				visit(op{do: (*worker).decoderForward, t: t})
				visit(op{do: (*worker).softmaxLoss, t: t})
			}
			if layer == top && e.training {
				visit(op{do: (*worker).inputGradient, layer: top + 1, t: t, completes: t == steps-1})
			}
		}
	}
	for layer := top; layer >= 0 && e.training; layer-- {
		for t := steps - 1; t >= 0; t-- {
			for stage := len(e.stages) - 1; stage >= 0; stage-- {
				visit(op{(*worker).backwardStage, layer, t, stage, t == 0 && stage == 0})
			}
			if layer > 0 {
				visit(op{do: (*worker).inputGradient, layer: layer, t: t})
			}
		}
	}
}

func (e *Engine) timeJob() job {
	if e.teamSize > 1 {
		return job{len(e.shards), func(w *worker, task int) { e.op.do(w, &e.shards[task], e.op) }}
	}
	return job{len(e.shards), func(w *worker, task int) {
		e.schedule.started.Add(1)
		if w.runShard(&e.shards[task]); e.training {
			w.takeGradients()
		}
	}}
}

func (e *Engine) runThroughTime() {
	if e.batch1 != nil {
		e.pool.asFirstWorker((*worker).runBatch1)
		return
	}
	e.schedule.reset()
	if e.teamSize == 1 {
		e.rebalance()
		e.pool.run(&e.throughTime)
		return
	}
	e.ops(func(o op) {
		e.op = o
		e.pool.run(&e.throughTime)
		if o.completes {
			e.schedule.passed[o.layer].Store(int32(len(e.shards)))
		}
	})
}
