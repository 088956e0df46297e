package codegen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"runtime"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Options describes the machine that a program is built for.
type Options struct {
	Threads int
	Caches  catalog.Caches
	// LongestCall is how many cycles the collector may be kept waiting. The default is about half a millisecond.
	LongestCall float64
	// MaxBytes, if not 0, stops the building once Bytes is over it. The caller must then give up.
	MaxBytes int64
	// Emulate, if not nil, returns what runs a routine in place of the processor.
	Emulate func(code []byte) (func(asm.Args) error, error)
	// Store, if not nil, holds packed filters and routines for other programs too.
	Store *Store
	// Open makes routines that serve other shapes too, which is of use only with a Store.
	Open bool
	// PackLater leaves the constants to Program.Pack.
	PackLater bool
}

// Builder collects the steps of a program.
type Builder struct {
	Options
	ctx     context.Context
	program Program
	seed    maphash.Seed
	*workspace
	tensors  []constantTensor // by rising offset
	packers  []pendingConstant
	reserved int
	heap     int // bytes of calls, tables and code

	stageCount    int     // seen so far, which numbers them
	scratchTop    int     // where the line buffers of that part end
	stepCycles    float64 // of the steps so far
	lastSplitAxis int     // along which the last step was shared between threads
}

// NewBuilder starts a program. Once ctx is done the building stops, and the caller must give up.
func NewBuilder(ctx context.Context, o Options) *Builder {
	o.LongestCall = cmp.Or(o.LongestCall, 1.5e6)
	return &Builder{Options: o, ctx: ctx, seed: maphash.MakeSeed(), workspace: workspaces.Get().(*workspace), lastSplitAxis: task.H}
}

type pendingRoutine struct {
	key   uint64
	stage *stage
	frame *frame
	write func(r *routine)
	// formulas gives its numbers, once it has been generated or found.
	formulas []formula
}

func (p *pendingRoutine) generate() ([]byte, error) {
	r := newRoutine(p.stage, p.frame)
	p.write(r)
	p.formulas = r.formulas
	return r.Finish()
}

// Work is independent pipelines whose constants have their places.
type Work []pipeline

// Prepare places the constants of some pipelines. Their stages are numbered in order from 0.
func (b *Builder) Prepare(pipelines ...catalog.Pipeline) (w Work) {
	number := 0
	for _, p := range pipelines {
		c := make(pipeline, len(p.Stages))
		for i := range p.Stages {
			c[i] = b.newStage(&p.Stages[i])
			c[i].number, number = number, number+1
		}
		w = append(w, c)
	}
	return w
}

// AllImages is every image of any batch.
var AllImages = task.Span{To: math.MaxInt}

// Add appends a step that does the work for some images, and returns its number.
func (b *Builder) Add(w Work, images task.Span) int {
	parts := b.parts.take(1)[:0]
	for _, c := range w {
		shape := c.last().Out.Shape
		boxes := []task.Box{task.Whole(shape).With(axisN, images.Within(shape[axisN]))}
		pieces := b.partition(c, boxes[0])
		if pieces != nil {
			boxes = pieces
		}
		for i, box := range boxes {
			if i == len(parts) {
				parts = append(parts, b.spans.take(1)[:0])
			}
			first := len(b.calls)
			b.emitPipeline(c, box)
			parts[i] = append(parts[i], span{From: first, To: len(b.calls)})
		}
	}
	b.steps = append(b.steps, parts)
	return len(b.steps) - 1
}

// Constant returns where a copy of data will lie.
func (b *Builder) Constant(data []byte) (task.Buffer, int) {
	offset := b.reserveFrom(data, len(data), func(dst []byte) { copy(dst, data) })
	b.tensors = append(b.tensors, constantTensor{offset, data})
	return constants, offset
}

type constantTensor struct {
	offset int
	data   []byte
}

// withData returns a view of a Constant with its elements at hand, or false for any other view.
func (b *Builder) withData(v task.View) (task.View, bool) {
	i := sort.Search(len(b.tensors), func(i int) bool { return b.tensors[i].offset+len(b.tensors[i].data) > v.Offset })
	if v.Buffer != constants || i == len(b.tensors) || b.tensors[i].offset > v.Offset {
		return v, false
	}
	v.Data, v.Offset = b.tensors[i].data, v.Offset-b.tensors[i].offset
	return v, true
}

// reserve returns the offset of so many constant bytes, which start as zeros and are left to pack.
func (b *Builder) reserve(bytes int, pack func(dst []byte)) int {
	return b.reserveFrom(nil, bytes, pack)
}

// reserveFrom is reserve for what is packed from source.
func (b *Builder) reserveFrom(source []byte, bytes int, pack func(dst []byte)) int {
	offset := b.reserved
	b.reserved += task.RoundUp(bytes, raw.CacheLine)
	b.packers = append(b.packers, pendingConstant{len(source), func(all []byte) { pack(all[offset:][:bytes]) }})
	return offset
}

// A packing is some elements, by their address, and the digest of how they are laid out.
type packing struct {
	source *byte
	layout uint64
}

// reserveOnce is reserveFrom for a source that many nodes may read.
func (b *Builder) reserveOnce(source []byte, layout uint64, bytes int, pack func(dst []byte)) int {
	key := packing{unsafe.SliceData(source), layout}
	if _, ok := b.packed[key]; !ok {
		b.packed[key] = b.reserveFrom(source, bytes, pack)
	}
	return b.packed[key]
}

// allocScratch returns the offset of so much scratch, which lasts until the stage's next tile.
func (b *Builder) allocScratch(bytes int) int {
	b.program.scratch = max(b.program.scratch, b.scratchTop+bytes)
	return b.scratchTop
}

// call appends a call with f's arguments. generate writes the routine, unless an alike frame
// of an alike stage already has one.
func (b *Builder) call(s *stage, f *frame, generate func(r *routine)) {
	key := b.routineKey(s, f)
	b.key, f.key = f.key[:0], nil
	index, ok := b.known[key]
	if !ok {
		index, b.heap = len(b.routines), b.heap+routineBytes
		b.known[key] = index
		b.routines = append(b.routines, pendingRoutine{key: key, stage: s, frame: f, write: generate})
	}
	b.calls, b.heap = append(b.calls, call{routine: index, args: f.args, open: f.open}), b.heap+callBytes
}

func (b *Builder) callGo(code portable.Call, scratchOffset int) {
	b.calls, b.heap = append(b.calls, call{inGo: &goCall{code: code, scratch: scratchOffset}}), b.heap+goCallBytes
}

// Finish packs the constants and loads the code.
func (b *Builder) Finish() (*Program, error) {
	p := &b.program
	var err error
	// The slack lets a whole vector be read at the last constant.
	if p.constants, err = pages.Alloc(b.reserved + raw.CacheLine); err != nil {
		return nil, fmt.Errorf("allocating %d bytes of weights: %w", b.reserved, err)
	}
	p.entries = make([]jit.Entry, len(b.routines))
	missing, err := b.borrow()
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	code, errs := make([][]byte, len(missing)), make([]error, len(missing))
	packers := b.packers
	if b.PackLater {
		p.unpacked, packers = packers, nil
	}
	err = tryInParallel(len(code)+len(packers), func(i int) {
		switch {
		case b.ctx.Err() != nil:
		case i < len(code):
			code[i], errs[i] = b.routines[missing[i]].generate()
		default:
			packers[i-len(code)].pack(p.constants)
		}
	})
	err = cmp.Or(b.ctx.Err(), err, cmp.Or(errs...))
	if err == nil {
		err = b.load(code, missing)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	b.publish(missing)
	p.calls = b.layOut()
	finished := new(*p)
	if !b.PackLater { // whose packers have yet to read their stages
		b.recycle()
	}
	*b = Builder{Options: b.Options} // which packers point to, and which would keep all the weights alive
	return finished, nil
}

type pendingConstant struct {
	sourceBytes int
	pack        func(constants []byte)
}

// Pack packs the constants that PackLater has left, in a few rounds. After each it has the weights that nothing
// else holds reclaimed, so that few are ever held beside their packed form.
func (p *Program) Pack() {
	const rounds, leastRound = 6, 6 << 20
	left := 0
	for _, c := range p.unpacked {
		left += c.sourceBytes
	}
	round := max(left/rounds, leastRound)
	if left >= round { // for what planning has left
		pages.Reclaim(round)
	}
	for len(p.unpacked) > 0 {
		n, bytes := 0, 0
		for ; n < len(p.unpacked) && (bytes < round || left-bytes < round/2); n++ {
			bytes += p.unpacked[n].sourceBytes
		}
		inParallel(n, func(i int) { p.unpacked[i].pack(p.constants) })
		clear(p.unpacked[:n])
		p.unpacked, left = p.unpacked[n:], left-bytes
		if bytes >= leastRound/2 {
			pages.Reclaim(bytes)
		}
	}
	p.unpacked = nil
}

// load makes code the routines of those indices.
func (b *Builder) load(code [][]byte, indices []int) (err error) {
	p := &b.program
	if b.Emulate != nil {
		p.emulated = make([]func(asm.Args) error, len(code))
		for i := 0; i < len(code) && err == nil; i++ {
			p.emulated[i], err = b.Emulate(code[i])
		}
		return err
	}
	if len(code) == 0 {
		return nil
	}
	if p.pages, err = jit.Load(code); err != nil {
		return err
	}
	for i, index := range indices {
		p.entries[index] = p.pages.Entry(i)
	}
	return nil
}

// inParallel throws the first fault of f on the caller's goroutine.
func inParallel(n int, f func(i int)) {
	if err := tryInParallel(n, f); err != nil {
		panics.Throw(err)
	}
}

func tryInParallel(n int, f func(i int)) error {
	var next atomic.Int64
	errs := make([]error, max(min(runtime.GOMAXPROCS(0), n/4), 1))
	work := func(err *error) {
		defer panics.Catch(err)
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			f(i)
		}
	}
	var wg sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		wg.Go(func() { work(&errs[i]) })
	}
	work(&errs[0])
	wg.Wait()
	return cmp.Or(errs...)
}
