package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/profiles"
)

// instructionSets are the values of --isa that each stand for the best of its variants.
var (
	instructionSets = []string{"go", "sse4", "avx2", "avx512", "neon"}
	variants        = []string{"avx2vnni", "avx512vnni", "avx512vbmi", "avx512bf16", "avx512amx", "neondot", "neonbf16"}
)

type targetsRecord struct {
	Contexts map[profiles.Target]map[string][]formats.Format `json:"contexts"`
	Host     hostRecord                                      `json:"host"`
}

type hostRecord struct {
	Target  profiles.Target `json:"target"`
	ISA     string          `json:"isa"`
	ISAs    []string        `json:"isas"`
	Threads int             `json:"threads"`
	// Runs names the instruction set or the GPU of each target that runs here. Lacks says why the others do not.
	Runs  map[profiles.Target]string `json:"runs"`
	Lacks map[profiles.Target]string `json:"lacks"`
}

func targetsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "targets",
		Short:             "List each target's formats, and what this machine can run",
		Example:           "  layoutopt targets\n  layoutopt targets --json",
		Args:              operands,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(cmd *cobra.Command, _ []string) error { return targets(cmd, asJSON) }),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the lists as JSON")
	return cmd
}

func targets(cmd *cobra.Command, asJSON bool) error {
	here, err := examineHost(cmd)
	if err != nil {
		return err
	}
	var text page
	record := targetsRecord{map[profiles.Target]map[string][]formats.Format{}, here}
	for _, target := range profiles.Targets() {
		layouts, err := gopt.NewContext(target)
		if err != nil {
			return err
		}
		record.Contexts[target] = map[string][]formats.Format{}
		for _, kind := range layouts.Kinds() {
			record.Contexts[target][kind] = layouts.Formats(kind)
		}
		if on, ok := here.Runs[target]; ok {
			text.row(fmt.Sprintf("%s: runs here, on %s", target, on))
		} else {
			text.row(fmt.Sprintf("%s: can only be planned here: %s", target, here.Lacks[target]))
		}
		listKinds(&text, layouts)
	}
	if asJSON {
		return writeJSON(cmd.OutOrStdout(), record)
	}
	text.row(fmt.Sprintf("host: %s with %s, %s", here.Target, strings.Join(here.ISAs, ", "), words.Plural(here.Threads, "thread")))
	return text.write(cmd.OutOrStdout())
}

func examineHost(cmd *cobra.Command) (hostRecord, error) {
	best, err := host.Describe(graph.CPU, "", notice.Logger(func(text string) { notify(cmd, text) }))
	if err != nil {
		return hostRecord{}, err
	}
	record := hostRecord{
		Target: best.Target, ISA: best.ISA, Threads: best.Threads,
		Runs: map[profiles.Target]string{best.Target: best.ISA}, Lacks: map[profiles.Target]string{},
	}
	for _, isa := range instructionSets {
		if m, err := host.Describe(graph.CPU, isa, notice.Discard); err == nil && strings.HasPrefix(m.ISA, isa) {
			record.ISAs = append(record.ISAs, isa)
		}
	}
	for _, target := range profiles.Targets() {
		if target == best.Target {
			continue
		}
		if target.Device() == graph.CPU {
			record.Lacks[target] = "the processor is " + runtime.GOARCH
		} else if m, err := host.Describe(target.Device(), "", notice.Discard); err != nil {
			record.Lacks[target] = err.Error()
		} else {
			record.Runs[target] = m.GPU
		}
	}
	return record, nil
}

// listKinds names each run of kinds that have the same formats, a few to a line.
func listKinds(text *page, layouts *gopt.LayoutTransformContext) {
	const kindsPerLine = 4
	for kinds := layouts.Kinds(); len(kinds) > 0; {
		allowed, count := layouts.Formats(kinds[0]), 1
		for count < min(len(kinds), kindsPerLine) && slices.Equal(layouts.Formats(kinds[count]), allowed) {
			count++
		}
		text.row("  "+strings.Join(kinds[:count], ", "), strings.Join(asStrings(allowed), " "))
		kinds = kinds[count:]
	}
	text.row()
}
