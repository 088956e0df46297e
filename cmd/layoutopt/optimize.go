package main

import (
	"context"
	"errors"
	"io"
	"maps"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/gopt/report"
	"github.com/layoutopt/layoutopt/internal/base/atomicfile"
	"github.com/layoutopt/layoutopt/model"
)

type optimizeFlags struct {
	output, report, dot, problem string
	json, frontier               bool
	inputs                       inputFlags
}

func optimizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "optimize MODEL",
		Short: "Choose each operator's layout and kernel, and print the plan",
		Example: `  layoutopt optimize net.onnx
  layoutopt optimize net.onnx --shape image=1x3x320x320 --tune -o net.yaml
  layoutopt optimize bert.onnx --shape seq=5:128 -o bert.yaml
  layoutopt optimize net.onnx --target cuda --report plan.html
  layoutopt optimize net.onnx --target onnx --port image=NHWC -o nhwc.onnx`,
	}
	var f optimizeFlags
	takeModel(cmd, f.optimize)
	f.inputs.addTo(cmd)
	outputFlag(cmd, &f.output, "save the optimized model as `OUT.yaml`, with its weights in OUT.safetensors, or export it as OUT.onnx", "yaml", "yml", "onnx")
	cmd.Flags().StringVar(&f.report, "report", "", "write the plan as one self-contained page, `OUT.html`")
	cmd.Flags().StringVar(&f.dot, "dot", "", "write the planned graph for Graphviz, as `OUT.dot`")
	cmd.Flags().StringVar(&f.problem, "problem", "", "write what the solver was asked, as `OUT.json`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the plan as JSON")
	cmd.Flags().BoolVar(&f.frontier, "frontier", false, "print time against memory: the plans that no other beats in both")
	return cmd
}

func (f *optimizeFlags) optimize(j *job, _ []string) error {
	outputs := []string{f.report, f.dot, f.problem, f.output}
	if f.output != "" && !f.exports() && !j.model.HasRandomWeights() {
		outputs = append(outputs, model.WeightsPath(f.output))
	}
	if err := f.prepare(j, outputs); err != nil {
		return err
	}
	result, err := j.optimize()
	if err != nil {
		return err
	}
	if err := j.cmd.Context().Err(); err != nil {
		return err
	}
	if err := f.save(j.cmd.Context(), result); err != nil {
		return err
	}
	if f.output != "" && j.model.HasRandomWeights() {
		outcome := map[bool]string{false: "is saved with none", true: "is marked as having random ones"}[f.exports()]
		notify(j.cmd, j.path()+" has no real weights, so "+f.output+" "+outcome)
	}
	switch {
	case f.frontier && f.json:
		return report.FrontierJSON(j.cmd.Context(), j.cmd.OutOrStdout(), result)
	case f.frontier:
		return report.Frontier(j.cmd.Context(), j.cmd.OutOrStdout(), result)
	case f.json:
		return report.JSON(j.cmd.OutOrStdout(), result)
	}
	return report.Text(j.cmd.OutOrStdout(), result)
}

// prepare refuses outputs that would do harm, and takes the sample for --tolerance.
func (f *optimizeFlags) prepare(j *job, outputs []string) error {
	if err := j.checkOutputs(nil, outputs); err != nil {
		return err
	}
	if f.output != "" {
		if err := j.model.CheckSave(f.output); err != nil {
			return err
		}
	}
	if f.inputs.tolerance == 0 && len(f.inputs.arguments) > 0 {
		return errors.New("--input is the sample for --tolerance, which was not given")
	}
	if f.inputs.tolerance == 0 {
		return nil
	}
	asked := maps.Clone(j.shapes)
	feeds, err := f.inputs.open(j, false, outputs...)
	feeds.close()
	if j.hasRanges() { // which the sample's shapes must not fix
		j.shapes = asked
	}
	return err
}

func (f *optimizeFlags) save(ctx context.Context, result *gopt.Result) error {
	for _, file := range []struct {
		path  string
		write func(io.Writer) error
	}{
		{f.report, func(w io.Writer) error { return report.HTML(ctx, w, result) }},
		{f.dot, func(w io.Writer) error { return report.DOT(w, result) }},
		{f.problem, func(w io.Writer) error { return result.Problem().WriteJSON(w) }},
	} {
		if file.path == "" {
			continue
		}
		if err := atomicfile.Write(file.path, file.write); err != nil {
			return err
		}
	}
	switch {
	case f.output == "":
		return nil
	case f.exports():
		return model.SaveONNX(f.output, result.Graph)
	default:
		return model.Save(f.output, result.Graph)
	}
}

func (f *optimizeFlags) exports() bool { return extensionOf(f.output) == ".onnx" }
