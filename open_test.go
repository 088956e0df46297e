package layoutopt_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

func zeros(shape ...int) *layoutopt.Tensor { return graph.NewTensor(graph.Float32(shape...)) }

// The model joins its input with what comes of pooling that by 4 and enlarging it again.
func TestASizeThatDoesNotFitIsTheInputsFault(t *testing.T) {
	m := load(t, "testdata/unet.onnx")
	s := newSession(t, m)
	for want, shape := range map[string]formats.Shape{
		`input "x" cannot be 1x2x10x16: the nearest that the model takes is 1x2x8x16 or 1x2x12x16`: {1, 2, 10, 16},
		`input "x" cannot be 3x2x8x3: the nearest that the model takes is 3x2x8x4`:                 {3, 2, 8, 3},
	} {
		_, inSession := s.Run(t.Context(), zeros(shape...))
		_, alone := layoutopt.Compile(t.Context(), m, layoutopt.WithShape("x", shape...))
		for _, err := range []error{inSession, alone} {
			wantError(t, err, want)
			if bad, ok := errors.AsType[*layoutopt.InputError](err); !ok || bad.Input != "x" {
				t.Errorf("%v is no InputError of x", err)
			}
		}
	}
}

func TestAnEmptyBatchInASession(t *testing.T) {
	m, empty := load(t, line), zeros(0, 3, 8, 8)
	s, p := newSession(t, m), compile(t, m, layoutopt.WithShape("line", empty.Shape...))
	for _, run := range []func(context.Context, ...*layoutopt.Tensor) ([]*layoutopt.Tensor, error){s.Run, p.Run} {
		outputs, err := run(t.Context(), empty)
		check(t, err)
		if got := fmt.Sprint(outputs[0].Shape, " ", outputs[1].Shape); got != "0x37x4x4 0x37x1x1" {
			t.Errorf("the outputs are %s", got)
		}
	}
}

func TestAnEmptyConstantIsAnOperand(t *testing.T) {
	m, err := layoutopt.LoadBytes([]byte(`{version: 1, inputs: [{name: x, shape: [-1, 2]}], outputs: [y], nodes: [
{name: one, op: Constant, value: [1, 2]}, {name: row, op: Reshape, inputs: [one], shape: [1, 2]},
{name: none, op: Broadcast, inputs: [row], shape: [0, 2]}, {name: y, op: Elemwise, mode: add, inputs: [x, none]}]}`))
	check(t, err)
	outputs, err := newSession(t, m).Run(t.Context(), zeros(0, 2))
	check(t, err)
	if !slices.Equal(outputs[0].Shape, []int{0, 2}) {
		t.Errorf("the output is %v", outputs[0].Shape)
	}
}

// The model cuts its input off at 40 elements.
func TestEachSideOfAComparisonHasOnePlan(t *testing.T) {
	s := newSession(t, load(t, "testdata/cut.onnx"))
	for n := 16; n < 64; n++ {
		outputs, err := s.Run(t.Context(), zeros(n))
		check(t, err)
		if outputs[0].Shape[0] != min(n, 40) {
			t.Errorf("%d elements give %v", n, outputs[0].Shape)
		}
	}
	if plans := s.Stats().Plans; plans != 2 {
		t.Errorf("one class took %d plans, want 2", plans)
	}
}

// The first request leaves while its class is being tuned, and the second finds that plan.
func TestPlanningOutlastsADeadline(t *testing.T) {
	impatient, leave := context.WithCancel(t.Context())
	defer leave()
	left := make(chan struct{})
	s := newSession(t, load(t, "testdata/colour.yaml"), layoutopt.WithTuning(true), layoutopt.WithProfile(t.TempDir()+"/profile.json"),
		layoutopt.WithProgress(func(int, int) {
			leave()
			<-left
		}))
	_, err := s.Run(impatient, zeros(2, 3, 4, 4))
	close(left)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the request that left got %v", err)
	}
	outputs, err := s.Run(t.Context(), zeros(3, 3, 4, 4))
	check(t, err)
	if plans := s.Stats().Plans; plans != 1 || !slices.Equal(outputs[0].Shape, []int{3, 3, 1, 1}) {
		t.Errorf("got %v from %d plans, want one", outputs[0].Shape, plans)
	}
}
