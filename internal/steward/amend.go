package steward

import (
	"cmp"
	"slices"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/learner"
	"icsdqn/internal/verdicts"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// A lesson is a standing verdict with its traffic.
type lesson struct {
	verdicts.Verdict
	traffic record.Window
}

func (l *lesson) forLearner() learner.Lesson {
	return learner.Lesson{ID: l.ID, Kind: l.Kind, Window: l.traffic}
}

func (s *Steward) standing() (ids []uint64) {
	for _, v := range s.verdicts.List() {
		if v.State == verdicts.Standing {
			ids = append(ids, v.ID)
		}
	}
	return ids
}

func (st *state) reflects(standing []uint64) bool {
	return slices.Equal(st.checkpoint.Lineage.Verdicts, standing)
}

func (s *Steward) lessons(c *config.Config) (lessons []lesson) {
	only, single := c.OnlyDevice()
	for v, traffic := range s.verdicts.Standing {
		for i := range traffic.Records {
			// As a model follows its one device to a new address, so do the verdicts.
			if device := &traffic.Records[i].Device; single && device.Addr.IsValid() {
				device.Addr = only
			}
		}
		lessons = append(lessons, lesson{v, traffic})
	}
	return lessons
}

// Lessons returns the traffic of the verdicts that are applied, oldest first.
func (s *Steward) Lessons() []learner.Lesson { return s.lessonsOf(s.now.Load()) }

func (s *Steward) lessonsOf(st *state) (lessons []learner.Lesson) {
	if st.checkpoint == nil {
		return nil
	}
	ids := applied(&st.checkpoint.Lineage)
	for _, l := range s.lessons(st.settings) {
		if slices.Contains(ids, l.ID) {
			lessons = append(lessons, l.forLearner())
		}
	}
	return lessons
}

// amended returns the child of parent that stands on exactly these lessons.
func (s *Steward) amended(parent *checkpoints.Checkpoint, lessons []lesson) *checkpoints.Checkpoint {
	c := childOf(parent, checkpoints.Amended, "")
	l := &c.Lineage
	l.Verdicts, l.Contested = nil, contestedByArm(lessons)
	var uncontested []learner.Lesson
	for _, lesson := range lessons {
		if l.Verdicts = append(l.Verdicts, lesson.ID); !slices.Contains(l.Contested, lesson.ID) {
			uncontested = append(uncontested, lesson.forLearner())
		}
	}
	model, contested := learner.Amend(parent.Model, parent.Memory, uncontested)
	c.Model, c.Memory = model, learner.Remember(parent.Model, parent.Memory)
	l.Contested = slices.Sorted(slices.Values(append(l.Contested, contested...)))

	if monitor := s.trainedMonitor(parent); monitor != nil {
		var approved []statemonitor.Departure
		for _, lesson := range lessons {
			if lesson.Label == verdicts.Normal && !slices.Contains(l.Contested, lesson.ID) {
				approved = append(approved, lesson.Arm...)
			}
		}
		model.Arm = new(*model.Arm)
		model.Arm.Monitor = monitor.Allowing(approved)
	}
	s.unlearn(c)
	return c
}

// contestedByArm returns the normal verdicts that would allow motion which has
// an attack verdict.
func contestedByArm(lessons []lesson) (ids []uint64) {
	var condemned []statemonitor.Departure
	for _, l := range lessons {
		if l.Label == verdicts.Attack {
			condemned = append(condemned, l.Arm...)
		}
	}
	excuses := func(d statemonitor.Departure) bool { return slices.ContainsFunc(condemned, d.Excuses) }
	for _, l := range lessons {
		if l.Label == verdicts.Normal && slices.ContainsFunc(l.Arm, excuses) {
			ids = append(ids, l.ID)
		}
	}
	return ids
}

// trainedMonitor returns the arm's monitor as it was before any verdict, or nil.
func (s *Steward) trainedMonitor(c *checkpoints.Checkpoint) *statemonitor.Model {
	if c == nil || c.Model.Arm == nil {
		return nil
	}
	if root, _, err := s.checkpoints.Load(c.Lineage.Root); err == nil {
		return cmp.Or(root.Arm, c.Model.Arm.Monitor)
	}
	return c.Model.Arm.Monitor
}

// unlearn gives c the network of its latest ancestor that was taught nothing
// which no longer stands. The learner then teaches that the rest again.
func (s *Steward) unlearn(c *checkpoints.Checkpoint) {
	l, standing := &c.Lineage, applied(&c.Lineage)
	sound := func(taught []uint64) bool {
		return !slices.ContainsFunc(taught, func(id uint64) bool { return !slices.Contains(standing, id) })
	}
	if sound(l.Taught) {
		return
	}
	next := l.Parent
	for _, e := range s.checkpoints.List() {
		if e.Number != next && e.Number != l.Root {
			continue
		}
		if next = e.Parent; !sound(e.Taught) {
			continue
		}
		if ancestor, _, err := s.checkpoints.Load(e.Number); err == nil {
			c.Model, l.Taught, l.Figures = withNetwork(c.Model, ancestor.Model), e.Taught, e.Figures
			return
		}
	}
}
