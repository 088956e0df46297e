package gputest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// gpuFormats lists those of the GPU targets.
var gpuFormats = []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW4, formats.NCHW32, formats.NCHW64, formats.CHWN4}

var dtypes = []formats.DType{formats.Float32, formats.Uint8, formats.Float16, formats.Int8}

// Round is the number of cases in which each kind of operator comes up once.
var Round = len(kinds)

// Conformance returns so many random cases, each with random knobs among those that fit.
// In 6 rounds each kind meets every format, and in 24 every format in every element type.
// GPU_SEED and GPU_ROUNDS ask for other cases, and for more.
func Conformance(t testing.TB, api catalog.API, count int) (cases []Case) {
	t.Helper()
	seed, count := asked(count, Round)
	for i := range count {
		k, round := kinds[i%Round], i/Round
		m := Maker{rand.New(rand.NewPCG(seed, uint64(i))), dtypes[(round+round/12+i%Round)%len(dtypes)]}
		if k.floats && m.DType.IsByte() || k.variant == catalog.Dot && m.DType.IsFloat() {
			m.DType = map[formats.DType]formats.DType{
				formats.Uint8: formats.Float32, formats.Int8: formats.Float16, formats.Float32: formats.Uint8, formats.Float16: formats.Int8,
			}[m.DType]
		}
		if k.variant == catalog.Words && m.DType == formats.Float32 {
			m.DType = formats.Int8
		}
		if k.variant == catalog.Planes && api != catalog.CUDA {
			k.variant = catalog.Plain
		}
		f := formats.Plain(gpuFormats[(round+i%Round)%len(gpuFormats)])
		if k.planar {
			f = formats.Plain(formats.NCHW)
		}
		if k.hybrid && (k.family == catalog.Relayout || k.family == catalog.Copy || m.IntN(3) == 0) {
			f.In = pick(m, gpuFormats...)
		}
		op, in := k.draw(m)
		c := NewCase(t, m.Rand, fmt.Sprintf("%d, %s", i, k.name), op, f, in...)
		c.Inside = m.IntN(4) == 0
		fitting := fittingKernels(catalog.Kernel{Family: k.family, DType: in[0].DType, API: api, Knobs: catalog.Knobs{Variant: k.variant}}, new(Arena).Place(c).Tasks)
		if k.planar {
			fitting = slices.DeleteFunc(fitting, func(k catalog.Kernel) bool { return k.Channels > 1 })
		}
		if len(fitting) == 0 {
			t.Fatalf("%v: no kernel of family %s fits", c, k.family)
		}
		c.Kernel = pick(m, fitting...).String()
		cases = append(cases, c)
	}
	return cases
}

// asked returns the seed and the number of cases, as the environment may change them.
func asked(count, round int) (uint64, int) {
	seed, _ := strconv.ParseUint(os.Getenv("GPU_SEED"), 10, 64)
	if rounds, err := strconv.Atoi(os.Getenv("GPU_ROUNDS")); err == nil {
		count = rounds * round
	}
	return seed, count
}

// fittingKernels returns k with each setting of its numeric knobs, from a grid, that fits the tasks.
func fittingKernels(k catalog.Kernel, tasks []task.Task) (fitting []catalog.Kernel) {
	for _, k.Channels = range []int{1, 2, 3, 4, 8, 16} {
		for _, k.Columns = range []int{1, 2, 3, 4, 5, 8, 16} {
			for _, k.Rows = range []int{1, 2, 3, 4} {
				for _, k.Slices = range []int{1, 8, 32, catalog.Threads} {
					if k.Fits(0, tasks) {
						fitting = append(fitting, k)
					}
				}
			}
		}
	}
	return fitting
}

// Functions returns cases that put every elementwise function through ordinary and special values.
// Each is one lane of a small kernel, which compiles fast.
func Functions(t testing.TB, api catalog.API) (cases []Case) {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 1))
	for _, mode := range opr.Modes() {
		in := []graph.Type{graph.Float32(64)}
		if mode.IsBinary() {
			in = append(in, in[0])
		}
		c := NewCase(t, r, string(mode), opr.ElemwiseOf(mode), formats.Plain(formats.NCHW), in...)
		zero := float32(0)
		copy(graph.Elements[float32](c.Inputs[0]), []float32{0, zero / zero, 0.5, 1.5, 2.5, -0.5, -3, 3, 7, -7})
		c.Kernel = fmt.Sprintf("elemwise/f32/%s/c1", api)
		cases = append(cases, c)
	}
	return cases
}
