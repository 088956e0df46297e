package codegen

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Attention uses an online softmax, after Dao et al., "FlashAttention" (2022), and never has more
// scores than one block's. The queries lie along the lanes, so the softmax needs no horizontal
// step, and the GEMMs read keys and values where they lie, a scalar at a time.
//
//	for each head, and block of NR vectors of queries
//		Qt = transpose(Q)
//		for each block of MC keys
//			S = masked(scale * K x Qt)                // gemm.go
//			peak' = max(peak, S), P = exp(S - peak')  // in place
//			total, O = (total, O) * exp(peak - peak')
//			total += sum(P), O += Vt x P              // gemm.go
//		out = transpose(O / total)
//
// In bfloat16 a GEMM takes two rows at a time, so the rows of Qt, P and V are paired (pairs.go).
// On AMX the GEMMs are those of amx_gemm.go, which take V transposed, and it and P in whole tiles.

// attention holds a stage for each kind of call, which keeps their routines apart.
type attention struct {
	*Builder
	*stage
	op task.Attention
	// width is the floats in a row of scratch: one for each query of a block.
	width int

	packQueries, packMask, packValues, unpack func(task.Task)
	scores, softmax, firstValues, moreValues  *stage
	normalize, pairQueries, pairValues        *stage
}

func init() { register(newAttention, "attention") }

func newAttention(b *Builder, s *stage) func(task.Task) {
	a := &attention{Builder: b, stage: s, op: s.Op.(task.Attention), width: s.NR * s.Lanes}
	s.limitsOwnCalls, s.alignment[axisW] = true, s.Lanes
	a.packQueries, a.packMask, a.unpack = newMap(b, b.innerStage(s)), newMap(b, b.innerStage(s)), newMap(b, b.innerStage(s))
	a.packValues = newMap(b, b.innerStage(s))
	a.pairQueries, a.pairValues = b.innerStage(s), b.innerStage(s)
	for i := 3; i < len(s.In); i++ { // a constant mask is laid out as the scores are
		if mask, ok := b.withData(s.In[i]); ok {
			s.In[i] = transposed(b.placeConstant(transposed(mask), &task.View{Shape: index{2, 2, 2, 2}, Strides: index{8, 1, 4, 2}, Block: 1}))
		}
	}
	var causal []task.View
	if a.op.Causal {
		causal = append(causal, b.causalMask(s.Out.Shape[axisW], s.In[1].Shape[axisW]))
		a.op.Replacing[a.op.Masks] = true
		a.op.Masks++
	}
	a.scores, a.softmax, a.normalize = b.innerStage(s, a.op.Steps()...), b.innerStage(s), b.innerStage(s)
	a.firstValues, a.moreValues = b.innerStage(s), b.innerStage(s, task.PostOp{Func: "add", Operand: 1})
	return func(tile task.Task) {
		whole := task.Whole(tile.Out.Shape)
		tile.Op, tile.In = a.op, slices.Clip(tile.In)
		for _, mask := range causal {
			first := tile.Origin[axisW]
			mask.Shape[axisN], mask.Shape[axisH] = whole[axisN].Len(), whole[axisH].Len()
			tile.In = append(tile.In, tokens(mask, span{From: first, To: first + whole[axisW].Len()}))
		}
		b.eachAlike(whole[axisN].Len(), func(image int) {
			b.eachAlike(whole[axisH].Len(), func(head int) {
				a.emitHead(tile.Tile(whole.With(axisN, span{From: image, To: image + 1}).With(axisH, span{From: head, To: head + 1})))
			})
		})
	}
}

// causalMask returns a mask that has -Inf for each key after its query. An element depends only on
// how far apart the two are, so the rows overlap in one vector.
func (b *Builder) causalMask(queries, keys int) task.View {
	offset := b.reserve(4*(keys+queries), func(dst []byte) {
		for i := range keys - 1 {
			raw.Slice[float32](dst)[i] = float32(math.Inf(-1))
		}
	})
	return task.View{Shape: index{1, keys, 1, queries}, Strides: index{axisC: -1, axisW: 1}, Block: 1, Buffer: constants, Offset: offset + 4*(keys-1)}
}

// transposed exchanges a view's tokens and channels.
func transposed(v task.View) task.View { return v.Permuted(index{axisN, axisW, axisH, axisC}) }

// emitHead appends the calls for one head.
func (a *attention) emitHead(t task.Task) {
	top := a.scratchTop
	defer func() { a.scratchTop = top }()
	keys := span{To: t.In[1].Shape[axisW]}
	blocks := lists.Map(keys.Split(task.CeilDiv(keys.Len(), a.MC), a.KR), func(some span) keyBlock {
		return keyBlock{some, a.transposedValues(tokens(t.In[2], some))}
	})
	whole := task.Whole(t.Out.Shape)
	for _, queries := range whole[axisW].Chunks(a.width) {
		a.emitBlock(t.Tile(whole.With(axisW, queries)), blocks)
	}
}

// keyBlock is some keys, and the first matrix of the GEMM that sums their values.
type keyBlock struct {
	span
	values task.View
}

// transposedValues returns Vt for some keys, after any calls that bring it into scratch.
func (a *attention) transposedValues(values task.View) task.View {
	if a.KR == 1 {
		return transposed(values)
	}
	channels, words := values.Shape[axisC], task.CeilDiv(values.Shape[axisW], a.KR)
	paired := a.scratchMatrix(channels, task.RoundUp(channels, a.Lanes), words)
	paired.DType = formats.Int32
	a.callPairs(a.pairValues, values, paired)
	if !a.onAMX() {
		return transposed(paired)
	}
	padded := a.pairedRows(values.Shape[axisW])
	rows := a.scratchMatrix(padded, padded, channels)
	paired.DType = formats.Float32
	fill(a.packValues, transposed(paired), rows)
	return rows
}

func (a *attention) onAMX() bool { return a.ISA.Traits().AMX }

// pairedRows returns how many rows of P the GEMM reads for so many keys.
func (a *attention) pairedRows(keys int) int {
	if a.onAMX() {
		return task.RoundUp(task.CeilDiv(keys, a.KR), asm.TmmRows)
	}
	return task.CeilDiv(keys, a.KR)
}

// fill transposes into a matrix of scratch, whose padding lanes get zeros.
func fill(pack func(task.Task), from, to task.View) {
	to.Shape, to.Block, to.Strides[axisC] = from.Shape, to.Strides[axisW], to.Strides[axisW]*to.Shape[axisW]
	pack(task.Relayout(from, to))
}

// tokens returns some of a view's rows.
func tokens(v task.View, rows span) task.View { return v.Tile(task.Whole(v.Shape).With(axisW, rows)) }

// scratchMatrix takes scratch for rows of floats along C, which lie so many apart.
func (a *attention) scratchMatrix(columns, stride, rows int) task.View {
	v := task.View{Shape: index{1, columns, 1, rows}, Strides: index{axisC: 1, axisW: stride}, Block: 1, Buffer: scratch}
	v.Offset = a.allocScratch(4 * stride * rows)
	a.scratchTop += task.RoundUp(4*stride*rows, raw.CacheLine)
	return v
}

// emitBlock appends the calls for one block of a head's queries, against some blocks of keys.
func (a *attention) emitBlock(t task.Task, blocks []keyBlock) {
	queries, depth, valueDepth := t.Out.Shape[axisW], t.In[0].Shape[axisC], t.Out.Shape[axisC]
	top := a.scratchTop
	defer func() { a.scratchTop = top }()
	// A matrix has the queries along C, padded to whole vectors.
	matrix := func(rows int) task.View { return a.scratchMatrix(task.RoundUp(queries, a.Lanes), a.width, rows) }
	packed, scores, out, statistics := matrix(depth), matrix(max(blocks[0].Len(), a.pairedRows(blocks[0].Len()))), matrix(valueDepth), matrix(2)
	masks := lists.Of(a.op.Masks, func(int) task.View { return matrix(blocks[0].Len()) })
	fill(a.packQueries, transposed(t.In[0]), packed)
	if a.KR > 1 {
		a.callPairs(a.pairQueries, packed, packed)
	}
	for i, keys := range blocks {
		scores.Shape[axisW] = keys.Len()
		operands := []task.View{tokens(t.In[1], keys.span)}
		for j, room := range masks {
			mask := tokens(transposed(t.In[3+j]), keys.span)
			if !mask.Vectors(a.Lanes) {
				room.Shape[axisW] = keys.Len()
				fill(a.packMask, mask, room)
				mask = room
			}
			operands = append(operands, mask)
		}
		a.multiply(a.scores, operands, packed, scores)
		a.callSoftmax(scores, out, statistics, i == 0)
		if i == 0 {
			a.multiply(a.firstValues, []task.View{keys.values}, scores, out)
		} else {
			a.multiply(a.moreValues, []task.View{keys.values, out}, scores, out)
		}
	}
	a.callNormalize(out, statistics)
	out.Shape[axisC] = queries
	a.unpack(task.Relayout(out, transposed(t.Out)))
}

// multiply appends the GEMM of in[0] with a matrix, which is laid out as one panel is.
func (a *attention) multiply(s *stage, in []task.View, matrix, out task.View) {
	product, b := &task.Task{Op: task.Conv{}, In: in, Out: out, Post: s.Post}, address{scratch, matrix.Offset}
	if !a.onAMX() {
		p := s.newPanels(panels{kernel: [2]int{1, 1}}, &in[0], out.Shape[axisC], readsAll(matrix.Shape[axisW]))
		a.callGEMM(s, p, product, task.Point, b, false)
		return
	}
	size, depth := in[0].DType.Size(), asm.TmmWords
	if s == a.scores {
		depth = a.ScoreStep()
	}
	o := amxOperands{
		product: asm.TmmBFloat16, depth: depth, aStride: in[0].Strides[axisW] * size, gridWidth: out.Shape[axisW],
		bStride: 4 * a.width, bTile: tmmRowBytes, bStep: 4 * a.width * depth, bPanel: 2 * tmmRowBytes,
	}
	for offset := 0; offset < in[0].Shape[axisC]*size; offset += 4 * depth {
		o.steps = append(o.steps, offset)
	}
	a.callAMX(s, product, o, address{in[0].Buffer, in[0].Offset}, b, false)
}
