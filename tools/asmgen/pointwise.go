package main

import "github.com/mmcloughlin/avo/operand"

func softmax(e *emitter) {
	src, dst := e.pointer(e.field("Src")), e.pointer(e.field("Dst"))
	largest := e.load(operand.Mem{Base: src})
	e.eachVector(func(at scalar) { e.compute(maximum, largest, largest, indexed(src, at)) })
	largest = e.reduce(largest, e.max)
	e.storeFirst(largest, e.field("Max"))

	sum := e.constant(0)
	e.eachVector(func(at scalar) {
		x := e.exp([]vector{e.sub(e.load(indexed(src, at)), largest)}, []float32{1})[0]
		value := e.addProduct(x.power, x.power, x.excess)
		e.store(value, indexed(dst, at))
		e.compute(add, sum, sum, value)
	})
	sum = e.reduce(sum, e.add)
	e.storeFirst(sum, e.field("Sum"))

	scale := e.div(e.broadcast(e.field("Scale")), sum)
	e.eachVector(func(at scalar) { e.store(e.mul(scale, indexed(dst, at)), indexed(dst, at)) })
}

func dropout(e *emitter) {
	src, dst := e.pointer(e.field("Src")), e.pointer(e.field("Dst"))
	lanes := make([]uint32, e.bytes/floatBytes)
	for unit := range lanes {
		lanes[unit] = uint32(unit+1) * mixStride
	}
	seeds := e.apply(addWords, e.broadcast(e.field("Key")), e.table(lanes...))
	step, first, second := e.bits(lanes[len(lanes)-1]), e.bits(mixFirst), e.bits(mixSecond)
	threshold, scale := e.broadcast(e.field("Threshold")), e.broadcast(e.field("Scale"))
	fold := func(x vector, bits uint8) vector { return e.apply(xor, x, e.apply(shiftRight, x, operand.U8(bits))) }

	e.eachVector(func(at scalar) {
		hash := e.apply(mulWords, fold(seeds, 16), first)
		hash = fold(e.apply(mulWords, fold(hash, 13), second), 16)
		margin := e.apply(subWords, e.apply(shiftRight, hash, operand.U8(8)), threshold)
		dropped := e.apply(shiftRightSigned, margin, operand.U8(31))
		e.store(e.mul(e.apply(andNot, scale, dropped), indexed(src, at)), indexed(dst, at))
		e.compute(addWords, seeds, seeds, step)
	})
}

func scatter(e *emitter) {
	src, table, dstRow := e.pointer(e.field("Src")), e.pointer(e.field("Dst")), e.stride(e.field("DstRow"))
	index, count := e.integer(e.field("Index")), e.integer(e.field("Index").Offset(8))
	e.repeat(count, func() {
		dst := e.newScalar()
		e.moveInt32(operand.Mem{Base: index}, dst)
		e.multiply(dstRow, dst)
		e.increase(table, dst)
		e.eachVector(func(at scalar) { e.store(e.add(e.load(indexed(src, at)), indexed(dst, at)), indexed(dst, at)) })
		e.increase(operand.U8(4), index)
		e.advance(src, "SrcRow")
	})
}
