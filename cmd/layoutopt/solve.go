package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

type solutionRecord struct {
	Cost       float64        `json:"cost"`
	LowerBound float64        `json:"lower_bound"`
	Bytes      int64          `json:"bytes,omitzero"`
	Optimal    bool           `json:"optimal"`
	Choices    map[string]int `json:"choices"`
}

func solveCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "solve PROBLEM.json",
		Short: "Solve a bare layout problem, for compilers that bring their own costs",
		Example: `  layoutopt optimize net.onnx --problem problem.json
  layoutopt solve problem.json --json`,
		Args:              operands,
		ValidArgsFunction: filesEndingIn("json"),
		RunE:              action(func(cmd *cobra.Command, args []string) error { return solve(cmd, args[0], asJSON) }),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the solution as JSON")
	return cmd
}

func solve(cmd *cobra.Command, path string, asJSON bool) error {
	problem, err := readFile(path, solver.ReadProblem)
	if err != nil {
		return err
	}
	for _, notice := range problem.Notices() {
		notify(cmd, path+": "+notice)
	}
	solution, err := solver.SolveContext(cmd.Context(), problem, solver.Options{})
	if err != nil {
		return inFile(path, err)
	}
	if !asJSON {
		return describeSolution(problem, solution).write(cmd.OutOrStdout())
	}
	record := solutionRecord{solution.Cost, solution.LowerBound, solution.Bytes, solution.Optimal, map[string]int{}}
	for i, n := range problem.Nodes {
		record.Choices[n.Name] = solution.Choices[i]
	}
	return writeJSON(cmd.OutOrStdout(), record)
}

func describeSolution(p *solver.Problem, s *solver.Solution) *page {
	cost := func(c float64) string { return strconv.FormatFloat(c, 'f', -1, 64) }
	labels := func(indices []int) string { return strings.Join(lists.Pick(p.Labels, indices), ",") }
	var text page
	text.row("node", "choice", "reads", "writes", "cost")
	for i, n := range p.Nodes {
		choice := n.Choices[s.Choices[i]]
		text.row(n.Name, strconv.Itoa(s.Choices[i]), labels(choice.Inputs), labels(choice.Outputs), cost(choice.Cost))
	}
	text.row()
	for i, tree := range s.Relayouts {
		for _, r := range tree {
			text.row("relayout", p.Tensors[i].Name, p.Labels[r.From]+">"+p.Labels[r.To], cost(r.Cost))
		}
	}
	if p.MaxBytes != nil {
		text.row(fmt.Sprintf("%d bytes of at most %d", s.Bytes, *p.MaxBytes))
	}
	if s.Optimal {
		text.row(fmt.Sprintf("cost %s, proven optimal", cost(s.Cost)))
	} else {
		text.row(fmt.Sprintf("cost %s; no plan costs less than %s", cost(s.Cost), cost(s.LowerBound)))
	}
	return &text
}
