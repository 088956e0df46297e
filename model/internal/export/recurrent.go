package export

import (
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

var recurrentActivations = map[opr.Mode]string{
	opr.ReLU: "Relu", opr.Tanh: "Tanh", opr.Sigmoid: "Sigmoid", opr.Softplus: "Softplus",
	opr.LeakyReLU: "LeakyRelu", opr.ELU: "Elu", opr.HardSigmoid: "HardSigmoid",
}

// recurrent writes a layer whose input is projected already, so its input weights are the identity.
func (c *call) recurrent(op opr.Recurrent) *tensor {
	x, state := c.in[0], c.in[1]
	steps, batch, width, hidden := x.shape[0], x.shape[1], x.shape[2], op.Weight.Shape[1]
	eye := graph.NewTensor(graph.Float32(1, width, width))
	for i := range width {
		graph.Elements[float32](eye)[i*width+i] = 1
	}
	in := list(x, c.cast(c.literal(eye), x.dtype), c.reshape(c.weight(op.Weight, ""), 1, width, hidden), nil, nil)
	attributes := append(recurrentAttrs(op), intAttr("hidden_size", hidden))
	if op.ResetBias != nil {
		in[3] = c.pad(c.reshape(c.weight(op.ResetBias, ""), 1, hidden), []int{0, 2*width - hidden}, []int{0, 0}, 0)
		attributes = append(attributes, intAttr("linear_before_reset", 1))
	}
	if len(c.in) == 3 {
		in[4] = c.in[2]
	}
	out := list(&tensor{dtype: x.dtype, shape: []int{steps, 1, batch, hidden}, stem: c.stem})
	for i := range op.Cell.States() {
		in = append(in, c.slice(state, []int{i, 0, 0}, nil, []int{1, batch, hidden}))
		out = append(out, &tensor{dtype: x.dtype, shape: []int{1, batch, hidden}, stem: c.stem})
	}
	if op.Peepholes != nil {
		in = append(in, c.reshape(c.weight(op.Peepholes, ""), 1, 3*hidden))
	}
	c.nodes = append(c.nodes, &node{op: strings.ToUpper(string(op.Cell)), in: in, out: out, attributes: attributes})
	return c.concat(0, append(list(c.reshape(out[0], steps, batch, hidden)), out[1:]...)...)
}

func recurrentAttrs(op opr.Recurrent) (attributes []attribute) {
	if op.Reverse {
		attributes = append(attributes, stringAttr("direction", "reverse"))
	}
	if op.Clip > 0 {
		attributes = append(attributes, floatAttr("clip", op.Clip))
	}
	if op.Coupled {
		attributes = append(attributes, intAttr("input_forget", 1))
	}
	var names []string
	var alphas, betas []float32
	for _, p := range op.Activations {
		if recurrentActivations[p.Mode] == "" {
			bail.Errorf("ONNX's recurrent layers have no activation %s", p.Mode)
		}
		names = append(names, recurrentActivations[p.Mode])
		if p.Mode == opr.LeakyReLU || p.Mode == opr.ELU || p.Mode == opr.HardSigmoid {
			alphas = append(alphas, p.Alpha)
		}
		if p.Mode == opr.HardSigmoid {
			betas = append(betas, p.Beta)
		}
	}
	if names != nil {
		attributes = append(attributes, stringsAttr("activations", names...))
	}
	if alphas != nil {
		attributes = append(attributes, floatsAttr("activation_alpha", alphas...))
	}
	if betas != nil {
		attributes = append(attributes, floatsAttr("activation_beta", betas...))
	}
	return attributes
}
