// Package randplan makes the optimizer choose random legal plans, for tests.
package randplan

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/profiles"
)

// Costs keeps the kernels and the refusals of model, and gives each site a random cost that
// depends only on the seed and the site. Relayouts come cheap, so plans have many, but no
// way round through another device is worth its two transfers.
// The reference evaluator comes dear, so it is chosen only where there is no kernel.
func Costs(model profiles.CostModel, seed uint64) profiles.CostModel { return random{model, seed} }

type random struct {
	model profiles.CostModel
	seed  uint64
}

func (r random) Restructures() profiles.Restructuring {
	if model, ok := r.model.(profiles.Restructurer); ok {
		return model.Restructures()
	}
	return profiles.Restructuring{}
}

func (r random) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	k, ok := r.model.Kernel(s)
	if !ok {
		return k, false
	}
	site := fmt.Appendln(nil, s.Op.Kind(), s.Format, s.In, s.Out, s.Device, s.From, s.FusedIn, s.FusedOut)
	hash := fnv.New64a()
	hash.Write(site)
	k.Cost = rand.New(rand.NewPCG(r.seed, hash.Sum64())).Float64()
	if s.Op.Kind() != graph.RelayoutKind {
		k.Cost *= 10
	}
	if s.From != s.Device {
		k.Cost++
	}
	if k.Name == profiles.Reference {
		k.Cost += 1000
	}
	return k, true
}

// Everything has a kernel called "any" for every site, fused or not, at a cost of 1.
// Plans made with it run only on the reference evaluator.
type Everything struct{}

// Kernel implements profiles.CostModel.
func (Everything) Kernel(profiles.Site) (profiles.Kernel, bool) {
	return profiles.Kernel{Name: "any", Cost: 1}, true
}
