package layoutopt_test

import (
	"bytes"
	"errors"
	"image"
	"io"
	"os"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/vision"
)

func errorOf[T any](_ T, err error) error { return err }

func TestErrorsSayWhoIsAtFault(t *testing.T) {
	photo, err := os.ReadFile("testdata/green.png")
	check(t, err)
	unet, err := os.ReadFile("testdata/unet.onnx")
	check(t, err)
	strange, err := layoutopt.LoadBytes(bytes.Replace(unet, []byte("Resize"), []byte("Unique"), 1))
	check(t, err)
	input, gray := zeros(1, 3, 4, 4), image.NewGray(image.Rect(0, 0, 2, 2))
	encoder := newSession(t, load(t, "examples/embed/toy.yaml"))
	const callers, lacking, neither = "the caller's", "unsupported", "neither"
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"no picture":          {errorOf(model.DecodeImage([]byte("text"), 0)), callers},
		"a short picture":     {errorOf(vision.Decode(bytes.NewReader(photo[:len(photo)-20]), 0)), callers},
		"a large picture":     {errorOf(model.DecodeImage(photo, 1)), callers},
		"a short frame":       {errorOf(vision.Resize(input, 0, &vision.Frame{Width: 4, Height: 4}, vision.Options{})), callers},
		"an empty picture":    {errorOf(vision.Resize(input, 0, &image.Gray{}, vision.Options{})), callers},
		"an empty region":     {errorOf(vision.Resize(input, 0, gray, vision.Options{Region: image.Rect(1, 1, 1, 2)})), callers},
		"an unknown token":    {errorOf(encoder.Run(t.Context(), layoutopt.TensorOf([]int64{1, 8}, 1, 2))), callers},
		"an odd size":         {errorOf(newSession(t, load(t, "testdata/unet.onnx")).Run(t.Context(), zeros(1, 2, 9, 8))), callers},
		"a broken reader":     {errorOf(vision.Decode(iotest.ErrReader(io.ErrClosedPipe), 0)), neither},
		"an unknown fit":      {errorOf(vision.Resize(input, 0, gray, vision.Options{Fit: 9})), neither},
		"an unknown operator": {errorOf(newSession(t, strange).Run(t.Context(), zeros(1, 2, 8, 8))), lacking},
	} {
		got := neither
		bad, isInput := errors.AsType[*layoutopt.InputError](c.err)
		if isInput && !strings.Contains(bad.Error(), "testdata") {
			got = callers
		} else if errors.Is(c.err, errors.ErrUnsupported) {
			got = lacking
		}
		if c.err == nil || got != c.want {
			t.Errorf("%s: the error is %s, want %s: %v", name, got, c.want, c.err)
		}
	}
}

func TestSessionTimesEachNode(t *testing.T) {
	m := load(t, line)
	c := newTrial(t, m, []int{1, 3, 20, 30})
	outputs, times, err := newSession(t, m).Time(t.Context(), c.inputs...)
	check(t, err)
	if !sameBytes(outputs, c.want) {
		t.Error("a timed run gives other outputs")
	}
	var names []string
	for _, n := range times {
		if n.Op != "Relayout" && n.Kernel != "" {
			names = append(names, n.Name)
		}
	}
	if got := strings.Join(names, " "); got != "stem first second filter letters pool" {
		t.Errorf("the times are of %s", got)
	}
}

func TestRunsLabelTheirNodes(t *testing.T) {
	labels := func() string {
		var text strings.Builder
		check(t, pprof.Lookup("goroutine").WriteTo(&text, 1))
		return text.String()
	}
	p, during := compile(t, load(t, "testdata/colour.yaml"), layoutopt.WithNodeLabels(true), layoutopt.WithThreads(1)), ""
	ctx := pprof.WithLabels(t.Context(), pprof.Labels("request", "7"))
	check(t, p.Observe(ctx, noise(p, 1), p.NewOutputs(), func(*graph.Value, *layoutopt.Tensor) { during += labels() }))
	const want = `{"node":"scores", "op":"Pooling", "request":"7"}`
	if !strings.Contains(during, want) || strings.Contains(labels(), want) {
		t.Errorf("want the labels %s during the run alone, and got\n%s", want, during)
	}
}
