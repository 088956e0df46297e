package jit_test

import (
	"errors"
	"io"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
)

func TestHost(t *testing.T) {
	host := jit.Host()
	t.Log(host)
	byRank := func(x, y asm.ISA) int { return slices.Index(asm.ISAs, x) - slices.Index(asm.ISAs, y) }
	if !slices.IsSortedFunc(host, byRank) || host[len(host)-1] != asm.Go {
		t.Errorf("got %v, want the best first and go last", host)
	}
}

// loadCounters loads routines that each add a number to the int32 at their first argument, one
// at a time. They overwrite every register that a generator may.
func loadCounters(t testing.TB, numbers ...int) *jit.Pages {
	t.Helper()
	isa := jit.Host()[0]
	if isa == asm.Go {
		t.Skip("no generated code on this host")
	}
	var routines [][]byte
	for _, n := range numbers {
		a := jit.NewAssembler(isa, isa.Traits().Lanes)
		for v := range a.Traits().Vecs {
			a.Broadcast(asm.Vec(v), a.Const(1))
		}
		for r := range asm.Regs {
			a.Arg(asm.Reg(r), 0)
		}
		a.Load(0, asm.Mem{}, 4)
		a.Loop(1, n, func() { a.Binary(asm.AddInt, 0, 0, asm.Vec(1)) })
		a.Store(asm.Mem{}, 0, 4)
		routines = append(routines, finish(t, a))
	}
	return load(t, routines...)
}

func finish(t testing.TB, a asm.Assembler) []byte {
	t.Helper()
	code, err := a.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func load(t testing.TB, routines ...[]byte) *jit.Pages {
	t.Helper()
	pages, err := jit.Load(routines)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pages.Close(); err != nil {
			t.Error(err)
		}
	})
	return pages
}

func count(e jit.Entry) (n int32) {
	jit.Call(e, &asm.Args{unsafe.Pointer(&n)})
	return n
}

func TestEntries(t *testing.T) {
	numbers := []int{1, 20, 300}
	pages := loadCounters(t, numbers...)
	for i, want := range numbers {
		if got := count(pages.Entry(i)); int(got) != want {
			t.Errorf("routine %d counted to %d, want %d", i, got, want)
		}
	}
	if allocations := testing.AllocsPerRun(10, func() { count(pages.Entry(0)) }); allocations != 0 {
		t.Errorf("a call allocates %v times", allocations)
	}
	if err := errors.Join(pages.Close(), pages.Close()); err != nil {
		t.Errorf("closing twice: %v", err)
	}
}

func TestLoadRejectsEmptyRoutine(t *testing.T) {
	if _, err := jit.Load([][]byte{{}}); err == nil {
		t.Error("no error")
	}
}

// countAtEachDepth makes the stack grow, and so move, with arguments on it.
func countAtEachDepth(e jit.Entry, depth int) int32 {
	if depth == 0 {
		return 0
	}
	return count(e) + countAtEachDepth(e, depth-1)
}

func TestCallUnderCollectionAndProfiling(t *testing.T) {
	const number, depth = 5000, 200
	e := loadCounters(t, number).Entry(0)
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				if got := countAtEachDepth(e, depth); got != number*depth {
					t.Errorf("counted to %d, want %d", got, number*depth)
				}
			})
		}
		runtime.GC()
		callers.Wait()
	}
}

// emitTiles emits 20 instructions for each step of a pointwise convolution.
func emitTiles(a asm.Assembler, steps int) {
	bytes := 4 * a.Traits().Lanes
	for k := range steps {
		a.Load(12, asm.Mem{Base: 1, Disp: 2 * k * bytes}, bytes)
		a.Load(13, asm.Mem{Base: 1, Disp: (2*k + 1) * bytes}, bytes)
		for pixel := range 6 {
			a.Broadcast(14, asm.Mem{Disp: 4 * (pixel*steps + k)})
			a.MulAdd(asm.Vec(2*pixel), 12, asm.Vec(14))
			a.MulAdd(asm.Vec(2*pixel+1), 13, asm.Vec(14))
		}
	}
}

var baseISAs = []asm.ISA{asm.SSE4, asm.AVX2, asm.AVX512, asm.NEON}

func TestInstructionsDoNotAllocate(t *testing.T) {
	for _, isa := range baseISAs {
		allocations := testing.AllocsPerRun(1, func() { emitTiles(jit.NewAssembler(isa, isa.Traits().Lanes), 1000) })
		if allocations > 100 {
			t.Errorf("%s: %v allocations for 20,000 instructions", isa, allocations)
		}
	}
}

// BenchmarkAssemble times a routine of 100,000 calls.
func BenchmarkAssemble(b *testing.B) {
	for _, isa := range baseISAs {
		b.Run(string(isa), func(b *testing.B) {
			for b.Loop() {
				a := jit.NewAssembler(isa, isa.Traits().Lanes)
				emitTiles(a, 5000)
				finish(b, a)
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	isa := jit.Host()[0]
	if isa == asm.Go {
		b.Skip("no generated code on this host")
	}
	e := load(b, finish(b, jit.NewAssembler(isa, 4))).Entry(0)
	var args asm.Args
	for b.Loop() {
		jit.Call(e, &args)
	}
}

func BenchmarkPause(b *testing.B) {
	for b.Loop() {
		jit.Pause()
	}
}
