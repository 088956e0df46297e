package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/model"
)

type inspectRecord struct {
	Inputs        []portRecord        `json:"inputs"`
	Outputs       []portRecord        `json:"outputs"`
	Opsets        map[string]int      `json:"opsets"`
	Target        string              `json:"target,omitempty"`
	Metadata      map[string]string   `json:"metadata"`
	WeightBytes   int64               `json:"weight_bytes"`
	RandomWeights bool                `json:"random_weights"`
	Operators     map[string]int      `json:"operators"`
	Unsupported   []unsupportedRecord `json:"unsupported"`
	MissingFiles  []string            `json:"missing_files"`
}

type portRecord struct {
	Name       string   `json:"name"`
	Type       string   `json:"dtype"`
	Shape      []int    `json:"shape"`
	Dimensions []string `json:"dimensions,omitempty"`
	Optional   bool     `json:"optional,omitempty"`
}

type unsupportedRecord struct {
	What  string `json:"what"`
	Where string `json:"where"`
}

func inspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's inputs, outputs, metadata and operators, even if it cannot be run",
		Example: `  layoutopt inspect net.onnx
  layoutopt inspect net.onnx --json`,
		Args:              operands,
		ValidArgsFunction: filesEndingIn("onnx", "yaml", "yml", "json"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			summary, err := model.Inspect(args[0])
			if err != nil {
				return err
			}
			record := recordOf(summary)
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), record)
			}
			return record.page().write(cmd.OutOrStdout())
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print it all as JSON")
	return cmd
}

// recordOf gives empty lists and objects, where JSON would otherwise have null.
func recordOf(s *model.Summary) inspectRecord {
	record := func(p model.PortSummary) portRecord { return portRecord(p) }
	r := inspectRecord{
		Inputs: lists.Map(s.Inputs, record), Outputs: lists.Map(s.Outputs, record), Opsets: map[string]int{}, Target: s.Target, Metadata: map[string]string{}, WeightBytes: s.WeightBytes, RandomWeights: s.RandomWeights,
		Unsupported: lists.Map(s.Unsupported, func(u model.Unsupported) unsupportedRecord { return unsupportedRecord(u) }),
		Operators:   s.Operators, MissingFiles: append([]string{}, s.MissingFiles...),
	}
	for domain, version := range s.Opsets {
		r.Opsets[cmp.Or(domain, "ai.onnx")] = version
	}
	maps.Copy(r.Metadata, s.Metadata)
	return r
}

func (r inspectRecord) page() *page {
	var text page
	// Old exporters list every weight as an optional input.
	const mostOptional = 8
	optional := slices.DeleteFunc(slices.Clone(r.Inputs), func(p portRecord) bool { return !p.Optional })
	for _, port := range r.Inputs {
		if !port.Optional {
			text.row(port.cells("input")...)
		} else if len(optional) <= mostOptional {
			text.row(port.cells("optional")...)
		}
	}
	for _, port := range r.Outputs {
		text.row(port.cells("output")...)
	}
	text.row()
	if len(optional) > mostOptional {
		text.row("optional", words.Plural(len(optional), "input")+" with default values")
	}
	for _, domain := range slices.Sorted(maps.Keys(r.Opsets)) {
		text.row("opset", fmt.Sprint(domain, " ", r.Opsets[domain]))
	}
	if r.Target != "" {
		text.row("plan", "for "+r.Target)
	}
	if r.RandomWeights {
		text.row("weights", "random placeholders: they can be planned and timed, but the results mean nothing")
	} else {
		text.row("weights", words.Bytes(float64(r.WeightBytes)))
	}
	for _, key := range slices.Sorted(maps.Keys(r.Metadata)) {
		const longest = 100
		value := []rune(strings.Join(strings.Fields(r.Metadata[key]), " "))
		if len(value) > longest {
			value = append(value[:longest], []rune("...")...)
		}
		text.row("metadata", key+": "+string(value))
	}
	text.row()
	commonest := func(a, b string) int { return cmp.Or(r.Operators[b]-r.Operators[a], cmp.Compare(a, b)) }
	for _, kind := range slices.SortedFunc(maps.Keys(r.Operators), commonest) {
		text.row(kind, strconv.Itoa(r.Operators[kind]))
	}
	if len(r.Unsupported)+len(r.MissingFiles) > 0 {
		text.row()
	}
	for _, u := range r.Unsupported {
		text.row("unsupported", fmt.Sprintf("%s (at %q)", u.What, u.Where))
	}
	for _, name := range r.MissingFiles {
		text.row("missing file", name)
	}
	return &text
}

func (p portRecord) cells(role string) []string {
	extents := make([]string, len(p.Shape))
	for axis, extent := range p.Shape {
		extents[axis] = strconv.Itoa(extent)
		if extent < 0 {
			extents[axis] = "?"
		}
		if p.Dimensions != nil {
			extents[axis] = cmp.Or(p.Dimensions[axis], extents[axis])
		}
	}
	shape := "[" + strings.Join(extents, ", ") + "]"
	if p.Shape == nil {
		shape = "?"
	}
	return []string{role, p.Name, cmp.Or(p.Type, "?"), shape}
}
