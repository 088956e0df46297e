package suggest

import (
	"slices"
	"strings"
	"testing"
)

func TestUnknown(t *testing.T) {
	many := strings.Fields("Cast Concat ConvBias Depthwise MatMul Pad Pooling Resize Softmax")
	paths := append(strings.Fields("output /conv1/Conv_output_0 /layer4/layer4.1/conv1/Conv_output_0 /layer4/layer4.1/conv2/Conv_output_0"), many...)
	for _, c := range []struct {
		name  string
		known []string
		want  string
	}{
		{"poolng", many, `unknown op "poolng": did you mean "Pooling"?`},
		{"MaxPool", many, `unknown op "MaxPool": did you mean "Pooling"?`},
		{"Conv2d", many, `unknown op "Conv2d": did you mean "ConvBias"?`},
		{"Pack", many, `unknown op "Pack": did you mean "Pad"?`},
		{"conv1", paths, `unknown op "conv1": did you mean "/conv1/Conv_output_0"?`},
		{"layer4.1/conv2", paths, `unknown op "layer4.1/conv2": did you mean "/layer4/layer4.1/conv2/Conv_output_0"?`},
		{"…4.1/conv2/Conv_output_0", paths, `unknown op "…4.1/conv2/Conv_output_0": did you mean "/layer4/layer4.1/conv2/Conv_output_0"?`},
		{"Relu", many[:2], `unknown op "Relu": want one of Cast, Concat`},
		{"Relu", nil, `unknown op "Relu"`},
	} {
		if got := Unknown("op", c.name, c.known).Error(); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAxes(t *testing.T) {
	first, last := []int{1, 3, 8, 9}, []int{1, 8, 9, 3}
	for _, c := range []struct {
		got, input []int
		want       string
	}{
		{last, first, "takes them first); transpose by 0,3,1,2"},
		{first, last, "takes them last); transpose by 0,2,3,1"},
		{first[1:], first, ": add a batch axis in front"},
		{last[1:], first, "; add a batch axis in front, and transpose by 0,3,1,2"},
		{first, first, ""},
		{first[2:], first, ""},
		{[]int{1, 4, 8, 9}, first, ""},
	} {
		hint := Axes(c.got, func(s []int) bool { return slices.Equal(s, c.input) })
		if !strings.HasSuffix(hint, c.want) || c.want == "" && hint != "" {
			t.Errorf("%v for %v: got %q, want %q", c.got, c.input, hint, c.want)
		}
	}
}
