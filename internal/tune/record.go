package tune

// record keeps each node's time as a share of the yardstick's in the same turn, so that a
// machine whose speed drifts gives times that still compare.
func (t *tuner) record(trials []*trial) {
	yardstick := trials[0]
	if t.yard == 0 {
		t.yard = t.firstYard(yardstick)
	}
	samples := map[[2]string][]float64{}
	for _, tr := range trials {
		for _, s := range t.sites(tr.graph) {
			key := [2]string{s.signature, tr.graph.Nodes[s.node].Plan.Kernel}
			samples[key] = append(samples[key], t.yard*ratio(tr.nodes[s.node], yardstick.totals))
		}
	}
	for key, times := range samples {
		if earlier, ok := t.records.Sites[key[0]][key[1]]; ok {
			times = append(times, earlier)
		}
		t.records.add(key[0], key[1], float64(float32(median(times))))
	}
}

// firstYard returns the yardstick's time, on the scale of the times that the profile already has.
func (t *tuner) firstYard(yardstick *trial) float64 {
	then, now, total := 0.0, 0.0, median(yardstick.totals)
	for _, s := range t.sites(yardstick.graph) {
		if earlier, ok := t.records.Sites[s.signature][yardstick.graph.Nodes[s.node].Plan.Kernel]; ok {
			then, now = then+earlier, now+median(yardstick.nodes[s.node])
		}
	}
	if now < total/4 || then == 0 {
		return total
	}
	return total * then / now
}
