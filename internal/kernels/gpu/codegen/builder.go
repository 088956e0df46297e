package codegen

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A builder collects the declarations that specialize one kernel.
type builder struct {
	Launch
	parameters, declarations, undefinitions strings.Builder
	// awaitsLate says that the text has its own AWAIT_LAST_LAUNCH.
	awaitsLate bool
}

func (b *builder) constant(name string, value int) {
	fmt.Fprintf(&b.declarations, "enum { %s = %d };\n", name, value)
}

func (b *builder) flag(name string, set bool) {
	if set {
		b.constant(name, 1)
	} else {
		b.constant(name, 0)
	}
}

// macro defines a name, which may have parameters, for this kernel alone.
func (b *builder) macro(signature, body string) {
	name, _, _ := strings.Cut(signature, "(")
	fmt.Fprintf(&b.declarations, "#define %s %s\n", signature, body)
	fmt.Fprintf(&b.undefinitions, "#undef %s\n", name)
}

// loop defines what goes ahead of a loop to unroll it or to keep it.
func (b *builder) loop(name string, unrolled bool) {
	if unrolled {
		b.macro(name, `_Pragma("unroll")`)
	} else {
		b.macro(name, `_Pragma("unroll 1")`)
	}
}

func (b *builder) index(name string, i task.Index) {
	fmt.Fprintf(&b.declarations, "const Index %s = %s;\n", name, braced(i))
}

// window declares the slides down and across, for tiles of so many rows and columns.
func (b *builder) window(w task.Window, rows, columns int) {
	for i, name := range []string{"down", "across"} {
		s, f := w[i], catalog.FootprintOf(w[i], [2]int{rows, columns}[i])
		fmt.Fprintf(&b.declarations, "const Slide %s = {%d, %d, %d, %d, %t, %d, %d, %d};\n",
			name, s.Kernel, s.Stride, s.Dilation, s.Pad, s.Transposed, f.First, f.Count, f.Step)
	}
}

// grid sizes the launch so that each tile of a map has so many threads.
func (b *builder) grid(w threadMap, threads int) {
	b.macro("TILE_OF(i)", w.String())
	b.constant("COUNT", w.count())
	b.Groups = task.CeilDiv(w.count(), catalog.Threads/threads)
}

// gridOverOutput gives each thread a tile of the output, and declares the epilogue.
// It returns the indices that the threads reach.
func (b *builder) gridOverOutput(t *task.Task, tile task.Index, axis int) task.Box {
	w := mapThreads(&t.Out, stored(&t.Out), tile)
	b.grid(w, 1)
	b.epilogue(t, access{axis, tile[axis], w.reach})
	return w.reach
}

// epilogue declares the output y, the post-ops and their operands.
func (b *builder) epilogue(t *task.Task, a access) {
	b.output("y", t.Out, a)
	b.postOps(t, a)
}

func (b *builder) postOps(t *task.Task, a access) {
	b.constant("LANES", a.lanes)
	for i := t.Sources(); i < len(t.In); i++ {
		b.input(fmt.Sprint("operand", i), t.In[i], a)
	}
	var post strings.Builder
	for _, s := range saturated(t) {
		call, second := "POST_OP", literal(s.Alpha)
		if s.Reverse {
			call = "REVERSED_POST_OP"
		}
		if s.Operand != 0 {
			second = "OPERAND"
		}
		call = fmt.Sprintf("%s(op_%s, values, %s, %s)", call, s.Func, second, literal(s.Beta))
		if s.Operand != 0 {
			call = fmt.Sprintf("WITH(operand%d, at, %s)", s.Operand, call)
		}
		post.WriteString(" \\\n\t" + call)
	}
	b.macro("POST(values, at)", post.String())
}

const saturate = "saturate"

// saturated returns a task's post-ops, ending in one that brings a value within the range of its bytes.
func saturated(t *task.Task) []task.PostOp {
	if !t.Out.DType.IsByte() {
		return t.Post
	}
	least, greatest := t.Out.DType.Range()
	low, high := float32(least)-float32(t.Out.Zero), float32(greatest)-float32(t.Out.Zero)
	post := t.Post
	last := len(post) - 1
	if last >= 0 && post[last].Func == saturate {
		low, high = min(max(post[last].Alpha, low), high), min(max(post[last].Beta, low), high)
		post = post[:last]
	}
	return append(slices.Clip(post), task.PostOp{Func: saturate, Alpha: low, Beta: high})
}

// closure declares a CUDA lambda whose body is the file of that name. It must come first: what declare
// adds then holds within it alone.
func (b *builder) closure(name, parameters string, declare func()) {
	fmt.Fprintf(&b.declarations, "const auto %s = [&](%s) __attribute__((always_inline)) {\n", name, parameters)
	declare()
	fmt.Fprintf(&b.declarations, "%s};\n%s", text("kernels/"+name), &b.undefinitions)
	b.undefinitions.Reset()
}

// finish puts the declarations ahead of a file of text/kernels.
func (b *builder) finish(file string) Launch {
	image := ""
	if b.Image != nil {
		image = ", __read_only image2d_t texels"
	}
	prologue := "RELEASE_NEXT_LAUNCH;\n"
	if !b.awaitsLate {
		prologue += "AWAIT_LAST_LAUNCH;\n"
	}
	b.Threads = cmp.Or(b.Threads, catalog.Threads)
	b.Text = fmt.Sprintf("(GLOBAL u8 *RESTRICT written, GLOBAL const u8 *READ_ONLY arena%s%s) {\n%s%s\n%s}\n%s",
		image, &b.parameters, &b.declarations, prologue, text("kernels/"+file), &b.undefinitions)
	return b.Launch
}

// literal spells a float by its bits, which suits infinities too.
func literal(f float32) string { return fmt.Sprintf("as_float(%#xu)", math.Float32bits(f)) }

func braced(i task.Index) string { return fmt.Sprintf("{%d, %d, %d, %d}", i[0], i[1], i[2], i[3]) }
