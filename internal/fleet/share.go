package fleet

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"time"

	"icsdqn/features"
	"icsdqn/internal/control"
	"icsdqn/internal/learner"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

// sharable reports whether a model's states are the ones that mean the same at
// every site. Others hold raw values, or are windows of several states.
func sharable(model *policy.Model) bool {
	return model != nil && model.Profile.Width() == features.PooledWidth
}

// share queues the experience that the hub has not been told of. It compares
// what stands with what was queued, so nothing that it fails to queue is lost.
func (m *Member) share(ctx context.Context) error {
	model, memory := m.site.Knowledge()
	if model == nil {
		return nil
	}
	if !sharable(model) || memory == nil {
		m.unsharable.Do(func() {
			m.log.Warn("this model takes no part in the fleet's learning; that needs an mlp network, trained with the default state")
		})
		return nil
	}
	if digest := crc32.ChecksumIEEE(memory.Rehearsal.States); digest != m.ledger.read().Baseline {
		if err := enqueue(m, BaselineTopic, Baseline{time.Now(), learner.Baseline(model, memory)}); err != nil {
			return err
		}
		if err := m.ledger.update(func(d *dealings) { d.Baseline = digest }); err != nil {
			return err
		}
	}
	return m.shareLessons(ctx, model.Profile)
}

func (m *Member) shareLessons(ctx context.Context, profile *features.Profile) error {
	all, err := m.verdicts(ctx)
	if err != nil {
		return err
	}
	told, queued := m.ledger.read().Lessons, map[string]bool{}
	tell := func(key string, stands bool, examples policy.Examples) {
		if err = enqueue(m, LessonTopic, Lesson{time.Now(), key, examples}); err == nil {
			queued[key] = stands
		}
	}
	fresh := map[uint64]string{}
	for _, v := range all {
		key := fmt.Sprint(v.ID, "@", v.Time.UnixNano()) // IDs start again in a new data folder
		stands := v.State == verdicts.Standing && !v.Contested
		switch stood, known := told[key]; {
		case known && stood == stands || err != nil:
		case stands:
			fresh[v.ID] = key
		default:
			tell(key, false, policy.Examples{})
		}
	}
	if len(fresh) > 0 {
		for _, l := range m.site.Lessons() {
			if key := fresh[l.ID]; key != "" && err == nil {
				tell(key, true, l.Examples(profile, rand.New(rand.NewPCG(l.ID, 0))))
			}
		}
	}
	if len(queued) == 0 {
		return err
	}
	return errors.Join(err, m.ledger.update(func(d *dealings) { maps.Copy(d.Lessons, queued) }))
}

// verdicts returns all the gateway's verdicts. One that is given meanwhile can
// make another appear twice, but none is left out.
func (m *Member) verdicts(ctx context.Context) (all []control.Verdict, err error) {
	for {
		page, err := control.ListVerdicts.Call(ctx, m.api, control.Page{Offset: uint(len(all)), Limit: 1000})
		if all = append(all, page.Items...); err != nil || len(all) >= page.Total || len(page.Items) == 0 {
			return all, err
		}
	}
}

func enqueue[T any](m *Member, topic Topic, message T) error {
	sealed, err := Seal(m.Key, topic.Subject(m.ID), message)
	if err == nil && topic != BaselineTopic && len(sealed) > MaxLesson {
		err = errTooLarge // the stream would refuse it, and it would block the queue
	}
	if err != nil {
		return fmt.Errorf("a %s cannot be sent: %w", topic, err)
	}
	return m.queue.add(topic, sealed)
}
