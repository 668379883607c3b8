package cpu

import "github.com/charrnn/charrnn/backends/internal/cpu/kernel"

// A thread that owns rows of the batch needs no barrier, but reads a layer's weights at every time step. That is
// cheap while they fit its cache, or while it has many rows to use them on. With few rows, the matmuls without
// recurrence take a chunk of time steps at once, which leaves only the recurrent weights to fit. If those do not,
// teams of threads share rows and split the columns, with a barrier after each op.
const (
	cachedWeightFloats = 200 << 10 // So many fit in a second-level cache of 1 MiB.
	manyRows           = 12        // These are enough to hide reading weights from the shared cache.
	minOpWork          = 1 << 17   // So many multiply-adds of a thread are worth a barrier.
	minChunk, maxChunk = 2 * kernel.MaxRows, 8 * kernel.MaxRows
)

// split is how the threads divide the passes through time.
type split struct {
	shards   []shard
	teamSize int // shards with the same rows
	maxRows  int // No shard has more rows.
}

// shard is one task's part of every op.
type shard struct {
	rows      span
	tiles     []span // rows, cut into register tiles
	lossRows  span   // the rows whose softmax it takes
	vecBlocks span   // The shard covers these hidden units.
	// The panels of its matmuls: as many vector blocks as one tile holds.
	hiddenPanels, singleVecBlocks, gatePanels, vocabPanels []span
	dNext, dCell                                           matrix // indexed by the batch's rows; see kernel.Cell

	speed float64 // The unit is positions a second, and 0 is unknown.
}

// setRows moves a shard that has no team. It allocates nothing.
func (s *shard) setRows(rows span) {
	s.rows, s.lossRows, s.tiles = rows, rows, s.tiles[:ceilDiv(rows.len(), kernel.MaxRows)]
	for i := range s.tiles {
		s.tiles[i] = rows.part(i, len(s.tiles))
	}
}

func (p planner) recurrentWeights() int {
	return p.Model.Cell.Gates() * p.Model.Hidden * p.Model.Hidden
}

// teams returns how many teams there are, and how many threads each has.
func (p planner) teams(threads int) (teams, size int) {
	if p.isBatch1() {
		return 1, 1 // That path has its own use for a second thread, and needs one shard of all columns.
	}
	weights := p.recurrentWeights()
	if p.Steps < minChunk { // Then a time step multiplies the input weights too.
		weights *= min(p.Model.Layers, 2)
	}
	teams, size = min(threads, p.Rows), 1
	if weights/p.packing <= cachedWeightFloats && threads <= p.Rows {
		return teams, size
	}
	// The largest team that leaves no more threads idle, and has enough to share.
	for tried := 2; tried <= min(threads, ceilDiv(vecBlocks(p.Model.Hidden), kernel.MaxVecBlocks)); tried++ {
		fewer := min(threads/tried, p.Rows)
		wanted := p.Rows/teams < manyRows
		if wanted && fewer*tried >= teams*size && p.Rows*weights/(fewer*tried) >= minOpWork {
			teams, size = fewer, tried
		}
	}
	return teams, size
}

func (p planner) split(threads int) split {
	teams, size := p.teams(threads)
	all := split{teamSize: size, maxRows: ceilDiv(p.Rows, teams)}
	if size == 1 { // The tiles get room to be rebalanced.
		all.maxRows = min(2*all.maxRows, p.Rows)
	}
	var dNext, dCell matrix
	if p.Training {
		dNext, dCell = p.matrix(p.Rows, p.Model.Hidden), p.matrix(p.Rows, p.Model.Hidden)
	}
	for team := range teams {
		rows := span{0, p.Rows}.part(team, teams)
		for member := range size {
			s := shard{
				rows: rows, lossRows: rows.part(member, size), dNext: dNext, dCell: dCell,
				tiles: append(make([]span, 0, ceilDiv(all.maxRows, kernel.MaxRows)),
					rows.split(kernel.MaxRows)...),
				vecBlocks:   span{0, vecBlocks(p.Model.Hidden)}.part(member, size),
				vocabPanels: span{0, vecBlocks(p.Model.Vocab)}.part(member, size).split(kernel.MaxVecBlocks),
			}
			s.hiddenPanels, s.singleVecBlocks = s.vecBlocks.split(kernel.MaxVecBlocks), s.vecBlocks.split(1)
			s.gatePanels = p.gatePanels(&s)
			all.shards = append(all.shards, s)
		}
	}
	return all
}

// gatePanels covers a shard's units in every gate.
func (p planner) gatePanels(s *shard) (panels []span) {
	gates, each := p.Model.Cell.Gates(), vecBlocks(p.Model.Hidden)
	if s.vecBlocks.len() == each {
		return span{0, gates * each}.aligned(kernel.MaxVecBlocks)
	}
	for gate := range gates {
		for _, panel := range s.hiddenPanels {
			panels = append(panels, span{gate*each + panel.first, gate*each + panel.end})
		}
	}
	return panels
}

// timeChunks is how many chunks the current batch's time steps are taken in.
func (e *Engine) timeChunks() int {
	if e.steps() >= minChunk && (e.spec.Rows < manyRows*len(e.shards) || e.teamSize > 1) {
		return ceilDiv(e.steps(), maxChunk)
	}
	return e.steps()
}

func (e *Engine) isChunked() bool { return e.chunks < e.steps() }

// timeJob has a task for each shard. In a team, that is the current op. Otherwise it is all ops.
func (e *Engine) timeJob(s split) job {
	if s.teamSize > 1 {
		return job{len(s.shards), func(w *worker, task int) { e.op.do(w, &e.shards[task], e.op) }}
	}
	return job{len(s.shards), func(w *worker, task int) {
		e.schedule.started.Add(1)
		w.runShard(&e.shards[task])
		if e.training {
			w.takeGradients()
		}
	}}
}

// runThroughTime runs the passes over the current batch on the pool's threads.
func (e *Engine) runThroughTime() {
	if e.batch1 != nil {
		e.runBatch1()
		return
	}
	e.chunks = e.timeChunks()
	e.schedule.reset()
	if e.teamSize == 1 {
		e.rebalance()
		e.pool.run(&e.throughTime)
		return
	}
	e.passes(func(o op) {
		e.op = o
		e.pool.run(&e.throughTime)
		if o.completes {
			e.schedule.passed[o.layer].Store(int32(len(e.shards)))
		}
	})
}
