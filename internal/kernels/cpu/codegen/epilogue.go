package codegen

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// epilogue takes results from registers, through the post-ops, to the output.
type epilogue struct {
	// recipes are spelled only if the routine is generated.
	recipes []recipe.Recipe
	stage   *stage
	out     *cursor
	// operands has an entry for each input of the task, nil for those of its Op.
	operands []*cursor
	raw      bool
}

// result is a vector of channels, from an index of the output on.
type result struct {
	vec asm.Vec
	at  index
}

func (f *frame) epilogue(s *stage, tile *task.Task) *epilogue {
	e := f.memory.epilogues.one()
	e.stage, e.out, e.operands, e.raw = s, f.bind(tile.Out), f.memory.operands.take(len(tile.In)), tile.Raw()
	for i := tile.Sources(); i < len(tile.In); i++ {
		e.operands[i] = f.bind(tile.In[i])
	}
	return e
}

// describe adds the epilogue's pointers to an iteration that starts at an index.
func (e *epilogue) describe(t *iteration, at index) {
	t.follow(e.out, at)
	for _, c := range e.operands {
		if c != nil {
			t.follow(c, at)
		}
	}
}

// describeChannels is describe for an iteration that takes so many channels.
func (e *epilogue) describeChannels(t *iteration, at index, n int) {
	e.describe(t, at)
	t.noteChannels(e.out, at[axisC], n)
	for _, c := range e.operands {
		if c != nil {
			t.noteChannels(c, at[axisC], n)
		}
	}
}

// noteChannels notes how n channels from the first on fall on c's blocks, and on its end.
func (t *iteration) noteChannels(c *cursor, first, n int) {
	left := c.Shape[axisC] - first
	t.note(min(max(left, 0), n+1), min(c.Block-first%c.Block, n))
	if left > 0 && left <= n {
		t.note(first % c.Block)
	}
}

// finish emits all the rest for some results. spare must hold the stage's Temps.
func (e *epilogue) finish(r *routine, results []result, spare []asm.Vec) {
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(e.out.At(a.at), e.out.At(b.at)) })
	temps := 0
	for _, step := range e.stage.Post[len(e.recipes):] {
		e.recipes = append(e.recipes, recipe.Of(step))
	}
	for _, rec := range e.recipes {
		if len(rec.Instructions) > 6 {
			temps = max(temps, rec.Temps)
		}
	}
	// A long recipe wants many instances at once, so the registers of stored results go to the next.
	for spare = slices.Clone(spare); len(results) > 0; {
		n := len(results)
		if temps > 0 {
			n = min(n, max((len(spare)-1)/temps, 1))
		}
		for i := range e.stage.Post {
			if e.stage.fusesShift && i+2 == len(e.stage.Post) {
				e.scaleAndShift(r, e.stage.Post[i:], results[:n], spare)
				break
			}
			e.step(r, i, results[:n], spare)
		}
		e.store(r, results[:n], spare[0])
		spare, results = append(spare, vectorsOf(results[:n])...), results[n:]
	}
}

// prefetchResults asks for the lines that some results will go to, and those of the tensors that
// they will meet, while there is still a long reduction to hide the latency.
func (e *epilogue) prefetchResults(r *routine, results []result) {
	for _, c := range append([]*cursor{e.out}, e.operands...) {
		if c == nil || c.Buffer == constants || c.Buffer == scratch || c.Strides[axisW] == 0 {
			continue
		}
		var lines []int
		for _, res := range results {
			line := (c.At(res.at) - c.At(results[0].at)) / raw.CacheLine
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
				r.Prefetch(r.at(c, res.at))
			}
		}
	}
}

func vectorsOf(results []result) []asm.Vec {
	return lists.Map(results, func(res result) asm.Vec { return res.vec })
}

func (e *epilogue) step(r *routine, i int, results []result, spare []asm.Vec) {
	rec, c := &e.recipes[i], e.operands[e.stage.Post[i].Operand]
	if e.stage.Post[i].Operand == 0 {
		r.applyTo(rec, vectorsOf(results), spare)
		return
	}
	for _, run := range r.groupByOperand(c, results) {
		y := e.fetch(r, spare[1], c, run[0].at, spare[0], len(run) == 1 && takesMemory(rec))
		for _, res := range run {
			r.apply(rec, []binding{{x: res.vec, y: y, temps: spare[2:]}}, spare[0])
		}
	}
}

// scaleAndShift does two steps, whose operands are floats for each channel, as one multiply-add.
func (e *epilogue) scaleAndShift(r *routine, steps []task.PostOp, results []result, spare []asm.Vec) {
	scales, shifts := e.operands[steps[0].Operand], e.operands[steps[1].Operand]
	for _, run := range r.groupByOperand(scales, results) {
		r.load(spare[0], scales, run[0].at, spare[0])
		r.load(spare[1], shifts, run[0].at, spare[1])
		for _, res := range run {
			r.Horner(res.vec, spare[0], spare[1])
		}
	}
}

// groupByOperand groups the results that meet the same elements of an operand, as the pixels of a
// channel meet its slope, so that they can share one load.
func (r *routine) groupByOperand(c *cursor, results []result) (runs [][]result) {
	results = slices.Clone(results)
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(c.At(a.at), c.At(b.at)) })
	key := func(res result) [2]int { return [2]int{c.At(res.at), r.validLanes(c, res.at[axisC])} }
	first := 0
	for i, res := range results {
		if i+1 == len(results) || key(res) != key(results[i+1]) {
			runs, first = append(runs, results[first:i+1]), i+1
		}
	}
	return runs
}

// takesMemory reports whether a recipe's second operand may stay in memory.
func takesMemory(rec *recipe.Recipe) bool {
	return !slices.ContainsFunc(rec.Instructions, func(in recipe.Instruction) bool {
		return in.A.Slot == recipe.Y || in.Kind == recipe.Select && (in.B.Slot == recipe.Y || in.C.Slot == recipe.Y)
	})
}

// fetch returns an operand's numbers at an index.
func (e *epilogue) fetch(r *routine, dst asm.Vec, c *cursor, at index, temp asm.Vec, inMemory bool) asm.Operand {
	present := r.validLanes(c, at[axisC])
	short := present < r.validLanes(e.out, at[axisC])
	switch {
	case present == 0:
		r.Zero(dst)
		return dst
	case inMemory && !short && !c.DType.IsByte() && c.Strides[axisC] != 0:
		return r.operand(dst, c, at)
	}
	r.load(dst, c, at, temp)
	r.decode(dst, c)
	if short {
		r.Blend(dst, dst, r.Const(0), r.lanesFrom(present))
	}
	return dst
}
