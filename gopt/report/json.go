package report

import (
	"encoding/json"
	"io"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
)

type planRecord struct {
	Target     string       `json:"target"`
	Cost       float64      `json:"cost_us"`
	BaseCost   *float64     `json:"base_cost_us"`
	LowerBound float64      `json:"lower_bound_us"`
	Optimal    bool         `json:"optimal"`
	Relayouts  int          `json:"relayouts"`
	Nodes      []nodeRecord `json:"nodes"`
}

type nodeRecord struct {
	Name   string        `json:"name"`
	Op     string        `json:"op"`
	Format string        `json:"format"`
	DType  formats.DType `json:"dtype"`
	Device graph.Device  `json:"device"`
	Kernel string        `json:"kernel"`
	Cost   float64       `json:"cost_us"`
	Fused  bool          `json:"fused,omitempty"`
}

// JSON writes the plan's figures and every node. A node has "fused" if its result passes straight
// into the next. "base_cost_us" is null if there is no plan in the base format.
func JSON(w io.Writer, r *gopt.Result) error {
	if err := check(w, r); err != nil {
		return err
	}
	record := planRecord{
		Target: r.Graph.Target, Cost: r.Cost, LowerBound: r.LowerBound, Optimal: r.Optimal,
		Relayouts: r.Relayouts(), Nodes: make([]nodeRecord, len(r.Graph.Nodes)),
	}
	if !math.IsInf(r.BaseCost, 1) {
		record.BaseCost = &r.BaseCost
	}
	for i, n := range r.Graph.Nodes {
		record.Nodes[i] = nodeRecord{n.Name, n.Op.Kind(), n.Plan.Format.String(), dtype(n), n.Plan.Device, n.Plan.Kernel, n.Plan.Cost, fusesOut(n)}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(record)
}
