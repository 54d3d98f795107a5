package learner

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"icsdqn/features"
	"icsdqn/record"
)

// folds is the number of parts that the traffic is cut into. The states of
// each are computed against a profile of the others, or nothing would ever be
// new in training and everything would in service. The last sets the threshold.
const folds = 6

// A study is everything that training needs from the traffic.
type study struct {
	profile  *features.Profile // of all the traffic
	gathered []*gathering
	// heldOut is the last fold, and trialProfile is of the others.
	heldOut      []record.Window
	trialProfile *features.Profile
	guard        *gathering // its states
}

func crossFit(ctx context.Context, layout *features.Layout, windows []record.Window, s Settings, progress func(string, int, int)) (*study, error) {
	st := &study{gathered: make([]*gathering, folds)}
	gather := func(fold int, profile *features.Profile, windows []record.Window) *gathering {
		g, random := newGathering(profile.Width(), s.foldStates), rand.New(rand.NewPCG(s.Agent.Seed, uint64(fold)))
		if g.observe(profile, windows, random); !s.asInPaper {
			g.drill(profile, windows, min(max(2*count(windows, record.Normal), minDrills), s.foldStates), random)
		}
		return g
	}

	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), runtime.NumCPU()))
	for fold := range folds + 1 {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			switch inside, outside := cut(windows, fold); {
			case fold == folds:
				st.profile = layout.Learn(windows)
			case fold == folds-1 && !s.asInPaper:
				st.trialProfile, st.heldOut = layout.Learn(outside), inside
				st.guard = gather(fold, st.trialProfile, inside)
			default:
				st.gathered[fold] = gather(fold, layout.Learn(outside), inside)
			}
			progress("Profiling", int(done.Add(1)), folds+1)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(st.gathered, func(g *gathering) bool { return g != nil && g.real.normal > 0 }) {
		// No operation came twice, so no fold knows what another holds.
		st.gathered[0] = gather(0, st.profile, windows)
	}
	st.gathered = slices.DeleteFunc(st.gathered, func(g *gathering) bool { return g == nil })
	return st, nil
}

// cut returns one fold of the windows, and the rest. It never parts a reply
// from the request just before it.
func cut(windows []record.Window, fold int) (inside, outside []record.Window) {
	total := 0
	for _, w := range windows {
		total += len(w.Records)
	}
	from, to := total*fold/folds, total*(fold+1)/folds
	for _, w := range windows {
		n := len(w.Records)
		edge := func(i int) int {
			i = min(max(i, 0), n)
			for i > 0 && i < n && w.Records[i].Reply && !w.Records[i].IsRow() {
				i++
			}
			return i
		}
		a, b := edge(from), edge(to)
		inside = append(inside, w.Slice(a, b))
		outside = append(outside, w.Slice(0, a), w.Slice(b, n))
		from, to = from-n, to-n
	}
	return inside, outside
}
