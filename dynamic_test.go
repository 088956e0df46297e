package layoutopt_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/model"
)

func TestDynamicOutputsTakeTheirShapeFromTheRun(t *testing.T) {
	m, err := model.Parse([]byte("version: 1\ninputs: [{name: x, shape: [-1]}]\nnodes: [{name: y, op: NonZero, inputs: x}]\noutputs: [y]"))
	check(t, err)
	if port := compile(t, m).Outputs()[0]; !port.Dynamic || port.String() != "int64 1x?" {
		t.Errorf("the port is %v", port.Type)
	}
	s, err := layoutopt.NewSession(t.Context(), m)
	check(t, err)
	defer func() { check(t, s.Close()) }()
	for _, c := range []struct {
		x    []float32
		want []int64
	}{{[]float32{0, 2, 3}, []int64{1, 2}}, {[]float32{0, 0, 0}, nil}, {[]float32{4}, []int64{0}}} {
		out, err := s.Run(t.Context(), layoutopt.TensorOf(c.x, len(c.x)))
		check(t, err)
		if got := layoutopt.Elements[int64](out[0]); !slices.Equal(got, c.want) || !slices.Equal(out[0].Shape, []int{1, len(c.want)}) {
			t.Errorf("%v gave %v of %v, want %v", c.x, got, out[0].Shape, c.want)
		}
	}
}

func TestReferenceEvaluatorGetsANotice(t *testing.T) {
	m, err := model.Parse([]byte("version: 1\ninputs: [{name: x, shape: [2], dtype: int32}]\nnodes: [{name: y, op: Elemwise, mode: sqrt, inputs: x}]\noutputs: [y]"))
	check(t, err)
	var notices []string
	compile(t, m, layoutopt.WithNotices(func(notice string) { notices = append(notices, notice) }))
	if len(notices) != 1 || !strings.Contains(notices[0], `1 node to the slow reference evaluator, the first "y"`) {
		t.Errorf("got notices %q", notices)
	}
}

func TestNoticesReachTheDefaultLoggerUnlessTheyAreTaken(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	o := options{layoutopt.WithISA("go"), layoutopt.WithPrecision(formats.BFloat16)}
	compile(t, load(t, block), append(o, layoutopt.WithNotices(func(string) {}))...)
	if logged.Len() > 0 {
		t.Errorf("it logged %q", logged.String())
	}
	s := newSession(t, load(t, line), o...)
	for width := range 2 {
		_, _, err := s.Prepare(t.Context(), formats.Shape{1, 3, 2, 1 + width})
		check(t, err)
	}
	if text := logged.String(); strings.Count(text, "level=WARN") != 1 || !strings.Contains(text, "the plan is in float32") {
		t.Errorf("it logged %q, want one warning", text)
	}
}
