package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A Copy's index map is known when the code is written, so a gather reads no table:
//
//	for each run of rows that lie evenly in the inputs   // a call
//		for each row, run of pixels, and run of vectors
//			for each vector
//				v = blend(permute(load(piece)) for each piece that it needs, fill)
//			epilogue(v)

// gather is one routine of a Copy: some rows that lie evenly in every input.
type gather struct {
	*epilogue
	*task.Locations
	// first is the index of the routine's first element in Locations.
	first index
	// inputs has a cursor, whose strides mean nothing, for each input that is read.
	inputs []*cursor
	fill   float64
	// aligned says that lanes run along the inputs' own channels.
	aligned bool
}

func init() { register(newGather, "gather") }

func newGather(b *Builder, s *stage) func(task.Task) {
	return func(tile task.Task) {
		permuted, order := catalog.InnermostAtC(tile)
		if !catalog.GatherVectorizes(&tile, s.Lanes) { // a thin tile can lose the axis that vectors ran along
			_, order = catalog.InnermostAtC(s.Task)
			permuted = tile.Change(tile.Sources(), func(v *task.View) { *v = v.Permuted(order) })
		}
		l, whole := tile.Locate().Permuted(order), task.Whole(permuted.Out.Shape)
		open := b.openGather(s, &permuted, l)
		for n := range permuted.Out.Shape[axisN] {
			for rows := (span{}); rows.To < whole[axisH].To; {
				rows = evenRows(l, rows.To)
				part := permuted.Tile(whole.With(axisN, span{From: n, To: n + 1}).With(axisH, rows))
				g := &gather{Locations: l, first: index{n, 0, rows.From, 0}, fill: tile.Op.(task.Copy).Fill, aligned: order[axisC] == axisC}
				f := b.newFrame()
				if open == nil || !open.bind(g, f, s, &part) {
					f = b.newFrame()
					f.note(tile.Origin[order[axisC]], tile.Origin[order[axisW]])
					g.bind(f, s, &part)
				}
				f.note(order[:]...)
				b.call(s, f, g.generate)
			}
		}
	}
}

// evenRows returns the rows from the first on that come from one input, or none, at even steps.
func evenRows(l *task.Locations, first int) span {
	rows := span{From: first, To: first + 1}
	even := func(offsets [4][]int) bool {
		o := offsets[axisH]
		return (o[first] < 0) == (o[rows.To] < 0) && o[rows.To]-o[rows.To-1] == o[first+1]-o[first]
	}
	for rows.To < len(l.Offsets[0][axisH]) && (l.Joined != axisH || l.Inputs[rows.To] == l.Inputs[first]) &&
		!slices.ContainsFunc(l.Offsets, func(o [4][]int) bool { return !even(o) }) {
		rows.To++
	}
	return rows
}

func (g *gather) bind(f *frame, s *stage, part *task.Task) {
	g.epilogue, g.inputs = f.epilogue(s, part), make([]*cursor, len(g.Offsets))
	for i := range g.Offsets {
		if lead, step, ok := g.rowsOf(part, i); ok {
			v := part.In[i]
			f.note(i, step)
			g.inputs[i] = &cursor{View: v, reg: f.pointer(v.Buffer, v.Offset+lead), lead: -lead}
		}
	}
}

// rowsOf returns the bytes into an input at which the routine's rows start, and the elements between
// two, or false if it reads none of that input.
func (g *gather) rowsOf(part *task.Task, input int) (lead, step int, ok bool) {
	v, image, rows := &part.In[input], g.Offsets[input][axisN][g.first[axisN]], g.Offsets[input][axisH][g.first[axisH]:]
	fixed := g.Joined == axisN || g.Joined == axisH
	if image < 0 || rows[0] < 0 || fixed && g.Inputs[g.first[g.Joined]] != input || v.Shape.Size() == 0 {
		return 0, 0, false
	}
	return (image + rows[0]) * v.DType.Size(), rows[min(1, part.Out.Shape[axisH]-1)] - rows[0], true
}

// locate returns the input of an element of the routine's output, and its position there or -1.
func (g *gather) locate(at index) (input, offset int) {
	at[axisN], at[axisH] = g.first[axisN], g.first[axisH]+at[axisH]
	return g.At(at)
}

// describe follows each input along one axis. Since offsets add up axis by axis, the others do not matter.
func (g *gather) describe(t *iteration, at index, axis, n int) {
	g.describeAlong(t, at, axis, n)
	for input, c := range g.inputs {
		start := -1
		for i := at[axis]; c != nil && i < at[axis]+n; i++ {
			offset := g.Offsets[input][axis][g.first[axis]+i]
			if offset < 0 || axis == g.Joined && g.Inputs[g.first[axis]+i] != input {
				t.note(0)
				continue
			}
			if start < 0 {
				start = offset
				t.point(c.reg, c.lead+(offset+g.across(input, at, axis))*c.DType.Size())
				t.note(offset % min(c.Block, g.stage.Lanes))
			}
			t.note(1, offset-start)
		}
	}
}

// across returns what the axes other than one add to a position in an input.
func (g *gather) across(input int, at index, axis int) (offset int) {
	for other, i := range at {
		if other != axis {
			offset += max(g.Offsets[input][other][g.first[other]+i], 0)
		}
	}
	return offset
}

func (g *gather) generate(r *routine) {
	n := r.tileVectors()
	spare := vecs(n, r.Vecs-n)
	source := &cursor{View: g.stage.In[0]}
	r.newLoopNest(task.Whole(g.out.Shape), g.out, n, g.describe).run(r, func(tile []index) {
		results := make([]result, len(tile))
		for i, at := range tile {
			results[i] = result{asm.Vec(i), at}
			g.vector(r, asm.Vec(i), at, spare)
			if !g.raw {
				r.decode(asm.Vec(i), source)
			}
		}
		g.finish(r, results, spare)
	})
}

// piece is one load, and the lanes of the result that it serves.
type piece struct {
	input, start, length int
	// from holds the loaded lane that each lane of the result takes, or -1.
	from         []int
	reads, fills uint32
}

// pieces covers the lanes of one vector with few loads, and returns the lanes that take the fill.
func (g *gather) pieces(r *routine, at index) (pieces []piece, fill uint32) {
	type lane struct{ number, input, offset int }
	var lanes []lane
	for i := range r.validLanes(g.out, at[axisC]) {
		input, offset := g.locate(index{0, at[axisC] + i, at[axisH], at[axisW]})
		if offset < 0 {
			fill |= 1 << i
		} else {
			lanes = append(lanes, lane{i, input, offset})
		}
	}
	slices.SortStableFunc(lanes, func(a, b lane) int {
		return slices.Compare([]int{a.input, a.offset}, []int{b.input, b.offset})
	})
	for _, l := range lanes {
		last := len(pieces) - 1
		if last < 0 || pieces[last].input != l.input || l.offset >= pieces[last].start+r.Lanes {
			p := piece{input: l.input, start: l.offset, from: slices.Repeat([]int{-1}, r.Lanes)}
			if g.aligned && g.inputs[l.input].Block%r.Lanes == 0 { // a whole vector of the block is there to read
				p.start, p.length = l.offset-l.offset%r.Lanes, r.Lanes
			}
			pieces = append(pieces, p)
		}
		p := &pieces[len(pieces)-1]
		p.from[l.number], p.length = l.offset-p.start, max(p.length, l.offset-p.start+1)
		p.reads, p.fills = p.reads|1<<(l.offset-p.start), p.fills|1<<l.number
	}
	return pieces, fill
}

// vector assembles one vector. Loads that read different lanes are blended, and then permuted as one.
func (g *gather) vector(r *routine, dst asm.Vec, at index, spare []asm.Vec) {
	pieces, fill := g.pieces(r, at)
	load := func(v asm.Vec, p piece) {
		c := g.inputs[p.input]
		r.loadLanes(v, c.DType, r.mem(c.reg, c.lead+p.start*c.DType.Size()), p.length)
	}
	filler := r.stored(g.stage.In[0].DType, g.fill)
	if len(pieces) == 0 {
		r.loadVector(dst, filler)
		return
	}
	for first := true; len(pieces) > 0; first = false {
		merged, n := pieces[0], 1
		for ; n < len(pieces) && merged.reads&pieces[n].reads == 0; n++ {
			merged.reads, merged.fills = merged.reads|pieces[n].reads, merged.fills|pieces[n].fills
			for i, from := range pieces[n].from {
				merged.from[i] = max(merged.from[i], from)
			}
		}
		loaded, placed := spare[0], spare[1]
		if first {
			placed = dst
		}
		if inPlace(merged.from) {
			loaded = placed
		}
		load(loaded, pieces[0])
		for _, p := range pieces[1:n] {
			load(spare[2], p)
			r.Blend(loaded, loaded, spare[2], p.reads)
		}
		if loaded != placed {
			r.Pick(placed, loaded, merged.from)
		}
		if !first {
			r.Blend(dst, dst, placed, merged.fills)
		}
		pieces = pieces[n:]
	}
	if fill != 0 {
		r.Blend(dst, dst, filler, fill)
	}
}

func inPlace(from []int) bool {
	for i, lane := range from {
		if lane >= 0 && lane != i {
			return false
		}
	}
	return true
}
