package statemonitor

// How far a joint may stray from where it was in a state: shares of its span in
// that state and of its span overall.
const zoneMargin, zoneSlack = 0.5, 0.15

// A zone is where each joint may be in one state, as {low, high}. Zones catch
// what looks like a legal state but happens in the wrong place, such as taking
// the part home: to the classifier, that is still carrying.
type zone [][2]float64

func learnZones(runs []Run, task Task, scales []scale) []zone {
	visits := make([][]Run, len(task.States))
	for _, run := range runs {
		for from, to := range run.Visits() {
			visits[run.States[from]-1] = append(visits[run.States[from]-1], run.Slice(from, to))
		}
	}
	zones := make([]zone, len(visits))
	for s := range zones {
		for j, l := range learnRanges(visits[s]) {
			margin := zoneMargin*(l.Max-l.Min) + zoneSlack*scales[j].Span
			zones[s] = append(zones[s], [2]float64{l.Min - margin, l.Max + margin})
		}
	}
	return zones
}

// check returns an alert for the first joint outside the zone, if any.
func (z zone) check(position []float64) Verdict {
	for j, q := range position {
		if q < z[j][0] || q > z[j][1] {
			return Verdict{Alert: OutOfPlace, Joint: j, Value: q, Limit: clamp(q, z[j][0], z[j][1])}
		}
	}
	return Verdict{}
}

// checkZones alerts if the position suits no state that the arm may be in.
func checkZones(zones []zone, order *tracker, position []float64) (verdict Verdict) {
	for s, z := range zones {
		if order.doubt[s] >= 1 {
			continue
		}
		v := z.check(position)
		if v.Alert == NoAlert {
			return v
		}
		if verdict.From == 0 || order.doubt[s] < order.doubt[verdict.From-1] {
			verdict, verdict.From = v, State(s+1)
		}
	}
	return verdict
}
