package codegen

import (
	"cmp"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A Reduce works on a fibre at a time: the elements that differ only along the reduced axes, for a
// few vectors of the channels that are kept.
//
//	for each fibre
//		partials[:] = identity
//		for each few vectors of the fibre
//			partials[i] = partials[i] op load(in)
//		result = fold(partials)			   // across the lanes too, if C is reduced
//		epilogue(result)
//
// Softmax and normalization fold twice, for the maximum or the mean and then for the sum of
// exponentials or squares. A third pass gives each element to the epilogue.

// reduction is one such routine.
type reduction struct {
	*epilogue
	task.Reduce
	in *cursor
	// partials hold running results, and values the vectors of one tile.
	partials, values, spare []asm.Vec
	// center and factor hold the statistics of a fibre that is rewritten.
	center, factor asm.Vec
	// A normalization's Factor is the length of its fibres. An open routine has it at factorAt.
	factorAt *asm.Reg
}

func (b *Builder) reserveFloat(x float32) int {
	return b.reserve(raw.CacheLine, func(dst []byte) {
		for i := range raw.Slice[float32](dst) {
			raw.Slice[float32](dst)[i] = x
		}
	})
}

func (d *reduction) factorOperand(r *routine) asm.Mem {
	if d.factorAt != nil {
		return r.mem(*d.factorAt, 0)
	}
	return r.number(cmp.Or(d.Factor, 1))
}

var (
	exponential = recipe.ExpOfNonPositive(false)
	logarithm   = recipe.Of(task.PostOp{Func: "log"})
)

func init() { register(newReduce, "reduce") }

func newReduce(b *Builder, s *stage) func(task.Task) {
	factors := map[float32]int{}
	return func(tile task.Task) {
		b.eachCompact(s, compactForm{catalog.ReduceVectorizes, portable.Reduce}, tile, func(t task.Task) {
			f := b.openFrame(&t)
			f.varyAll(&t, t.In[0].Shape, index{1, s.Lanes, 1, 1})
			d := &reduction{Reduce: t.Op.(task.Reduce), in: f.bind(t.In[0]), epilogue: f.epilogue(s, &t)}
			for axis, reduced := range d.Axes {
				f.note(bit(reduced))
				if reduced && d.Kind == task.Normalize {
					d.Factor = cmp.Or(d.Factor, 1) * float32(t.In[0].Shape[axis])
				}
			}
			if f.open != nil && (d.Kind == task.Sum || d.Kind == task.Normalize) {
				if _, ok := factors[d.Factor]; !ok {
					factors[d.Factor] = b.reserveFloat(cmp.Or(d.Factor, 1))
				}
				d.factorAt = new(f.pointer(constants, factors[d.Factor]))
			}
			if d.Finds() {
				b.call(s, f, d.find)
			} else {
				b.call(s, f, d.generate)
			}
		})
	}
}

func (d *reduction) describe(t *iteration, at index, axis, n int) {
	t.followAlong(d.in, at, axis, n)
	d.describeAlong(t, at, axis, n)
}

func (d *reduction) generate(r *routine) {
	whole := task.Whole(d.in.Shape)
	kept := &loopNest{box: whole, channels: r.Lanes, pixels: 1, blocked: d.in.Block > 1, describe: d.describe}
	if d.KeepsShape() {
		d.center, d.factor, d.partials, d.values, d.spare = 0, 1, vecs(2, 3), vecs(5, 3), vecs(8, r.Vecs-8)
	} else {
		d.partials, d.values, d.spare = vecs(0, 8), vecs(8, 1), vecs(9, r.Vecs-9)
		if d.in.Block == 1 {
			kept.channels *= len(d.partials)
		} else if d.in.Shape[axisH]*d.in.Shape[axisW] < 256 {
			kept.channels *= len(d.partials) / 2
		}
	}
	for axis, reduced := range d.Axes {
		if reduced {
			kept.box[axis].To = 1
		}
	}
	kept.run(r, func(tile []index) {
		fibre := whole
		for axis, reduced := range d.Axes {
			first := tile[0][axis]
			if !reduced && axis == axisC {
				fibre[axis] = span{From: first, To: min(first+len(tile)*r.Lanes, whole[axisC].To)}
			} else if !reduced {
				fibre[axis] = span{From: first, To: first + 1}
			}
		}
		if d.KeepsShape() {
			d.normalizeFibre(r, fibre)
		} else {
			d.reduceFibre(r, fibre, tile)
		}
	})
}

var identities = map[asm.Binary]float64{asm.Add: 0, asm.Max: math.Inf(-1), asm.Min: math.Inf(1)}

// fold combines a fibre's elements by op, each after transform if that is not nil. It returns one
// register for each vector of kept channels, or one that has the result in every lane.
func (d *reduction) fold(r *routine, fibre task.Box, op asm.Binary, transform func(values []asm.Vec)) []asm.Vec {
	describe, keeps := func(t *iteration, at index, axis, n int) { t.followAlong(d.in, at, axis, n) }, transform != nil && d.keepsPowers()
	if keeps {
		describe = d.describe
	}
	s := r.newLoopNest(fibre, d.in, len(d.partials), describe)
	outputs := 1
	if !d.Axes[axisC] {
		outputs = task.CeilDiv(fibre[axisC].Len(), r.Lanes)
		s.channels, s.pixels = outputs*r.Lanes, len(d.partials)/outputs
	}
	partials := d.partials[:min(s.channels/r.Lanes*min(s.pixels, fibre[axisW].Len()), len(d.partials))]
	identity := r.number(float32(identities[op]))
	// A NaN that a softmax's maximum drops comes back through the sum.
	mindsNaN := op != asm.Add && !d.KeepsShape()
	merge := func(acc asm.Vec, x asm.Operand) {
		if mindsNaN {
			r.combine(op, acc, x.(asm.Vec), d.spare[1], d.in.DType)
		} else {
			r.Binary(op, acc, acc, x)
		}
	}
	for _, p := range partials {
		r.loadVector(p, identity)
	}
	s.run(r, func(tile []index) {
		for _, part := range (span{To: len(tile)}).Chunks(len(d.values)) {
			values := d.values[:part.Len()]
			operands := make([]asm.Operand, len(values))
			for i, at := range tile[part.From:part.To] {
				operands[i] = values[i]
				if transform == nil && !mindsNaN && r.validLanes(d.in, at[axisC]) == r.Lanes {
					operands[i] = r.operand(values[i], d.in, at)
				} else {
					r.load(values[i], d.in, at, d.spare[0])
					r.subtractZeroPoint(values[i], d.in)
				}
			}
			if transform != nil {
				transform(values)
			}
			for i, at := range tile[part.From:part.To] {
				present := r.validLanes(d.in, at[axisC])
				if present < r.Lanes && d.Axes[axisC] {
					r.Blend(values[i], values[i], identity, r.lanesFrom(present))
				}
				merge(partials[part.From+i], operands[i])
				if keeps {
					r.storeLanes(r.at(d.out, at), d.out.DType, values[i:i+1], d.writableLanes(r, at), d.spare[0])
				}
			}
		}
	})
	for i := len(partials) - 1; i >= outputs; i-- {
		merge(partials[i%outputs], partials[i])
	}
	if d.Axes[axisC] {
		r.eachButterfly(partials[0], d.spare[0], func() { merge(partials[0], d.spare[0]) })
	}
	return partials[:outputs]
}

// acrossLanes combines a vector's lanes by op, and leaves the result in each.
func (r *routine) acrossLanes(op asm.Binary, v, temp asm.Vec) {
	r.eachButterfly(v, temp, func() { r.Binary(op, v, v, temp) })
}

// eachButterfly calls merge with v's lanes exchanged in temp, at each distance that is a power of two.
func (r *routine) eachButterfly(v, temp asm.Vec, merge func()) {
	for distance := r.Lanes / 2; distance > 0; distance /= 2 {
		from := lists.Of(r.Lanes, func(i int) int { return i ^ distance })
		r.Pick(temp, v, from)
		merge()
	}
}

func (d *reduction) reduceFibre(r *routine, fibre task.Box, tile []index) {
	op := map[task.Reduction]asm.Binary{task.Sum: asm.Add, task.Max: asm.Max, task.Min: asm.Min}[d.Kind]
	var results []result
	for i, v := range d.fold(r, fibre, op, nil) {
		if d.Kind == task.Sum {
			r.Binary(asm.Mul, v, v, d.factorOperand(r))
		} else {
			r.scale(v, d.in.Scale)
		}
		results = append(results, result{v, tile[i]})
	}
	d.finish(r, results, d.spare)
}

// keepsPowers reports whether a softmax's output can hold its exponentials until their sum is known.
func (d *reduction) keepsPowers() bool {
	return d.Kind == task.Softmax && d.out.DType == formats.Float32 && d.out.Block == d.in.Block
}

// normalizeFibre takes two passes for the statistics, and a third for the results.
func (d *reduction) normalizeFibre(r *routine, fibre task.Box) {
	each := func(values []asm.Vec, op asm.Binary, by asm.Vec) {
		for _, v := range values {
			r.Binary(op, v, v, by)
		}
	}
	prepare := func(values []asm.Vec) {
		each(values, asm.Sub, d.center)
		if d.Kind == task.Softmax {
			r.applyTo(&exponential, values, d.spare)
		}
	}
	combine, source := d.statistics(r, fibre), d.in
	if d.keepsPowers() {
		source = d.out
	}
	r.newLoopNest(fibre, d.in, len(d.values), d.describe).run(r, func(tile []index) {
		values, results := d.values[:len(tile)], make([]result, len(tile))
		for i, at := range tile {
			r.load(values[i], source, at, d.spare[0])
			results[i] = result{values[i], at}
		}
		if source == d.in {
			prepare(values)
		}
		each(values, combine, d.factor)
		d.finish(r, results, d.spare)
	})
}

// statistics sets center and factor, and returns how the factor is applied.
func (d *reduction) statistics(r *routine, fibre task.Box) asm.Binary {
	if d.Kind == task.Normalize {
		r.Binary(asm.Div, d.center, d.fold(r, fibre, asm.Add, nil)[0], d.factorOperand(r))
	} else {
		r.Unary(asm.Move, d.center, d.fold(r, fibre, asm.Max, nil)[0])
	}
	sum := d.fold(r, fibre, asm.Add, func(values []asm.Vec) {
		for _, v := range values {
			r.Binary(asm.Sub, v, v, d.center)
			if d.Kind == task.Normalize {
				r.Binary(asm.Mul, v, v, v)
			}
		}
		if d.Kind != task.Normalize {
			r.applyTo(&exponential, values, d.spare)
		}
	})[0]
	switch d.Kind {
	case task.LogSoftmax:
		r.applyTo(&logarithm, []asm.Vec{sum}, d.spare)
		r.Unary(asm.Move, d.factor, sum)
		return asm.Sub
	case task.Normalize:
		r.Binary(asm.Div, sum, sum, d.factorOperand(r))
		r.Binary(asm.Add, sum, sum, r.number(d.Epsilon))
		r.Unary(asm.Sqrt, sum, sum)
	}
	r.loadVector(d.factor, r.number(1))
	r.Binary(asm.Div, d.factor, d.factor, sum)
	return asm.Mul
}
