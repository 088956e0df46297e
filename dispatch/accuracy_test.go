package dispatch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/opr"
)

// awkward gives the factors of an input channel and of its weights.
var awkward = map[string]func(r *rand.Rand, channel int) (x, w float64){
	"plain": func(*rand.Rand, int) (x, w float64) { return 1, 1 },
	"tiny":  func(*rand.Rand, int) (x, w float64) { return 1e-25, 1 },
	"huge":  func(*rand.Rand, int) (x, w float64) { return 1e25, 1e3 },
	"uneven": func(r *rand.Rand, _ int) (x, w float64) {
		return math.Pow(10, 6*r.Float64()-3), math.Pow(10, 6*r.Float64()-3)
	},
	"outliers that are paired": func(_ *rand.Rand, channel int) (x, w float64) {
		if channel == 7 || channel == 7+128 {
			return 3000, 1
		}
		return 1, 1
	},
}

// layer is a convolution of a batch, in NHWC.
type layer struct {
	x, w []float32
	// shape is the input's.
	shape           formats.Shape
	outputs, window int
}

func newLayer(values string, outputs, window int, shape ...int) *layer {
	r := rand.New(rand.NewPCG(1, 2))
	l := &layer{make([]float32, formats.Shape(shape).Size()), make([]float32, outputs*shape[1]*window*window), shape, outputs, window}
	xs, ws := make([]float64, shape[1]), make([]float64, shape[1])
	for c := range xs {
		xs[c], ws[c] = awkward[values](r, c)
	}
	for i := range l.x {
		l.x[i] = float32(max(r.NormFloat64()+0.5, 0) * xs[i/(shape[2]*shape[3])%shape[1]])
	}
	for i := range l.w {
		l.w[i] = float32(r.NormFloat64() / 30 * ws[i/(window*window)%shape[1]])
	}
	return l
}

// run returns the reference's result, and that of each kernel that is offered.
func (l *layer) run(t *testing.T, m machine) (want []float32, got map[string][]float32) {
	op := opr.ConvBias{Conv: opr.Conv{Window: opr.Square(l.window, 1, 0), Groups: 1}}
	op.Weight = graph.TensorOf(l.w, l.outputs, l.shape[1], l.window, l.window)
	g, inputs, err := alone(op, []*graph.Tensor{graph.TensorOf(l.x, l.shape...)})
	if err != nil {
		t.Fatal(err)
	}
	reference, err := g.Eval(t.Context(), inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	plan(g, formats.Plain(formats.NHWC))
	got = map[string][]float32{}
	for _, k := range m.catalogue(t).Kernels(aloneSite(g.Nodes[0])) {
		g.Nodes[0].Plan.Kernel = k.Name
		out, err := runGuarded(t, g, m.options(rand.New(rand.NewPCG(3, 4))), inputs, true, nil)
		if err != nil {
			t.Fatal(err)
		}
		got[k.Name] = graph.Elements[float32](out[0].To(formats.NCHW))
	}
	return graph.Elements[float32](reference["y"]), got
}

// onAVX512 runs f where paired products are offered.
func onAVX512(t *testing.T, f func(t *testing.T, m machine)) {
	forEachMachine(t, func(t *testing.T, m machine) {
		if m.isa == asm.AVX512 {
			f(t, m)
		}
	})
}

// rmsError returns that of got, as a share of want's RMS.
func rmsError(got, want []float32) float64 {
	var off, whole float64
	for i := range want {
		off, whole = off+math.Pow(float64(got[i])-float64(want[i]), 2), whole+math.Pow(float64(want[i]), 2)
	}
	return math.Sqrt(off / whole)
}

// The usual points, 0, ±1 and ±2, would fail this.
func TestWinogradsPointsKeepItsErrorSmall(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		for _, l := range []*layer{newLayer("plain", 16, 3, 1, 64, 10, 10), newLayer("plain", 16, 4, 1, 32, 7, 7)} {
			want, results := l.run(t, m)
			for kernel, got := range results {
				off := rmsError(got, want)
				if !(off <= 1.15e-6) {
					t.Errorf("%s on %v: an RMS error of %.2g", kernel, l.shape, off)
				}
			}
		}
	})
}

func TestFastSumsKeepTheirErrorBound(t *testing.T) {
	onAVX512(t, func(t *testing.T, m machine) {
		for values := range awkward {
			for _, l := range []*layer{newLayer(values, 32, 1, 4, 4608, 1, 1), newLayer(values, 16, 3, 1, 512, 6, 6), newLayer(values, 16, 5, 1, 128, 8, 8)} {
				want, results := l.run(t, m)
				for kernel, got := range results {
					size := len(want) / l.shape[0]
					for item := range l.shape[0] {
						off := rmsError(got[item*size:][:size], want[item*size:][:size])
						if !(off <= 1e-5) {
							t.Errorf("%s on %v, %s: an RMS error of %.2g", kernel, l.shape, values, off)
						}
					}
				}
			}
		}
	})
}

// Rows that the identity cannot take get the plain sum, and change no other row.
func TestPairedProductsOfOddRows(t *testing.T) {
	const rows, depth, outputs = 13, 100, 48
	onAVX512(t, func(t *testing.T, m machine) {
		l := newLayer("plain", outputs, 1, rows, depth, 1, 1)
		_, before := l.run(t, m)
		l.x[1*depth+3], l.x[4*depth+99] = float32(math.Inf(1)), float32(math.NaN())
		clear(l.x[12*depth:])
		want, after := l.run(t, m)
		if !strings.Contains(fmt.Sprint(after), "paired/") {
			t.Fatal("no paired kernel was offered")
		}
		for kernel, got := range after {
			for row := range rows {
				from, to := row*outputs, (row+1)*outputs
				same := before[kernel][from:to]
				if row == 1 || row == 4 || row == 12 {
					same = want[from:to]
				}
				if !slices.EqualFunc(got[from:to], same, func(a, b float32) bool { return a == b || a != a && b != b }) {
					t.Errorf("%s: row %d is %v, want %v", kernel, row, got[from:to], same)
				}
			}
		}
	})
}
