package profiles

import "github.com/layoutopt/layoutopt/graph"

// Analytic returns the cost model that predicts times from m's embedded description.
func Analytic(m Machine) (CostModel, error) {
	if _, err := ParseTarget(string(m.Target)); err != nil {
		return nil, err
	}
	return traffic{}, nil
}

type traffic struct{}

func (traffic) Kernel(s Site) (Kernel, bool) {
	bytes := 0
	for _, types := range [][]graph.Type{s.In, s.Out} {
		for _, t := range types {
			bytes += t.Bytes()
		}
	}
	return Kernel{Reference, float64(bytes) / 1e4}, !s.FusedIn && !s.FusedOut
}
