package tune

// record keeps each node's time as a share of the baseline's in the same round, so that a
// machine whose speed drifts gives times that still compare.
func (t *tuner) record(trials []*trial) {
	baseline := trials[0]
	if t.baselineTime == 0 {
		t.baselineTime = t.firstBaselineTime(baseline)
	}
	samples := map[[2]string][]float64{}
	for _, tr := range trials {
		for _, s := range t.sites(tr.graph) {
			key := [2]string{s.signature, tr.graph.Nodes[s.node].Plan.Kernel}
			samples[key] = append(samples[key], t.baselineTime*ratio(tr.nodes[s.node], baseline.totals))
		}
	}
	for key, times := range samples {
		if earlier, ok := t.records.Sites[key[0]][key[1]]; ok {
			times = append(times, earlier)
		}
		t.records.add(key[0], key[1], float64(float32(median(times))))
	}
}

// firstBaselineTime returns the baseline's time, on the scale of the times that the profile already has.
func (t *tuner) firstBaselineTime(baseline *trial) float64 {
	then, now, total := 0.0, 0.0, median(baseline.totals)
	for _, s := range t.sites(baseline.graph) {
		if earlier, ok := t.records.Sites[s.signature][baseline.graph.Nodes[s.node].Plan.Kernel]; ok {
			then, now = then+earlier, now+median(baseline.nodes[s.node])
		}
	}
	if now < total/4 || then == 0 {
		return total
	}
	return total * then / now
}
