package features

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"icsdqn/record"
)

// These bound the cost of relations, however many points a site has: a Record
// takes at most websPerSpan*webPoints*2*maxTerms multiplications.
const (
	maxWebs     = 32
	websPerSpan = 3
	webPoints   = 64
	maxTerms    = 12
	// maxProducts is the terms of two factors that are tried, over all Webs.
	maxProducts = 256
	// fittedRows is the most Records that a Web's relations are fitted to.
	fittedRows = 8192
)

const (
	// Relations need this many Records, and each of their points must have
	// swung this often: any two slow curves look related for a while.
	relationEvidence = 1000
	swingEvidence    = 20
	switchEvidence   = 4
	// accuracy is the error of a good transmitter, as a share of its largest
	// reading. No relation may count on more, or rounding would break it.
	accuracy = 0.001
	// A limit lies by limitMargin beyond all but one Record in beyondLimit.
	limitMargin, beyondLimit = 1.3, 200
)

// A webStudy learns one Web.
type webStudy struct {
	webHistory
	block *Block
	// predicted is how many of the points, the first, may be. The rest are
	// switches that seldom move, and only help to predict.
	predicted int
	records   []*record.Record
}

// findRelations adds Webs to the blocks of readings.
func findRelations(profile *Profile, windows []record.Window) {
	if !profile.Mature() {
		return
	}
	studies := webStudies(profile, windows)
	for _, s := range studies {
		if s.fit(maxProducts / len(studies)); len(s.Relations) == 0 {
			continue
		}
		s.calibrate()
		s.block.Webs = append(s.block.Webs, *s.Web)
		for _, r := range s.Relations {
			p := s.points[r.Point]
			p.Related = p.Kind == Analog && p.Habits != nil
		}
	}
}

func webStudies(profile *Profile, windows []record.Window) (studies []*webStudy) {
	series := map[exchangeID][]*record.Record{}
	var order []exchangeID
	for r := range normal(windows) {
		if id := exchangeOf(r); r.Reply && r.Faults == 0 && len(r.Values) > 1 && hasValues(r) {
			if series[id] = append(series[id], r); len(series[id]) == relationEvidence {
				order = append(order, id)
			}
		}
	}
	for _, id := range order {
		records := series[id]
		block, span := profile.block(blockOf(records[0])), records[0].Span()
		if slices.ContainsFunc(studies, func(s *webStudy) bool { return s.block == block && s.Span == span }) {
			continue // another client reads the same
		}
		// Neighbours in a register map are the likeliest to be related.
		points, switches := block.swinging(records)
		for points := range slices.Chunk(points[:min(len(points), websPerSpan*webPoints)], webPoints) {
			predicted := len(points)
			if predicted < 2 {
				continue
			}
			points = append(points, switches[:min(len(switches), webPoints-predicted)]...)
			w := &Web{Span: span}
			for _, p := range points {
				w.Addresses = append(w.Addresses, p.Address)
			}
			studies = append(studies, &webStudy{webHistory{Web: w, points: points, values: make([]float64, 2*len(points))}, block, predicted, records})
		}
	}
	slices.SortStableFunc(studies, func(a, b *webStudy) int { return cmp.Compare(b.predicted, a.predicted) })
	return studies[:min(len(studies), maxWebs)]
}

// swinging returns the points of the Records that often went from well under
// their mean to well over it, or back, and the switches that did so less often.
func (b *Block) swinging(records []*record.Record) (points, switches []*Point) {
	span, stride := records[0].Span(), 1+len(records)/fittedRows
	from, to := b.touched(span)
	var values []float64
	for i := from; i < to; i++ {
		p := &b.Points[i]
		if p.Changes < switchEvidence || p.Kind == Counter || p.Exotic&notFinite != 0 || p.Address < span.Start || p.end() > span.End() {
			continue
		}
		values = values[:0]
		for j := 0; j < len(records); j += stride {
			values = append(values, p.read(span, records[j].Values, 0))
		}
		mean, deviation := stat.MeanStdDev(values, nil)
		swings, side := 0, 1.0
		for _, v := range values {
			if side*(mean-v) > deviation/4 {
				swings, side = swings+1, -side
			}
		}
		if swings >= swingEvidence {
			points = append(points, p)
		} else if p.Kind == Enum && swings >= switchEvidence {
			switches = append(switches, p)
		}
	}
	return points, switches
}

// each calls visit with the index of each Record that follows on the one
// before, while the values are its.
func (s *webStudy) each(visit func(i int)) {
	s.whole = false
	var last time.Time
	var interval time.Duration
	for i, r := range s.records {
		gap := r.Time.Sub(last).Abs()
		if s.advance(r, gap/pauseFactor > interval && gap > shortestPause) {
			visit(i)
		}
		last, interval = r.Time, gap
	}
}

// calibrate raises the Limits from what the instruments' accuracy explains to
// what the Records showed.
func (s *webStudy) calibrate() {
	const bins = 128
	histories, total := make([]errorHistory, len(s.Relations)), 0
	counts := make([][len(errorMemories)][bins + 1]int, len(s.Relations))
	s.each(func(int) {
		total++
		for i := range histories {
			histories[i].follow(&s.Relations[i], s.values)
			for j, mean := range histories[i].means {
				counts[i][j][int(math.Abs(mean)/errorCap*bins)]++
			}
		}
	})
	for i := range s.Relations {
		for j, counts := range &counts[i] {
			bin := bins
			for above := counts[bin]; above <= total/beyondLimit; above += counts[bin] {
				bin--
			}
			limit := &s.Relations[i].Limits[j]
			*limit = limitMargin * math.Hypot(*limit, float64(bin+1)*errorCap/bins)
		}
	}
}
