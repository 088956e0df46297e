package gopt_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// likesNHWC has kernels for NCHW and NHWC, and pools five times as fast in the second.
type likesNHWC struct{}

func (likesNHWC) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	switch {
	case s.FusedIn || s.FusedOut:
		return profiles.Kernel{}, false
	case s.Op.Kind() == graph.RelayoutKind:
		return profiles.Kernel{Name: "copy", Cost: 15}, true
	case s.Format == formats.Plain(formats.NHWC):
		return profiles.Kernel{Name: "fast", Cost: 10}, true
	default:
		return profiles.Kernel{Name: "slow", Cost: 50}, s.Format == formats.Plain(formats.NCHW)
	}
}

func planPooling() *gopt.Result {
	g := &graph.Graph{}
	pool, err := g.Add("pool", opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(2, 2, 0)}, g.AddInput("x", graph.Float32(1, 16, 32, 32)))
	if err != nil {
		log.Fatal(err)
	}
	g.AddOutput(pool.Outputs[0])
	c, err := gopt.NewContext(profiles.X86)
	if err != nil {
		log.Fatal(err)
	}
	r, err := gopt.Optimize(g, c, gopt.Options{Costs: likesNHWC{}})
	if err != nil {
		log.Fatal(err)
	}
	return r
}

func ExampleOptimize() {
	r := planPooling()
	for _, n := range r.Graph.Nodes {
		fmt.Println(n.Name, n.Plan.Format, n.Plan.Kernel, n.Plan.Cost)
	}
	fmt.Println(r.Cost, "against", r.BaseCost, "proven:", r.Optimal)
	// Output:
	// x@NHWC NCHW>NHWC copy 15
	// pool NHWC fast 10
	// pool@NCHW NHWC>NCHW copy 15
	// 40 against 50 proven: true
}

func ExampleResult_Explain() {
	e, err := planPooling().Explain(context.Background(), "pool")
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range e.Choices {
		fmt.Println(c.Format, "costs", c.Cost, "and makes the plan", c.Total)
	}
	for _, out := range e.RuledOut {
		fmt.Println(out.Format, "is out:", out.Reason)
	}
	// Output:
	// NHWC costs 10 and makes the plan 40
	// NCHW costs 50 and makes the plan 50
	// NCHW8 is out: no kernel
	// NCHW16 is out: no kernel
}

func ExampleReadContext() {
	c, err := gopt.ReadContext(strings.NewReader(`
extends: cuda
operators:
  Convolution: [NHWC]
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Formats("Convolution"))
	// Output: [NCHW NCHW4 NDHWC NHWC]
}
