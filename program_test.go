package layoutopt_test

import (
	"errors"
	"image"
	"image/color"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/vision"
)

const blockedPorts = `
version: 1
inputs: [{name: x, shape: [1, 3, 5, 7], format: NCHW8}]
nodes: [{name: y, op: Depthwise, inputs: [x], kernel: 3, pad: 1}]
outputs: [{name: y, format: NHWC}]`

func TestRunConvertsFormatsButRunIntoDoesNot(t *testing.T) {
	m, err := layoutopt.LoadBytes([]byte(blockedPorts))
	check(t, err)
	p := compile(t, m)
	if in, out := p.Inputs()[0].Format, p.NewOutputs()[0].Format; in != formats.NCHW8 || out != formats.NHWC {
		t.Errorf("the ports are in %s and %s", in, out)
	}
	for _, format := range []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW8} {
		inputs := []*layoutopt.Tensor{noise(p, 1)[0].To(format)}
		checkAgainstEval(t, p, m, inputs)
		if err := p.RunInto(t.Context(), inputs, p.NewOutputs()); (err == nil) != (format == formats.NCHW8) {
			t.Errorf("RunInto with an input in %s: got error %v", format, err)
		}
	}
}

func TestFromImageGivesThePortsFormat(t *testing.T) {
	m, err := layoutopt.LoadBytes([]byte(blockedPorts))
	check(t, err)
	img := image.NewRGBA(image.Rect(0, 0, 1, 1))
	img.Set(0, 0, color.RGBA{10, 20, 30, 255})
	input, _, err := vision.FromImage(img, compile(t, m).Inputs()[0].Type, vision.Options{Scale: 1, BGR: true})
	check(t, err)
	if got, want := layoutopt.Elements[float32](input)[:8], []float32{30, 20, 10, 0, 0, 0, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("the first pixel is %v, want %v", got, want)
	}
}

func TestRunRefusesBadTensors(t *testing.T) {
	p := compile(t, load(t, block))
	const size = 3 * 32 * 32
	for want, inputs := range map[string][]*layoutopt.Tensor{
		"got 0 inputs":   nil,
		"missing":        {nil},
		"axis order":     {layoutopt.TensorOf(make([]float32, size), 1, 32, 32, 3)},
		"it is uint8":    {layoutopt.TensorOf(make([]uint8, size), 1, 3, 32, 32)},
		"the buffer has": {layoutopt.TensorOf(make([]float32, size-1), 1, 3, 32, 32)},
	} {
		_, err := p.Run(t.Context(), inputs...)
		wantError(t, err, want)
		wantError(t, p.RunInto(t.Context(), inputs, p.NewOutputs()), want)
	}
	wantError(t, p.RunInto(t.Context(), noise(p, 1), nil), "got 0 outputs")
}

func TestDescriptionsAreTheCallersOwn(t *testing.T) {
	m := load(t, block)
	p := compile(t, m)
	clear(p.Inputs()[0].Shape)
	clear(p.Outputs()[0].Shape)
	clear(p.NewOutputs()[1].Shape)
	checkAgainstEval(t, p, m, noise(p, 1))
}

func TestRunAfterClose(t *testing.T) {
	p := compile(t, load(t, block))
	check(t, p.Close())
	if _, err := p.Run(t.Context(), noise(p, 1)...); !errors.Is(err, dispatch.ErrClosed) {
		t.Errorf("got error %v, want %v", err, dispatch.ErrClosed)
	}
}

func TestRunIntoAllocatesNothing(t *testing.T) {
	for _, o := range []options{
		{layoutopt.WithThreads(1)},
		{layoutopt.WithThreads(4), layoutopt.WithShape("image", 8, 3, 32, 32)},
		{layoutopt.WithISA("go")},
	} {
		p := compile(t, load(t, block), o...)
		inputs, outputs := noise(p, 1), p.NewOutputs()
		if count := testing.AllocsPerRun(20, func() { check(t, p.RunInto(t.Context(), inputs, outputs)) }); count != 0 {
			t.Errorf("a run of %q allocates %v times", planOf(p.Graph()), count)
		}
	}
}
