package report

import (
	"io"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

type planRecord struct {
	Target            string                 `json:"target"`
	Cost              float64                `json:"cost_us"`
	BaseCost          *float64               `json:"base_cost_us"`
	LowerBound        float64                `json:"lower_bound_us"`
	Optimal           bool                   `json:"optimal"`
	Relayouts         int                    `json:"relayouts"`
	PeakBytes         int64                  `json:"peak_bytes"`
	PeakBytesByDevice map[graph.Device]int64 `json:"peak_bytes_by_device"`
	memoryRecord
	Frontier    []tradeoffRecord  `json:"frontier,omitempty"`
	LeftOut     []string          `json:"left_out"`
	Inputs      []portRecord      `json:"inputs"`
	Outputs     []portRecord      `json:"outputs"`
	Nodes       []nodeRecord      `json:"nodes"`
	Dimensions  []dimensionRecord `json:"dimensions,omitempty"`
	Conditions  []string          `json:"conditions,omitempty"`
	Classes     []planRecord      `json:"classes,omitempty"`
	Differences []nodeDifference  `json:"differences,omitzero"`
}

type dimensionRecord struct {
	Name string `json:"name"`
	Min  int    `json:"min"`
	Max  int    `json:"max"`
	Step int    `json:"step"`
}

type portRecord struct {
	Port string `json:"port"`
	valueRecord
}

type valueRecord struct {
	Name      string         `json:"name"`
	Shape     []int          `json:"shape"`
	Extents   []string       `json:"extents,omitempty"`
	Dynamic   bool           `json:"dynamic,omitempty"` // an extent of 0 is then open
	DType     formats.DType  `json:"dtype"`
	Scale     float32        `json:"scale,omitempty"`
	ZeroPoint *int32         `json:"zero_point,omitempty"`
	Format    formats.Format `json:"format"`
	Device    graph.Device   `json:"device"`
	Bytes     int            `json:"bytes"`
}

func valueRecordOf(v *graph.Value) valueRecord {
	record := valueRecord{Name: v.Name, Shape: append([]int{}, v.Shape...), DType: v.DType, Format: v.Format, Device: v.Device, Bytes: v.Bytes(), Dynamic: v.Dynamic}
	if v.IsQuantized() {
		record.Scale, record.ZeroPoint = v.Scale, &v.ZeroPoint
	}
	return record
}

func portRecordOf(p graph.Port) portRecord { return portRecord{p.Name, valueRecordOf(p.Value)} }

type nodeRecord struct {
	Name         string         `json:"name"`
	Op           string         `json:"op"`
	Format       string         `json:"format"`
	DType        formats.DType  `json:"dtype"`
	Device       graph.Device   `json:"device"`
	Kernel       string         `json:"kernel"`
	Cost         float64        `json:"cost_us"`
	Fused        bool           `json:"fused,omitempty"`
	Folded       []string       `json:"folded,omitempty"`
	WeightFormat formats.Format `json:"weight_format,omitempty"`
	WeightBytes  int64          `json:"weight_bytes"`
	Inputs       []valueRecord  `json:"inputs"`
	Outputs      []valueRecord  `json:"outputs"`
	Bodies       []bodyRecord   `json:"bodies,omitempty"`
}

type bodyRecord struct {
	Inputs  []portRecord `json:"inputs"`
	Outputs []portRecord `json:"outputs"`
	Nodes   []nodeRecord `json:"nodes"`
}

// JSON writes the plan's figures, its ports and every node, with the values that join them.
// A node has "fused" if its result passes straight
// into the next. "base_cost_us" is null if there is no plan in the base format.
//
// A plan for ranges has "dimensions", such a record for each of its "classes", and their "differences". Its other keys
// are those of the largest class. A "shape" is at a class's typical size, and an open one has "extents" as text.
func JSON(w io.Writer, r *gopt.Result) (err error) {
	defer panics.Catch(&err)
	if err := check(w, r); err != nil {
		return err
	}
	return writeJSON(w, wholeRecordOf(r))
}

func wholeRecordOf(r *gopt.Result) planRecord {
	if r.Classes == nil {
		return planRecordOf(r)
	}
	classes := lists.Map(r.Classes, classRecordOf)
	record := classes[len(classes)-1]
	record.Dimensions, record.Classes, record.Differences = lists.Map(r.Graph.Ranges, dimensionRecordOf), classes, differencesOf(r)
	record.Optimal = !slices.ContainsFunc(classes, func(class planRecord) bool { return !class.Optimal })
	return record
}

func dimensionRecordOf(r graph.Range) dimensionRecord { return dimensionRecord(r) }

func classRecordOf(c gopt.Class) planRecord {
	record := planRecordOf(c.Result)
	record.Dimensions, record.Conditions = lists.Map(c.Plan.Ranges, dimensionRecordOf), lists.Map(c.Plan.Conditions, formats.ExtentText)
	open := func(record *valueRecord, v *graph.Value) {
		if v.Shape.IsOpen() {
			record.Extents = lists.Map(v.Shape, formats.ExtentText)
		}
	}
	for i, port := range c.Plan.Inputs {
		open(&record.Inputs[i].valueRecord, port.Value)
	}
	for i, port := range c.Plan.Outputs {
		open(&record.Outputs[i].valueRecord, port.Value)
	}
	for i, n := range c.Plan.Nodes {
		record.Nodes[i].Op = n.Op.Kind()
		for k, v := range n.Inputs {
			open(&record.Nodes[i].Inputs[k], v)
		}
		for k, v := range n.Outputs {
			open(&record.Nodes[i].Outputs[k], v)
		}
	}
	return record
}

func planRecordOf(r *gopt.Result) planRecord {
	weights := r.NodeWeightBytes()
	record := planRecord{
		memoryRecord: memoryRecordOf(r.Memory()),
		Target:       r.Graph.Target, Cost: r.Cost, LowerBound: r.LowerBound, Optimal: r.Optimal,
		Relayouts: r.Relayouts(), PeakBytes: r.PeakBytes(), PeakBytesByDevice: map[graph.Device]int64{graph.CPU: r.PeakBytes(graph.CPU)},
		LeftOut: append([]string{}, r.LeftOut...), Inputs: lists.Map(r.Graph.Inputs, portRecordOf), Outputs: lists.Map(r.Graph.Outputs, portRecordOf),
	}
	if !math.IsInf(r.BaseCost, 1) {
		record.BaseCost = &r.BaseCost
	}
	var nodeRecordOf func(*graph.Node) nodeRecord
	bodyRecordOf := func(g *graph.Graph) bodyRecord {
		return bodyRecord{lists.Map(g.Inputs, portRecordOf), lists.Map(g.Outputs, portRecordOf), lists.Map(g.Nodes, nodeRecordOf)}
	}
	nodeRecordOf = func(n *graph.Node) nodeRecord {
		if _, ok := record.PeakBytesByDevice[n.Plan.Device]; !ok {
			record.PeakBytesByDevice[n.Plan.Device] = r.PeakBytes(n.Plan.Device)
		}
		return nodeRecord{
			n.Name, n.Op.Kind(), n.Plan.Format.String(), dtype(n), n.Plan.Device, n.Plan.Kernel, n.Plan.Cost, fusesOut(n),
			r.Folded[n.Name], n.Plan.WeightFormat, weights[n.Name], lists.Map(n.Inputs, valueRecordOf), lists.Map(n.Outputs, valueRecordOf),
			lists.Map(n.Bodies(), bodyRecordOf),
		}
	}
	record.Nodes = lists.Map(r.Graph.Nodes, nodeRecordOf)
	return record
}
