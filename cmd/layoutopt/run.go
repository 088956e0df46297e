package main

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"
)

type runFlags struct {
	inputs inputFlags
	output string
	top    int
	json   bool
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model on arrays or an image",
		Long: `Run a model on arrays or an image. Arrays are keyed by the model's own tensor names, and have its
own shapes and types. Open dimensions come from the inputs.`,
		Example: `  layoutopt run net.onnx --input photo.jpg --top 5
  layoutopt run net.onnx --input in.npz --output out.npz
  layoutopt run net.onnx --input image=photo.jpg --mean 0.485,0.456,0.406 --deviation 0.229,0.224,0.225`,
	}
	var f runFlags
	takeModel(cmd, f.run)
	f.inputs.addTo(cmd)
	outputFlag(cmd, &f.output, "write the outputs to `FILE`: .npz or .json, or for one output .npy or .png", "npz", "npy", "json", "png")
	parsedFlag(cmd, &f.top, "top", "print the `K` largest values of each output, with the model's class names if it has them", parseCount)
	cmd.Flags().BoolVar(&f.json, "json", false, "print the outputs' values, or with --top the largest, as JSON")
	return cmd
}

func (f *runFlags) run(j *job, _ []string) error {
	if err := checkOutputCount(j, f.output); err != nil {
		return err
	}
	w, err := f.inputs.load(j, false, f.output)
	if err != nil {
		return err
	}
	defer w.Close()
	if extensionOf(f.output) == ".png" && !w.Outputs()[0].Dynamic {
		if _, err := planesOf(w.Outputs()[0].Shape); err != nil {
			return inFile(f.output, err)
		}
	}
	if j.hasRandomWeights {
		notify(j.cmd, j.path()+" was made with no weights file, so its weights are random")
	}
	for _, placement := range w.placements {
		notify(j.cmd, placement)
	}
	outputs := w.NewOutputs()
	if err := w.RunInto(j.cmd.Context(), w.inputs, outputs); err != nil {
		return inFile(j.path(), err)
	}
	if f.output != "" {
		if err := f.write(j, w.Outputs(), outputs); err != nil {
			return err
		}
	}
	switch {
	case f.top > 0:
		return f.printTop(j, w, outputs)
	case f.json:
		return writeValues(j.cmd.OutOrStdout(), w.Outputs(), outputs)
	case f.output != "":
		return nil
	}
	var summary page
	for i, port := range w.Outputs() {
		summary.row(port.Name, port.DType.String(), outputs[i].Shape.String(), describeRange(outputs[i].Float64s()))
	}
	return summary.write(j.cmd.OutOrStdout())
}

func describeRange(values []float64) string {
	low, high, nans := math.Inf(1), math.Inf(-1), 0
	for _, value := range values {
		if math.IsNaN(value) {
			nans++
		} else {
			low, high = min(low, value), max(high, value)
		}
	}
	switch {
	case len(values) == 0:
		return "empty"
	case nans == len(values):
		return "all NaN"
	case nans > 0:
		return fmt.Sprintf("%.6g to %.6g, and %d NaN", low, high, nans)
	}
	return fmt.Sprintf("%.6g to %.6g", low, high)
}
