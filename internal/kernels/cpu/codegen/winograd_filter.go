package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A float32 filter is transformed a vector of outputs at a time, as U = G g Gt:
//
//	for each panel, and each run of inputs
//		g[input][tap][:] = transpose(weights)      // packing.go
//		for each row of G
//			for each input, and each vector of the panel
//				line[:] = row x g
//				U[row][:][input] = line x Gt

// transformedBytes is how much of g is made at once, to stay in L1.
const transformedBytes = 24 << 10

// transformFloats fills the panels of each point, which lie pointBytes apart. The row for term k of the
// sum lies offsets[k] bytes into a panel, and panelAt gives the offset of an output's.
func (w *winograd) transformFloats(dst []float32, op *task.Conv, pointBytes int, panelAt func(output int) int, offsets []int32) {
	width, taps, step := w.NR*w.Lanes, op.Window.Taps(), inputStep(op)
	run := task.RoundUp(task.CeilDiv(transformedBytes, 4*width*step), w.Lanes)
	g, line := raw.Slice[float32](raw.Aligned(4*run*step*width)), make([]float32, op.Window[1].Kernel*w.Lanes)
	inOrder := lists.Of(run*step, func(k int) int32 { return int32(4 * k * width) })
	t := w.newTransposer(w.stage, op)
	for _, outputs := range (span{To: op.Outputs}).Chunks(width) {
		rows := w.rowTransforms(task.CeilDiv(outputs.Len(), w.Lanes), step)
		for _, inputs := range (span{To: op.Inputs}).Chunks(run) {
			t.transpose(g, outputs, inputs.From*step, inOrder[:(inputs.Len()-1)*step+op.Taps()])
			for plane := range op.Planes() {
				for y, row := range rows {
					points := dst[(y*w.across.Points*pointBytes+panelAt(outputs.From))/4:]
					t.run(row, inputs.Len(), pointBytes, start(g[plane*taps*width:]), start(offsets[plane*op.Inputs+inputs.From:]), start(points), start(line))
				}
			}
		}
	}
}

// rowTransforms returns the routine for each row of G, on so many vectors of a panel, with step taps from one input to the next.
func (w *winograd) rowTransforms(vectors, step int) (rows []packingRoutine) {
	const g, offsets, points, line, at asm.Reg = 0, 1, 2, 3, 4
	const sum, term asm.Vec = 0, 1
	axis := func(t transform) int { return t.Slide.Kernel<<16 | t.Slide.Stride<<8 | t.Outputs }
	for y, down := range w.down.filter {
		rows = append(rows, w.packingRoutine(w.stage, "winograd", [8]int{axis(w.down), axis(w.across), y, vectors, w.NR, step}, 4, func(r *routine) {
			// Products are rounded before they are added, so that every instruction set gives the same bytes.
			combine := func(coefficients []float32, operand func(i int) asm.Mem) {
				r.Zero(sum)
				for i, c := range coefficients {
					if c == 0 {
						continue
					}
					r.loadVector(term, operand(i))
					if c != 1 {
						r.Binary(asm.Mul, term, term, r.number(c))
					}
					r.Binary(asm.Add, sum, sum, term)
				}
			}
			columns, rowBytes := w.across.Slide.Kernel, w.NR*r.vectorBytes()
			inLine := func(kx int) asm.Mem { return asm.Mem{Base: line, Disp: kx * r.vectorBytes()} }
			r.LoopBy(packingCounter, packingTrips, func() {
				for v := range vectors {
					for kx := range columns {
						combine(down, func(ky int) asm.Mem { return asm.Mem{Base: g, Disp: (ky*columns+kx)*rowBytes + v*r.vectorBytes()} })
						r.Store(inLine(kx), sum, r.vectorBytes())
					}
					r.Indirect(at, points, asm.Mem{Base: offsets})
					for _, across := range w.across.filter {
						combine(across, inLine)
						r.Store(asm.Mem{Base: at, Disp: v * r.vectorBytes()}, sum, r.vectorBytes())
						r.stride(at)
					}
				}
				r.advance(g, step*rowBytes)
				r.advance(offsets, 4)
			})
		}))
	}
	return rows
}
