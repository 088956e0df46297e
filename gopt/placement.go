package gopt

import "github.com/layoutopt/layoutopt/internal/base/suggest"

// Placement says which nodes may run on the CPU, where a context has another device.
type Placement string

// The placements.
const (
	// OnDevice keeps a node on the context's device whenever it has a kernel there and does some work.
	OnDevice Placement = "device"
	// ByCost offers every node on the CPU too, in every available format. The cost model must heed Site.Device.
	ByCost Placement = "cost"
)

func (p Placement) check() error {
	if p != OnDevice && p != ByCost {
		return suggest.Unknown("placement", p, []Placement{OnDevice, ByCost})
	}
	return nil
}
