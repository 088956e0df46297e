package cpu

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/raw"
)

// chain is the stages of one pipeline.
type chain []*stage

func (c chain) last() *stage { return c[len(c)-1] }

// needs returns the box that each stage must have computed for the last to compute this one.
func (c chain) needs(last kernels.Box) []kernels.Box {
	boxes := make([]kernels.Box, len(c))
	boxes[len(c)-1] = last
	for i, s := range slices.Backward(c) {
		for input, v := range s.In {
			if v.Strip != 0 && boxes[i].Shape().Size() > 0 {
				boxes[slices.IndexFunc(c, func(p *stage) bool { return p.Out.Strip == v.Strip })] = s.Needs(input, boxes[i])
			}
		}
	}
	return boxes
}

// window is the scratch that holds some rows of one image of a strip.
type window struct {
	// layout has the strides and the offset of the window, and as many rows as it has room for.
	layout kernels.View
	held   span
}

// emitChain appends the calls for one box of the last stage. Stages take turns over a few rows,
// so that what passes between them stays in the cache.
func (b *Builder) emitChain(c chain, box kernels.Box) {
	if b.scratchTop = 0; len(c) == 1 {
		b.emitStage(c[0], c[0].Task, box)
		return
	}
	strips := c.strips(box, b.Caches.L2*2/5)
	windows := b.openWindows(c, box, strips)
	for _, image := range box[axisN].Chunks(1) {
		for _, w := range windows {
			w.held = span{}
		}
		for _, rows := range strips {
			for i, need := range c.needs(box.With(axisN, image).With(axisH, rows)) {
				if w := windows[c[i].Out.Strip]; w != nil && need.Shape().Size() > 0 {
					need[axisH] = b.slide(w, need[axisH], c[i])
				}
				if need.Shape().Size() > 0 {
					b.emitStage(c[i], inWindows(c[i].Task, windows), need)
				}
			}
		}
	}
}

// strips cuts the box's rows into the tallest pieces whose windows fit in so many bytes.
func (c chain) strips(box kernels.Box, room int) []span {
	grain := 1
	for _, s := range c {
		grain = max(grain, s.grain[axisH])
	}
	if !c.last().Divisible(axisH) {
		return []span{box[axisH]}
	}
	fits := func(n int) bool {
		pieces := box[axisH].Split(n, grain)
		bytes := 0
		for i, need := range c.needs(box.With(axisH, pieces[len(pieces)/2]))[:len(c)-1] {
			out := &c[i].Out
			bytes += need[axisH].Len() * out.Shape[axisW] * out.Padded() * out.DType.Size()
		}
		return bytes <= room
	}
	n := 1
	for n*grain < box[axisH].Len() && !fits(n) {
		n += 1 + n/8
	}
	return box[axisH].Split(n, grain)
}

func (b *Builder) openWindows(c chain, box kernels.Box, strips []span) map[int]*window {
	rows := make([]int, len(c))
	for _, strip := range strips {
		for i, need := range c.needs(box.With(axisH, strip)) {
			rows[i] = max(rows[i], need[axisH].Len())
		}
	}
	windows := map[int]*window{}
	for i, s := range c[:len(c)-1] {
		v := s.Out
		v.Buffer, v.Offset, v.Shape[axisN], v.Shape[axisH], v.Strides[axisN] = scratch, b.scratchTop, 1, max(rows[i], 1), 0
		if v.Block > 1 || v.Strides[axisC] > v.Strides[axisW] {
			v.Strides[axisC] = kernels.Unaliased(v.Shape[axisH]*v.Strides[axisH], v.DType.Size())
		}
		windows[v.Strip] = &window{layout: v}
		b.borrow(v.Span())
		b.scratchTop += kernels.RoundUp(v.Span(), raw.CacheLine)
	}
	return windows
}

// slide makes w hold a span of rows, moving up those that it has, and returns the rest.
func (b *Builder) slide(w *window, rows span, producer *stage) (missing span) {
	kept := span{From: rows.From, To: min(w.held.To, rows.To)}
	if rows.From < w.held.From || kept.Len() == 0 {
		w.held = rows
		return rows
	}
	if v := w.layout; rows.From > w.held.From {
		size := v.DType.Size()
		planes, plane, row := 1, v.Strides[axisC]*size, v.Strides[axisH]*size
		if v.Block > 1 || v.Strides[axisC] > v.Strides[axisW] {
			planes = v.Padded() / v.Block
		}
		from, bytes := (rows.From-w.held.From)*row, kept.Len()*row
		b.callGo(func(_ [][]byte, memory []byte) error {
			for i := range planes {
				copy(memory[i*plane:], memory[i*plane+from:][:bytes])
			}
			return nil
		}, v.Offset)
		b.calls[len(b.calls)-1].stage = producer.number
	}
	w.held = rows
	return span{From: kept.To, To: rows.To}
}

// inWindows returns t with its strips placed so that the rows now held lie in their windows.
func inWindows(t kernels.Task, windows map[int]*window) kernels.Task {
	return t.Change(0, func(v *kernels.View) {
		if w := windows[v.Strip]; w != nil {
			v.Buffer, v.Strides, v.Offset = scratch, w.layout.Strides, w.layout.Offset
			if w.held.Len() > 0 {
				v.Offset -= v.At(index{axisH: w.held.From})
			}
		}
	})
}

// longestCall is about half a millisecond, in cycles.
const longestCall = 1.5e6

// emitStage appends the calls for a box, which it halves until each is short.
func (b *Builder) emitStage(s *stage, t kernels.Task, box kernels.Box) {
	if !s.paced && s.cycles*float64(box.Shape().Size()) > longestCall*float64(t.Out.Shape.Size()) {
		axes := []int{axisN, axisC, axisH, axisW}
		if t.Out.LanesOrder()[axisC] == axisC && t.Out.Block == 1 {
			axes = []int{axisN, axisH, axisW, axisC}
		}
		for _, axis := range axes {
			if halves := box[axis].Split(2, s.grain[axis]); len(halves) == 2 && t.Divisible(axis) {
				b.emitStage(s, t, box.With(axis, halves[0]))
				b.emitStage(s, t, box.With(axis, halves[1]))
				return
			}
		}
	}
	first := len(b.calls)
	s.emit(t.Cut(box))
	for i := first; i < len(b.calls); i++ {
		b.calls[i].stage = s.number
	}
}
