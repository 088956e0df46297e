package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/model"
)

// completionCommand takes the place of cobra's own, which has no example and lets an unknown shell pass.
func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for bash, zsh, fish or powershell",
		Example: `  source <(layoutopt completion bash)
  layoutopt completion fish > ~/.config/fish/completions/layoutopt.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.MatchAll(operands, cobra.OnlyValidArgs),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			root, w := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(w, true)
			case "zsh":
				return root.GenZshCompletion(w)
			case "fish":
				return root.GenFishCompletion(w, true)
			default:
				return root.GenPowerShellCompletionWithDesc(w)
			}
		}),
	}
}

// nodeNames offers the model's nodes that start with what was typed, each with a suffix and described by its kind.
func nodeNames(path, typed, suffix string) (names []cobra.Completion) {
	m, err := model.Open(path)
	if err != nil {
		return nil // the command will say why
	}
	for _, n := range m.Nodes() {
		// The shell reads a line for each, with a tab ahead of the description.
		if strings.HasPrefix(n.Name, typed) && words.Printable(n.Name) == n.Name && n.Kind != "Constant" {
			names = append(names, cobra.CompletionWithDesc(n.Name+suffix, words.Printable(n.Kind)))
		}
	}
	return names
}

func completePin(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nodeNames(args[0], typed, "="), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
