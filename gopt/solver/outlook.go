package solver

import "slices"

// tilts are the parts of the rate that an outlook adds to it. Most are small, as the rest of a plan
// seldom needs a rate far from that of the whole.
var tilts = [...]float64{-1, -0x1p-1, -0x1p-2, -0x1p-3, -0x1p-4, -0x1p-5, -0x1p-7, 0x1p-7, 0x1p-5, 0x1p-4, 0x1p-3, 0x1p-2, 0x1p-1, 1, 4}

// An outlook is what the nodes from some point on are sure to add to a path.
type outlook struct {
	slack      float64 // that their regions cannot avoid
	leastBytes int64
	// tilted holds, for each tilt, the least that their choices' slack and the further charge for their bytes add up to.
	tilted [len(tilts)]float64
}

// bound returns the least slack and charge for unused bytes that the nodes add, if they have so much room.
// Each tilt gives a Lagrangian bound on that, with the nodes taken apart from their tensors.
func (o *outlook) bound(room int64, rate float64) float64 {
	bound, charge := o.slack, rate*float64(room)
	for i, tilt := range tilts {
		tilted := o.tilted[i] - float64(tilt*charge)
		if tilted > bound {
			bound = tilted
		}
	}
	return bound
}

// outlooks returns one for each node and for the end. It leaves out choices whose slack is over limit.
func (s *solver) outlooks(limit float64) []outlook {
	outlooks := make([]outlook, len(s.nodes)+1)
	for i := range slices.Backward(s.nodes) {
		n, o := &s.nodes[i], &outlooks[i]
		o.leastBytes = maxTotalBytes
		fill(o.tilted[:], inf)
		floor := least(n.costs)
		for c, choice := range s.problem.Nodes[n.index].Choices {
			slack := n.costs[c] - floor
			if slack > max(limit, 0) {
				continue
			}
			o.leastBytes = min(o.leastBytes, choice.Bytes)
			for j, tilt := range tilts {
				o.tilted[j] = min(o.tilted[j], slack+float64(tilt*s.charge(choice.Bytes)))
			}
		}
		after := &outlooks[i+1]
		o.slack, o.leastBytes = after.slack+s.status[i].slack, o.leastBytes+after.leastBytes
		addRows(o.tilted[:], o.tilted[:], after.tilted[:])
	}
	s.steps += int64(len(tilts) * s.choiceCount)
	return outlooks
}
