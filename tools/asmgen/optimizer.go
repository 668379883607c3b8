package main

// clipper returns a function that loads a vector of the gradient, scaled and clipped.
func clipper(e *emitter) func(at scalar) vector {
	grads, scale, high := e.pointer(e.field("Grads")), e.broadcast(e.field("Scale")), e.broadcast(e.field("Clip"))
	low := e.sub(e.constant(0), high)
	return func(at scalar) vector { return e.min(high, e.max(low, e.mul(scale, indexed(grads, at)))) }
}

func rmsprop(e *emitter) {
	params, moments, gradient := e.pointer(e.field("Params")), e.pointer(e.field("Moments")), clipper(e)
	lr, decay := e.broadcast(e.field("LearningRate")), e.broadcast(e.field("Decay"))
	fresh, floor := e.sub(e.constant(1), decay), e.constant(epsilon)
	e.eachVector(func(at scalar) {
		g := gradient(at)
		m := e.addProduct(e.mul(decay, indexed(moments, at)), e.mul(fresh, g), g)
		e.store(m, indexed(moments, at))
		direction := e.div(g, e.add(e.sqrt(m), floor))
		e.store(e.subProduct(e.load(indexed(params, at)), lr, direction), indexed(params, at))
	})
}

func adamW(e *emitter) {
	params, squares := e.pointer(e.field("Params")), e.pointer(e.field("Squares"))
	momenta := e.pointer(e.field("Momenta"))
	gradient, decay := clipper(e), e.broadcast(e.field("Decay"))
	fresh, floor := e.sub(e.constant(1), decay), e.constant(epsilon)
	old, recent := e.constant(momentumDecay), e.constant(1-momentumDecay)
	e.eachVector(func(at scalar) {
		g := gradient(at)
		v := e.addProduct(e.mul(decay, indexed(squares, at)), e.mul(fresh, g), g)
		e.store(v, indexed(squares, at))
		m := e.addProduct(e.mul(old, indexed(momenta, at)), recent, g)
		e.store(m, indexed(momenta, at))
		direction := e.div(m, e.add(e.sqrt(e.mul(e.broadcast(e.field("SquareCorrection")), v)), floor))
		kept := e.mul(e.broadcast(e.field("Keep")), indexed(params, at))
		e.store(e.subProduct(kept, e.broadcast(e.field("LearningRate")), direction), indexed(params, at))
	})
}

func momentum(e *emitter) {
	momenta, dst, gradient := e.pointer(e.field("Momenta")), e.pointer(e.field("Dst")), clipper(e)
	decay := e.constant(momentumDecay)
	e.eachVector(func(at scalar) {
		g := gradient(at)
		m := e.add(e.mul(decay, indexed(momenta, at)), g)
		e.store(m, indexed(momenta, at))
		e.store(e.add(e.mul(decay, m), g), indexed(dst, at))
	})
}

func combine(e *emitter) {
	dst, src := e.pointer(e.field("Dst")), e.pointer(e.field("Src"))
	dstScale, srcScale := e.broadcast(e.field("DstScale")), e.broadcast(e.field("SrcScale"))
	e.eachVector(func(at scalar) {
		e.store(e.add(e.mul(dstScale, indexed(dst, at)), e.mul(srcScale, indexed(src, at))), indexed(dst, at))
	})
}
