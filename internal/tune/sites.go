package tune

import (
	"crypto/sha256"
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

// site is a node of a plan that has a kernel to time.
type site struct {
	profiles.Site
	node      int
	signature string
}

func (t *tuner) sites(g *graph.Graph) (sites []site) {
	inPlace := lower.Share(g, nil).InPlace
	for i, n := range g.Nodes {
		s := profiles.SiteOf(n)
		s.Precision, s.InPlace = g.Precision, inPlace[n]
		if n.Plan.Kernel != profiles.View {
			signature := t.analytic.Signature(s)
			if signature != "" {
				sites = append(sites, site{s, i, signature})
			}
		}
	}
	return sites
}

// modelKey tells apart whatever could be tuned to a different plan.
func (t *tuner) modelKey() string {
	text := fmt.Append(nil, t.pass.Prefer, t.layouts.BaseFormat(), t.layouts.TensorFormats())
	for _, kind := range t.layouts.Kinds() {
		text = fmt.Append(text, kind, t.layouts.Formats(kind))
	}
	for _, s := range t.sites(t.untuned.Graph) {
		text = fmt.Append(text, s.node, s.signature)
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}
