package layoutopt_test

import (
	"flag"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

var benchShapes = flag.String("shapes", "1:8:1x3x224x224", "the `shapes` of BenchmarkSession: one extent is FIRST:LAST:STEP")

func shapesToBench(b *testing.B) (shapes []formats.Shape) {
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		check(b, err)
		return n
	}
	extents := strings.Split(*benchShapes, "x")
	axis := slices.IndexFunc(extents, func(extent string) bool { return strings.Count(extent, ":") == 2 })
	if axis < 0 {
		b.Fatal("no extent is FIRST:LAST:STEP")
	}
	varying := strings.Split(extents[axis], ":")
	for n := number(varying[0]); n <= number(varying[1]); n += max(number(varying[2]), 1) {
		extents[axis] = strconv.Itoa(n)
		shape := make(formats.Shape, len(extents))
		for i, extent := range extents {
			shape[i] = number(extent)
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

// residentMiB returns the process's memory, after a collection.
func residentMiB(b *testing.B) float64 {
	debug.FreeOSMemory()
	debug.FreeOSMemory() // the first moves what pools hold to their victim caches
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		b.Skip(err)
	}
	pages, err := strconv.Atoi(strings.Fields(string(text))[1])
	check(b, err)
	return float64(pages*os.Getpagesize()) / (1 << 20)
}

// BenchmarkSession takes a model through some shapes on one thread.
func BenchmarkSession(b *testing.B) {
	shapes, ctx, alone := shapesToBench(b), b.Context(), layoutopt.WithThreads(1)
	inputAt := func(m *layoutopt.Model, shape formats.Shape) *layoutopt.Tensor {
		return graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: m.Inputs()[0].DType}, Shape: shape})
	}
	compileAt := func(m *layoutopt.Model, shape formats.Shape) *layoutopt.Program {
		p, err := layoutopt.Compile(ctx, m, alone, layoutopt.WithShape(m.Inputs()[0].Name, shape...))
		check(b, err)
		return p
	}

	// Each shape after the first is compiled by the session and afresh, in turns.
	b.Run("NewShape", func(b *testing.B) {
		m, shared, fresh := load(b, *benchModel), []float64(nil), []float64(nil)
		for b.Loop() {
			s, err := layoutopt.NewSession(ctx, m, alone)
			check(b, err)
			for i, shape := range shapes {
				var p *layoutopt.Program
				inSession, afresh := timed(func() { _, _, err = s.Prepare(ctx, shape) }), timed(func() { p = compileAt(m, shape) })
				check(b, err)
				check(b, p.Close())
				if i > 0 {
					shared, fresh = append(shared, inSession), append(fresh, afresh)
				}
			}
			check(b, s.Close())
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(median(shared), "new-shape-ms")
		b.ReportMetric(median(fresh), "compile-ms")
		b.ReportMetric(median(shared)/median(fresh), "new-shape/compile")
	})

	// Both sides count what the process gains by loading the model, compiling it and running it.
	b.Run("Memory", func(b *testing.B) {
		growth := func(use func(m *layoutopt.Model) (closer func() error)) float64 {
			before, m := residentMiB(b), load(b, *benchModel)
			closer := use(m)
			after := residentMiB(b)
			check(b, closer())
			m.Inputs() // keeps it alive until now
			return after - before
		}
		var one, all float64
		for b.Loop() {
			one = growth(func(m *layoutopt.Model) func() error {
				p := compileAt(m, shapes[len(shapes)-1])
				_, err := p.Run(ctx, inputAt(m, shapes[len(shapes)-1]))
				check(b, err)
				return p.Close
			})
			all = growth(func(m *layoutopt.Model) func() error {
				s, err := layoutopt.NewSession(ctx, m, alone, layoutopt.WithMaxPrograms(len(shapes)))
				for i := 0; err == nil && i < len(shapes); i++ {
					_, err = s.Run(ctx, inputAt(m, shapes[i]))
				}
				check(b, err)
				return s.Close
			})
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(one, "program-MiB")
		b.ReportMetric(all, "session-MiB")
		b.ReportMetric(all/one, "session/program")
	})
}
