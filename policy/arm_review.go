package policy

import (
	"time"

	"icsdqn/record"
	"icsdqn/statemonitor"
)

// An ArmReview finds how the commands in some traffic depart from a monitor.
type ArmReview struct {
	pose        *Pose
	review      *statemonitor.Review
	epoch, last time.Time
}

// reviewGap is a pause that is taken for traffic which was not kept.
const reviewGap = 10 * time.Second

// NewReview returns a review by a monitor that need not be the Arm's own.
func (a *Arm) NewReview(monitor *statemonitor.Model) *ArmReview {
	return &ArmReview{pose: newArmWatch(a, nil).pose, review: monitor.NewReview()}
}

// Add takes the next Record. One that is not under review is only history.
func (a *ArmReview) Add(r *record.Record, reviewed bool) {
	if !a.pose.Touches(r) {
		return
	}
	sample, resumed := a.pose.Read(r)
	if !sample {
		return
	}
	if resumed || r.Time.Sub(a.last).Abs() > reviewGap {
		a.review.Reset()
		a.epoch = r.Time
	}
	a.last = r.Time
	a.review.Add(statemonitor.Sample{Time: r.Time.Sub(a.epoch).Seconds(), Position: a.pose.Position, Gripper: a.pose.Gripper}, reviewed)
}

// Departures has an entry for each way in which the commands departed.
func (a *ArmReview) Departures() []statemonitor.Departure { return a.review.Departures }
