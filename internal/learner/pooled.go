package learner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"icsdqn/agent"
	"icsdqn/policy"
)

const (
	// siteRows bounds the sample of its memory that a site shares.
	siteRows = 10_000
	// pooledRows and pooledLessonRows bound what a pooled network trains on.
	pooledRows       = 200_000
	pooledLessonRows = 4000
	pooledSteps      = 12_000
	// Against its site's baseline, a lesson weighs up to lessonShare, and all of
	// that site's together up to lessonsShare.
	lessonShare  = 0.01
	lessonsShare = 0.05
	// A site can raise its threshold to suit a network that alerts too readily,
	// and cannot lower it. So the pooled one leans that way.
	attackLean = 2
	// Several sites take more of the network than one does.
	pooledDecay = 0.1
)

// Baseline returns the sample of a model's memory that its site shares.
// The guard set is no part of it, so it stays a fair test of what comes back.
func Baseline(model *policy.Model, memory *policy.Memory) policy.Examples {
	var e experience
	e.addAll(&memory.Rehearsal)
	return e.sample(siteRows, model.Network, rand.New(rand.NewPCG(0, 0)))
}

// A Site is the experience that one gateway has shared. It is of one width,
// and Valid.
type Site struct {
	Baseline policy.Examples
	Lessons  []policy.Examples
}

// Pooled is what was learned from many sites.
type Pooled struct {
	Network *agent.Network
	// Lessons is a bounded sample of the sites' lessons, for Settings.Shared.
	Lessons policy.Examples
	// Rows is how many states the network trained on.
	Rows int
}

// Pool trains a new network on the experience of many sites. It takes no
// site's word for its own importance: each baseline weighs the same, and so
// does the most that each site's lessons can.
// It reads one site at a time, so its memory does not grow with their number.
func Pool(ctx context.Context, sites int, read func(i int) Site, s Settings) (*Pooled, error) {
	random := rand.New(rand.NewPCG(s.Agent.Seed, uint64(sites)))
	var course, lessons experience
	teachers := 0
	for i := range sites {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		site := read(i)
		course.addShare(&site.Baseline, siteRows, pooledRows/sites, random)
		teachers += min(len(site.Lessons), 1)
		each := siteRows * min(lessonShare, lessonsShare/float64(len(site.Lessons)))
		for _, lesson := range site.Lessons {
			lessons.addShare(&lesson, min(each, float64(lesson.Weight())), max(1, maxLessonRows/sites/len(site.Lessons)), random)
		}
	}
	if len(course.Attack) == 0 {
		return nil, errors.New("no site has shared its baseline yet")
	}
	taught := lessons.examples()
	// What few sites have seen must not drown in the baselines of many.
	taught.Scale(max(1, float32(sites)/float32(max(teachers, 2))))
	course.addAll(&taught)

	for row, attack := range course.Attack {
		if attack {
			course.Weights[row] *= attackLean
		}
	}
	s.Agent.Steps, s.Agent.WeightDecay = pooledSteps, pooledDecay
	network, _, err := agent.Train(ctx, &course.Experience, s.Agent, nil)
	if err != nil {
		return nil, fmt.Errorf("training the network: %w", err)
	}
	return &Pooled{network, lessons.sample(pooledLessonRows, network, random), len(course.Attack)}, nil
}

// addShare adds about limit of the rows, or all, with a total weight of about weight.
func (e *experience) addShare(examples *policy.Examples, weight float64, limit int, random *rand.Rand) {
	var total float64
	for _, row := range examples.Rows {
		total += float64(row.Weight)
	}
	states, keep := examples.AppendStates(nil), min(1, float64(limit)/float64(len(examples.Rows)))
	for i, row := range examples.Rows {
		if random.Float64() < keep {
			row.Weight = float32(max(float64(row.Weight)/total*weight/keep, 1e-6))
			e.add(states[i*examples.Width:][:examples.Width], row)
		}
	}
}

func (e *experience) examples() (examples policy.Examples) {
	for row, kind := range e.kinds {
		examples.Add(e.States[row*e.Width:][:e.Width], policy.Example{Attack: kind, Weight: e.Weights[row]})
	}
	return examples
}
