package profiles_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// This asks what an AVX2 core has for one convolution, in NHWC.
func ExampleAnalyticModel_Kernels() {
	analytic, err := profiles.Analytic(profiles.Machine{Target: profiles.X86, ISA: "avx2"})
	if err != nil {
		log.Fatal(err)
	}
	conv := opr.Conv{Window: opr.Square(3, 1, 1), Groups: 1}
	conv.Weight = graph.NewTensor(graph.Float32(64, 64, 3, 3))
	x := graph.Float32(1, 64, 56, 56).In(formats.NHWC)
	site := profiles.Site{
		Op: opr.Convolution{Conv: conv}, Format: formats.Plain(formats.NHWC),
		In: []graph.Type{x}, Out: []graph.Type{x}, Device: graph.CPU, From: graph.CPU,
	}
	for _, k := range analytic.Kernels(site) { // the cheapest first
		family, _, _ := strings.Cut(k.Name, "/")
		fmt.Println(family)
	}
	// Output:
	// winograd4
	// winograd2
	// direct
}

// byBytes prices every site by the bytes that it writes, at 10 GB/s, and has only NHWC.
type byBytes struct{}

func (byBytes) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	return profiles.Kernel{Name: "dma", Cost: float64(s.Out[0].Bytes()) / 10e3}, s.Format.Out == formats.NHWC
}

func ExampleCostModel() {
	var costs profiles.CostModel = byBytes{}
	x := graph.Float32(1, 10, 50, 50)
	fmt.Println(costs.Kernel(profiles.Site{
		Op: opr.Relayout{}, Format: formats.OprFormat{In: formats.NCHW, Out: formats.NHWC},
		In: []graph.Type{x}, Out: []graph.Type{x.In(formats.NHWC)},
	}))
	// Output: {dma 10 0} true
}
