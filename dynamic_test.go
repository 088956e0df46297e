package layoutopt_test

import (
	"log/slog"
	"math"
	"runtime"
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

// The number of images that the convolution takes depends on values.
func TestCountsBehindACutSharePackedWeights(t *testing.T) {
	m, err := model.Parse([]byte(`version: 1
inputs: [{name: x, shape: [16]}]
nodes:
  - {name: column, op: Reshape, inputs: x, shape: [16, 1, 1, 1]}
  - {name: images, op: Broadcast, inputs: column, shape: [16, 64, 20, 20]}
  - {name: found, op: NonZero, inputs: x}
  - {name: rows, op: Transpose, inputs: found, perm: [1, 0]}
  - {name: some, op: GatherND, inputs: [images, rows]}
  - {name: y, op: ConvBias, inputs: some, channels: 512, kernel: 1}
outputs: [y]`))
	check(t, err)
	s := newSession(t, m, layoutopt.WithThreads(1))
	x := make([]float32, 16)
	var first []float32
	for count := range x {
		x[count] = 1
		out, err := s.Run(t.Context(), layoutopt.TensorOf(x, len(x)))
		check(t, err)
		y := layoutopt.Elements[float32](out[0])
		if count == 0 {
			first = y
		}
		if len(y) != (count+1)*len(first) || math.Abs(float64(y[len(y)-1]-first[len(first)-1])) > 1e-4 {
			t.Errorf("%d images gave %v, which ends in %v: want %v", count+1, out[0].Shape, y[len(y)-1], first[len(first)-1])
		}
	}
	const weightBytes = 4 * 64 * 512
	got := s.Stats().WeightBytes
	if got > 3*weightBytes || got == 0 && runtime.GOARCH == "amd64" {
		t.Errorf("%d counts hold %d bytes, for a weight of %d", len(x), got, weightBytes)
	}
}
