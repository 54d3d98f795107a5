package learner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"icsdqn/ethercat"
	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// Motion is what training must be told about drives and arms. It may be zero.
type Motion struct {
	// Image is the layout that the EtherCAT Records were decoded by.
	Image *ethercat.Image
	// Arm says where the joints are, for the state monitor.
	Arm *policy.Wiring
	// Commands, if not nil, is whole movements to learn from, where the windows
	// that Train is given are only samples of the traffic.
	Commands []record.Window
	// Search is the monitor's, or zero for the default.
	Search statemonitor.Search
}

// prepare cuts out process data that was decoded by an earlier layout, and
// adds the arm's registers to the point map.
func (m Motion) prepare(windows []record.Window, options *features.Options) (kept []record.Window, err error) {
	if m.Arm != nil {
		var bus *policy.Bus
		if m.Image != nil {
			bus = &policy.Bus{Image: m.Image}
		}
		if _, err := policy.NewArm(*m.Arm, bus, nil); err != nil {
			return nil, err
		}
		options.Map = append(m.Arm.Declarations(), options.Map...)
	}
	for _, w := range windows {
		if slices.ContainsFunc(w.Records, func(r record.Record) bool { return !m.Image.Describes(r.Op) }) {
			all := w
			w = record.Window{}
			for i, r := range all.Records {
				if m.Image.Describes(r.Op) {
					w.Records, w.Labels = append(w.Records, r), append(w.Labels, all.Labels[i])
				}
			}
		}
		kept = append(kept, w)
	}
	return kept, nil
}

// learn gives a model its Bus and its Arm.
func (m Motion) learn(ctx context.Context, model *policy.Model, windows []record.Window, progress func(string, int, int)) (v statemonitor.Validation, err error) {
	if m.Commands != nil {
		windows = m.Commands
	}
	if m.Image != nil {
		model.Bus = &policy.Bus{Image: m.Image, Cycle: cycleOf(model.Profile)}
		for _, d := range m.Image.Drives {
			position, velocity := envelope(ctx, windows, m.Image, d.Target), envelope(ctx, windows, m.Image, d.Velocity)
			model.Bus.Brakes = append(model.Bus.Brakes, policy.Brake{Speed: position.Speed, Deceleration: position.Acceleration, VelocityDeceleration: velocity.Speed})
		}
	}
	if m.Arm == nil {
		return v, nil
	}
	if model.Arm, err = policy.NewArm(*m.Arm, model.Bus, nil); err != nil {
		return v, err
	}
	runs, task := runsOf(windows, model.Arm), statemonitor.AnyMotion()
	if len(runs) == 0 {
		return v, errors.New("the traffic has no commands to all of the arm's joints; check their addresses, and record the arm at work")
	}
	if m.Arm.Gripper != nil {
		task = statemonitor.PickAndPlace()
		if _, err := statemonitor.Label(runs, nil, m.Arm.Holding); err != nil {
			return v, fmt.Errorf("the arm: %w", err)
		}
	}
	if m.Search.Particles == 0 {
		m.Search = statemonitor.DefaultSearch
	}
	m.Search.Progress = func(done, total int) { progress("Tuning the arm monitor", done, total) }
	if model.Arm.Monitor, v, err = statemonitor.Train(ctx, runs, task, m.Search); err != nil {
		return v, fmt.Errorf("the arm: %w", err)
	}
	return v, nil
}

// cycleOf returns the interval of the commonest commands to drives.
func cycleOf(p *features.Profile) (cycle time.Duration) {
	most := 0
	for _, c := range p.Conversations {
		for _, op := range c.Operations {
			if op.Write.Table == record.DriveCommands && op.Count > most {
				most, cycle = op.Count, op.Interval
			}
		}
	}
	return cycle
}

// envelope measures one command as the arm monitor measures a joint. It is zero
// for one that never moves.
func envelope(ctx context.Context, windows []record.Window, image *ethercat.Image, point int) statemonitor.Limits {
	if point == ethercat.Unmapped {
		return statemonitor.Limits{}
	}
	signals := []policy.Signal{{Table: record.DriveCommands, Encoding: features.Encoding{Address: uint32(image.Points[point].Slot)}}}
	runs := runsOf(windows, &policy.Arm{Wiring: policy.Wiring{Joints: signals}, Signals: signals})
	model, _, err := statemonitor.Train(ctx, runs, statemonitor.AnyMotion(), statemonitor.DefaultSearch)
	if err != nil {
		return statemonitor.Limits{}
	}
	return model.Limits()[0]
}

// runsOf returns the stretches in which every joint was enabled.
func runsOf(windows []record.Window, arm *policy.Arm) (runs []statemonitor.Run) {
	for _, w := range windows {
		pose, running := arm.NewPose(), false
		for i := range w.Records {
			r := &w.Records[i]
			if running = running && w.Labels[i] == record.Normal; !pose.Touches(r) {
				continue
			}
			sample, _ := pose.Read(r)
			if slices.Contains(pose.Disabled, true) || w.Labels[i] != record.Normal {
				running = false
			} else if sample {
				if !running {
					runs, running = append(runs, statemonitor.Run{}), true
				}
				run := &runs[len(runs)-1]
				run.Samples = append(run.Samples, statemonitor.Sample{
					Time: r.Time.Sub(w.Records[0].Time).Seconds(), Position: slices.Clone(pose.Position), Gripper: pose.Gripper,
				})
			}
		}
	}
	return runs
}
