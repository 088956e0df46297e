package main

import (
	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/gopt/report"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain MODEL NODE",
		Short: "Show a node's choices, what each would cost the whole plan, and why others were ruled out",
		Long: `Show a node's choices, what each would cost the whole plan, and why others were ruled out.
"optimize --json" lists the nodes. One from an ONNX model is named after its first output.`,
		Example: `  layoutopt explain net.onnx /features/conv1/Conv_output_0
  layoutopt explain net.yaml stem@NHWC --target arm`,
	}
	takeModel(cmd, explain)
	return cmd
}

func explain(j *job, args []string) error {
	if err := j.checkOutputs(nil, nil); err != nil {
		return err
	}
	result, err := j.optimize()
	if err != nil {
		return err
	}
	return inFile(j.path(), report.Explain(j.cmd.Context(), j.cmd.OutOrStdout(), result, args[1]))
}
