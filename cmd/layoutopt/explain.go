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
NODE is one of the model's, as Netron names it, or one of the plan's, as "optimize --json" lists them.`,
		Example: `  layoutopt explain net.onnx /features/conv1/Conv
  layoutopt explain net.yaml stem@NHWC --target arm`,
	}
	takeModel(cmd, explain)
	completeModel := cmd.ValidArgsFunction
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 1 {
			return nodeNames(args[0], typed, ""), cobra.ShellCompDirectiveNoFileComp
		}
		return completeModel(cmd, args, typed)
	}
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
