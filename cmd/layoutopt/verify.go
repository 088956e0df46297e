package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/opr"
)

type verifyFlags struct {
	inputs inputFlags
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify MODEL",
		Short: "Compare the optimized run with the reference evaluation of the original",
		Long: `Compare the optimized run with the reference evaluation of the original, and name the first node
that differs. A saved plan is compared with its own reference evaluation. Without --input, the inputs
are seeded noise.`,
		Example: `  layoutopt verify net.onnx
  layoutopt verify net.onnx --input photo.jpg --prefer NHWC`,
	}
	var f verifyFlags
	takeModel(cmd, f.verify)
	f.inputs.addTo(cmd)
	return cmd
}

func (f *verifyFlags) verify(j *job, _ []string) error {
	j.keepsModel = true
	w, err := f.inputs.load(j, true)
	if err != nil {
		return err
	}
	defer w.Close()
	original, err := j.model.Graph(j.modelOptions())
	if err != nil {
		return err
	}
	var text page
	if err := w.compareWith(j.cmd.Context(), original, &text); err != nil {
		return inFile(j.path(), err)
	}
	return text.write(j.cmd.OutOrStdout())
}

// compareWith returns the first difference from the original's results as an error, or else describes the outputs.
// Values of the same name mean the same before and after optimization.
func (w *workload) compareWith(ctx context.Context, original *graph.Graph, text *page) error {
	wantValues, wantOutputs, err := w.evaluate(ctx, original)
	if err != nil {
		return err
	}
	var firstFault error
	compared, inherited, outputs := 0, roundings(w.Graph()), w.NewOutputs()
	err = w.Observe(ctx, w.inputs, outputs, func(v *graph.Value, got *graph.Tensor) {
		want := wantValues[v.Name]
		if want != nil && firstFault == nil {
			compared++
			d := compare(got, want, inherited[v])
			if !d.tolerable() {
				firstFault = v.Producer.Errorf("its result by %s is the first to differ from the reference: %v", v.Producer.Plan.Kernel, d)
			}
		}
	})
	if err != nil {
		return err
	}
	if firstFault != nil {
		return firstFault
	}
	for i, port := range w.Graph().Outputs {
		d := compare(outputs[i], wantOutputs[port.Name], inherited[port.Value])
		if !d.tolerable() {
			return fmt.Errorf("output %q differs from the reference: %v", port.Name, d)
		}
		text.row(port.Name, outputs[i].Shape.String(), d.String())
	}
	text.row(fmt.Sprintf("ok: %s and %s match the reference", words.Plural(len(outputs), "output"), words.Plural(compared, "node result")))
	return nil
}

// evaluate returns, by name, the original's outputs and those of its values that the plan still has.
func (w *workload) evaluate(ctx context.Context, original *graph.Graph) (values, outputs map[string]*graph.Tensor, err error) {
	inputs := map[string]*graph.Tensor{}
	for i, port := range w.Inputs() {
		inputs[port.Name] = w.inputs[i]
	}
	values = map[string]*graph.Tensor{}
	for _, n := range w.Graph().Nodes {
		for _, v := range n.Outputs {
			values[v.Name] = nil
		}
	}
	judged, err := w.operandsOfPicks(ctx, original)
	if err != nil {
		return nil, nil, err
	}
	outputs, err = original.Eval(ctx, inputs, func(v *graph.Value, t *graph.Tensor) {
		if _, ok := values[v.Name]; ok {
			values[v.Name] = t
		}
		own := judged[v.Name]
		if own != nil && own.Encoding == t.Encoding && own.Shape.Equal(t.Shape) {
			values[v.Name] = &graph.Tensor{Type: t.Type, Data: slices.Clone(t.Data)}
			copy(t.Data, own.To(t.Format).Data)
		}
	})
	return values, outputs, err
}

// operandsOfPicks returns, by name, what a run gives to the original's nodes that rank or select.
// Candidates whose scores nearly tie may change places after any rounding, so the reference picks
// among the run's own scores, which are themselves compared first.
func (w *workload) operandsOfPicks(ctx context.Context, original *graph.Graph) (map[string]*graph.Tensor, error) {
	operands := map[string]*graph.Tensor{}
	for _, n := range original.Nodes {
		if _, ok := n.Op.(opr.TopK); ok || n.IsDynamic() {
			for _, v := range n.Inputs {
				operands[v.Name] = nil
			}
		}
	}
	if len(operands) == 0 {
		return nil, nil
	}
	return operands, w.Observe(ctx, w.inputs, w.NewOutputs(), func(v *graph.Value, t *graph.Tensor) {
		if _, ok := operands[v.Name]; ok {
			operands[v.Name] = t
		}
	})
}
