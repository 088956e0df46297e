package layoutopt_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/internal/sensitivity"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
)

// wide has convolutions whose Winograd forms are much larger than their weights.
const wide = `{version: 1, inputs: [{name: x, shape: [1, 96, 28, 28]}], outputs: [d], nodes: [
  {name: a, op: ConvBias, channels: 96, kernel: 3, pad: 1, inputs: x},
  {name: b, op: ConvBias, channels: 128, kernel: 3, pad: 1, inputs: a},
  {name: c, op: ConvBias, channels: 160, kernel: 3, pad: 1, inputs: b},
  {name: d, op: ConvBias, channels: 32, kernel: 1, inputs: c}]}`

func wideInput() *layoutopt.Tensor { return seeded.Tensor(graph.Float32(1, 96, 28, 28), 1) }

func TestWeightsOutliveNeitherPackingNorTheirFile(t *testing.T) {
	g, err := parse(t, wide).Graph(model.Options{})
	check(t, err)
	want, err := compile(t, parse(t, wide)).Run(t.Context(), wideInput())
	check(t, err)
	for _, inSession := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "wide.onnx")
		check(t, model.SaveONNX(path, g))
		m := load(t, path)
		check(t, os.WriteFile(path, nil, 0o600))
		loaded, err := m.Graph(model.Options{})
		check(t, err)
		var weights []weak.Pointer[byte]
		for _, n := range loaded.Nodes {
			if conv, ok := n.Op.(opr.Convolver); ok {
				weights = append(weights, weak.Make(&conv.Common().Weight.Data[0]))
			}
		}
		s, err := layoutopt.NewSession(t.Context(), m)
		check(t, err)
		run := s.Run
		if !inSession {
			check(t, s.Close())
			run = compile(t, m).Run
		}
		for range 2 {
			got, err := run(t.Context(), wideInput())
			if check(t, err); !bytes.Equal(got[0].Data, want[0].Data) {
				t.Errorf("in a session %v: the result differs", inSession)
			}
			runtime.GC()
		}
		for i, w := range weights {
			if w.Value() != nil && usesGeneratedCode(t) {
				t.Errorf("in a session %v: weight %d of %d is still alive", inSession, i, len(weights))
			}
		}
		if inSession {
			_, err = s.Run(t.Context(), seeded.Tensor(graph.Float32(1, 96, 28, 14), 1))
			wantError(t, err, `input "x" is 1x96x28x28, so it cannot be 1x96x28x14`)
		}
		check(t, s.Close())
	}
}

// usesGeneratedCode is false where only the portable kernels run, which read the model's own weights.
func usesGeneratedCode(t *testing.T) bool {
	t.Helper()
	return compile(t, load(t, block)).Graph().ISA != "go"
}

func TestBudgetGivesTheFastestPlanThatFits(t *testing.T) {
	m := parse(t, wide)
	want, err := compile(t, m).Run(t.Context(), wideInput())
	check(t, err)
	fastest, err := layoutopt.Optimize(t.Context(), m)
	check(t, err)
	_, err = layoutopt.Compile(t.Context(), m, layoutopt.WithMaxMemory(1000))
	refusal, ok := errors.AsType[*gopt.MemoryError](err)
	if !ok {
		t.Fatalf("got error %v, want the least memory", err)
	}
	least, most, slowest := refusal.Least.Total(), fastest.Memory().Total(), math.Inf(1)
	_, err = layoutopt.Compile(t.Context(), m, layoutopt.WithMaxMemory(least-1))
	wantError(t, err, fmt.Sprint("the least is ", least, " bytes"))
	for _, budget := range []int64{least, (least + most) / 2, most} {
		limit := layoutopt.WithMaxMemory(budget)
		plan, err := layoutopt.Optimize(t.Context(), m, limit)
		if check(t, err); plan.Memory().Total() > budget || plan.Cost > slowest || !plan.Optimal || budget == most && plan.Cost != fastest.Cost {
			t.Errorf("within %d bytes: got %+v at a cost of %v, after %v", budget, plan.Memory(), plan.Cost, slowest)
		}
		slowest = plan.Cost
		s, err := layoutopt.NewSession(t.Context(), m, limit)
		check(t, err)
		got, err := s.Run(t.Context(), wideInput())
		check(t, err)
		if off := sensitivity.RelativeRMS(got[0].Float64s(), want[0].Float64s()); !(off < 1e-5) {
			t.Errorf("within %d bytes: the result is off by %g", budget, off)
		}
		wantWithin(t, s, budget)
		check(t, s.Close())
	}
	// A saved plan that is too large is made again.
	path := filepath.Join(t.TempDir(), "plan.yaml")
	check(t, model.Save(path, fastest.Graph))
	compile(t, load(t, path), layoutopt.WithMaxMemory(least), layoutopt.WithNotices(func(string) {}))
}

func wantWithin(t *testing.T, s *layoutopt.Session, budget int64) {
	t.Helper()
	const slack = 4 << 10 // for alignment
	stats := s.Stats()
	if stats.WeightBytes+stats.CodeBytes+stats.ArenaBytes > budget+slack {
		t.Errorf("the session holds %+v, over its budget of %d", stats, budget)
	}
}

func TestBudgetHoldsForAWholeSession(t *testing.T) {
	const budget = 8 << 20
	m := parse(t, strings.Replace(wide, "28, 28", "-1, -1", 1))
	s, err := layoutopt.NewSession(t.Context(), m, layoutopt.WithMaxMemory(budget), layoutopt.WithThreads(1))
	check(t, err)
	defer s.Close()
	results := map[int][]byte{}
	for _, side := range []int{2, 30, 6, 56, 3, 30, 6, 2} {
		got, err := s.Run(t.Context(), seeded.Tensor(graph.Float32(1, 96, side, side), 1))
		if check(t, err); results[side] != nil && !bytes.Equal(results[side], got[0].Data) {
			t.Errorf("the result at %d has changed", side)
		}
		results[side] = got[0].Data
		wantWithin(t, s, budget)
	}
}
