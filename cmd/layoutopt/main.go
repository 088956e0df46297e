// Layoutopt plans, runs, times and checks convolutional networks. See "layoutopt help".
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	_ "github.com/layoutopt/layoutopt/dispatch/cuda"
	_ "github.com/layoutopt/layoutopt/dispatch/opencl"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// version is set by the release script. Other builds take theirs from the module.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	os.Exit(execute(ctx, newRootCommand()))
}

func newRootCommand() *cobra.Command {
	info, _ := debug.ReadBuildInfo()
	root := &cobra.Command{
		Use:   "layoutopt",
		Short: "Choose the memory layout and the kernel of every operator in a network, and run it",
		Long: `layoutopt chooses the memory layout and the kernel of every operator in a convolutional network,
so that kernel time plus relayout time is least, and runs the result. MODEL is a .onnx or .yaml file.`,
		Example: `  layoutopt inspect net.onnx
  layoutopt optimize net.onnx
  layoutopt run net.onnx --input photo.jpg`,
		Version:       describeBuild(cmp.Or(info, &debug.BuildInfo{})),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("layoutopt {{.Version}}\n")
	root.AddCommand(inspectCommand(), optimizeCommand(), runCommand(), benchCommand(), verifyCommand(), explainCommand(), sitesCommand(), solveCommand(), targetsCommand(), completionCommand())
	return root
}

// describeBuild returns the version, and the commit if Go recorded one. A build by "go install
// MODULE@VERSION" has none, but then its version is a tag or ends in the commit.
func describeBuild(info *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	text := cmp.Or(version, info.Main.Version, "(devel)")
	if settings["vcs.revision"] == "" {
		return text
	}
	text += fmt.Sprintf(", commit %.12s", settings["vcs.revision"])
	if settings["vcs.modified"] == "true" {
		text += " with changes"
	}
	return text
}

// failure is an error in a command's work. Any other is cobra's or a flag's, and means wrong usage.
type failure struct{ error }

// action makes a function that does a command's work into its RunE.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	guarded := func(cmd *cobra.Command, args []string) (err error) {
		defer panics.Catch(&err)
		return work(cmd, args)
	}
	return func(cmd *cobra.Command, args []string) error {
		if err := guarded(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

func execute(ctx context.Context, root *cobra.Command) (status int) {
	cmd, err := root.ExecuteContextC(ctx)
	failed, isFailure := errors.AsType[failure](err)
	switch {
	case err == nil:
		return 0
	case !isFailure:
		notify(cmd, fmt.Sprintf("%s (see '%s --help')", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath()))
		return exitUsage
	case errors.Is(failed.error, context.Canceled):
		notify(cmd, "interrupted")
	default:
		notify(cmd, withFlags(failed.error))
	}
	return exitFailed
}

// operands accepts exactly the arguments that a command's Use line names.
func operands(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(names):
		return fmt.Errorf("%s is missing", names[len(args)])
	case len(args) > len(names):
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	return nil
}
