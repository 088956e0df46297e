// Package scanline generates the kernels of package pixels for this processor.
//
// Regions differ in size from call to call, so no width is built into a routine. Each does a fixed
// number of vectors, and a row is covered by long calls and then short ones. Routines are generated
// on first use and kept: there are a few hundred kinds at most, and a program meets a dozen.
package scanline

import (
	"errors"
	"image"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/vision/internal/pixels"
)

// Best returns the kernels of the best instruction set that gives known answers here.
var Best = sync.OnceValue(func() pixels.Kernels {
	for _, isa := range jit.Host() {
		k := New(isa)
		if isa != asm.Go && k.check() == nil {
			return k
		}
	}
	return pixels.Portable{}
})

// trips holds how many groups of pixels.Group each of a routine's entries does.
var trips = [...]int{32, 4, 1}

type routine [len(trips)]jit.Entry

// Kernels implements pixels.Kernels. Where a routine cannot be loaded, the portable kernel runs.
type Kernels struct {
	isa asm.ISA
	// lanes is at most pixels.Group: wider vectors would only add shuffles to Convolve.
	lanes int

	accumulate [pixels.Encodings][pixels.Matrices][pixels.MaxRows + 1][3]atomic.Pointer[routine]
	blend      [pixels.Encodings][pixels.Matrices]atomic.Pointer[routine]
	convolve   [40]atomic.Pointer[routine]
	generating sync.Mutex
	failure    error
}

// New returns the kernels of an instruction set that the processor has.
func New(isa asm.ISA) *Kernels {
	isa = isa.Base()
	if isa == asm.AVX512 {
		isa = asm.AVX2
	}
	return &Kernels{isa: isa, lanes: isa.Traits().Lanes}
}

// load generates the routine of a slot, or returns nil if there can be none.
func (k *Kernels) load(slot *atomic.Pointer[routine], lanes int, emit func(a asm.Assembler, vectors int)) *routine {
	k.generating.Lock()
	defer k.generating.Unlock()
	if slot.Load() != nil || k.failure != nil {
		return slot.Load()
	}
	code := make([][]byte, len(trips))
	for i, groups := range trips {
		a := jit.NewAssembler(k.isa, lanes)
		emit(a, groups*pixels.Group/lanes)
		code[i], k.failure = a.Finish()
		if k.failure != nil {
			return nil
		}
	}
	var pages *jit.Pages
	pages, k.failure = jit.Load(code)
	if k.failure != nil {
		return nil
	}
	r := new(routine)
	for i := range r {
		r[i] = pages.Entry(i)
	}
	slot.Store(r)
	return r
}

// cover calls r over so many groups. After a call, argument i moves on by steps[i] bytes for each group done.
func (r *routine) cover(groups int, args *asm.Args, steps *[len(asm.Args{})]int) {
	for i, n := range trips {
		for groups >= n {
			jit.Call(r[i], args)
			groups -= n
			if groups == 0 {
				return // the arguments must not point past their buffers
			}
			for j, step := range steps {
				args[j] = unsafe.Add(args[j], n*step)
			}
		}
	}
}

const groupBytes = 4 * pixels.Group

// within returns the address of the first of n elements, and panics unless s has them.
func within[T byte | int32 | float32](s []T, n int) unsafe.Pointer {
	return unsafe.Pointer(&s[:n:len(s)][0])
}

// Accumulate implements pixels.Kernels.
func (k *Kernels) Accumulate(b *pixels.Band, width int) {
	e, slot := b.Encoding, &k.accumulate[b.Encoding][b.Matrix][b.Rows][b.Results]
	r := slot.Load()
	if r == nil {
		r = k.load(slot, k.lanes, func(a asm.Assembler, vectors int) { accumulate(a, vectors, e, b.Matrix, b.Rows, b.Results) })
	}
	// The routine starts at a pixel that is the first to use its chroma.
	shift, step := e.ChromaShift(), e.ChromaStep()
	head := min(-b.Phase&(1<<shift-1), width)
	groups := (width - head) / pixels.Group
	if r == nil || groups == 0 {
		pixels.AccumulateSpan(b, 0, width)
		return
	}
	var args asm.Args
	var steps [len(args)]int
	n := groups * pixels.Group
	args[bandArg] = unsafe.Pointer(b)
	args[planesArg], steps[planesArg] = within(b.Planes[0][head*e.Bytes():], int(b.Offsets[0][b.Rows-1])+n*e.Bytes()), pixels.Group*e.Bytes()
	for i := 1; i < 3 && e.Planar(); i++ {
		args[planesArg+i], steps[planesArg+i] = within(b.Planes[i][(head+b.Phase)>>shift*step:], int(b.Offsets[1][b.Rows-1])+(n>>shift-1)*step+1), pixels.Group>>shift*step
	}
	for i := range b.Results {
		for c := range e.Channels() {
			args[sumsArg+3*i+c], steps[sumsArg+3*i+c] = within(b.Sums[i][c][head:], n), groupBytes
		}
	}
	r.cover(groups, &args, &steps)
	if n < width {
		pixels.AccumulateSpan(b, 0, head)
		pixels.AccumulateSpan(b, head+n, width)
	}
}

// Convolve implements pixels.Kernels.
func (k *Kernels) Convolve(dst, src []float32, f *pixels.Filters) {
	kind := f.Taps / 8
	if f.Taps > 32 {
		kind = bits.Len(uint(f.Taps))
	}
	r := k.convolve[kind].Load()
	if r == nil {
		r = k.load(&k.convolve[kind], min(k.lanes, f.Taps), func(a asm.Assembler, vectors int) { convolve(a, vectors, f.Taps) })
	}
	if r == nil {
		pixels.Portable{}.Convolve(dst, src, f)
		return
	}
	n := len(dst)
	args := asm.Args{within(dst, n), within(src, f.Taps), within(f.Starts, n), within(f.Weights, n*f.Taps), unsafe.Pointer(f)}
	r.cover(n/pixels.Group, &args, &[len(args)]int{groupBytes, 0, groupBytes, groupBytes * f.Taps})
}

// Blend implements pixels.Kernels.
func (k *Kernels) Blend(sums *[3][]float32, e pixels.Encoding, m pixels.Matrix, words []byte, weights []float32) {
	r := k.blend[e][m].Load()
	if r == nil {
		r = k.load(&k.blend[e][m], k.lanes, func(a asm.Assembler, vectors int) { blend(a, vectors, e, m) })
	}
	if r == nil {
		pixels.Portable{}.Blend(sums, e, m, words, weights)
		return
	}
	n := len(weights)
	args := asm.Args{within(sums[0], n), within(sums[1], n), within(sums[2], n), within(words, 4*n), within(weights, n)}
	r.cover(n/pixels.Group, &args, &[len(args)]int{groupBytes, groupBytes, groupBytes, groupBytes, groupBytes})
}

// check shrinks a small frame, and compares with the portable kernels.
func (k *Kernels) check() error {
	frame := image.NewYCbCr(image.Rect(0, 0, 24, 4), image.YCbCrSubsampleRatio420)
	for p, plane := range [][]byte{frame.Y, frame.Cb, frame.Cr} {
		for i := range plane {
			plane[i] = byte(i * (37 + 22*p))
		}
	}
	shrunk := func(with pixels.Kernels) []float32 {
		t, _ := pixels.Stretch(with, graph.Float32(3, 1, 7), pixels.Levels{}, pixels.Picture{Image: frame})
		return graph.Elements[float32](t)
	}
	same := slices.EqualFunc(shrunk(k), shrunk(pixels.Portable{}), func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 })
	if k.failure == nil && !same {
		return errors.New("it gave a wrong answer")
	}
	return k.failure
}
