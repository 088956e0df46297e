package main

import (
	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt"
)

func sitesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sites MODEL",
		Short: "List, as CSV, every choice that a table of your own costs can price",
		Long: `List, as CSV, every choice that a table of your own costs can price.
Fill in cost_us wherever you have a kernel, and hand the file back with --costs.`,
		Example: `  layoutopt sites net.onnx --context npu.yaml > costs.csv
  layoutopt optimize net.onnx --context npu.yaml --costs costs.csv`,
	}
	takeModel(cmd, sites)
	return cmd
}

func sites(j *job, _ []string) error {
	bar := newProgressBar(j.cmd)
	defer bar.clear()
	options, err := j.options(bar)
	if err != nil {
		return err
	}
	return layoutopt.WriteSites(j.cmd.Context(), j.cmd.OutOrStdout(), j.model, options...)
}
