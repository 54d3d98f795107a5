package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"icsdqn/checkpoints"
	"icsdqn/ethercat"
	"icsdqn/internal/config"
	"icsdqn/internal/dataset"
	"icsdqn/internal/learner"
	"icsdqn/internal/report"
	"icsdqn/policy"
	"icsdqn/record"
)

// motionFlags tell train about EtherCAT and the arm.
type motionFlags struct {
	config, eni string
	learner.Motion
}

func (m *motionFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&m.config, "config", "", "the gateway's YAML `FILE`, for its ethercat and arm sections")
	cmd.Flags().StringVar(&m.eni, "eni", "", "the EtherCAT master's ENI `FILE`, for captures without the start-up")
}

// read fills in what the flags' files say.
func (m *motionFlags) read() (err error) {
	var file config.Motion
	if m.config != "" {
		if file, err = config.LoadMotion(m.config); err != nil {
			return err
		}
	}
	layout := file.Layout()
	if m.Arm = file.Arm; m.eni != "" {
		if layout, err = config.LoadENI(m.eni); err != nil {
			return err
		}
	}
	if layout != nil {
		m.Image = ethercat.NewImage(layout, layout)
	}
	return nil
}

// load reads an input. A layout that it shows serves for those after it.
func (m *motionFlags) load(path string, o dataset.TableOptions, bar *progress) (*dataset.Dataset, error) {
	var known *ethercat.Layout
	if m.Image != nil {
		known = m.Image.Layout
	}
	bus := ethercat.NewLearningDecoder(known)
	data, err := load(path, bus, o, bar)
	if image := bus.Image(); m.Image != nil && !slices.EqualFunc(image.Points, m.Image.Points, func(a, b ethercat.Point) bool { return a.Entry == b.Entry }) {
		bar.warn(path + ": its start-up shows another EtherCAT layout than was known, so process data from before it is left out")
	}
	m.Image = bus.Image()
	return data, err
}

// describeMotion returns the lines that train adds to its summary.
func describeMotion(result *learner.Result) string {
	var s strings.Builder
	line := func(title, format string, args ...any) {
		fmt.Fprintf(&s, "%-14s%s\n", title, fmt.Sprintf(format, args...))
	}
	model := result.Model
	if bus := model.Bus; bus != nil {
		line("EtherCAT", "%s", countLayout(bus.Image))
		if slave, unknown := bus.Image.Unknown(); unknown {
			line("", "- the outputs of slave %d have no known mapping, which enforce mode needs; give --eni", slave)
		}
		if bus.Image.Layout.Settings == nil {
			line("", "- no start-up is known, so whatever a start-up downloads will pass; train on one too")
		}
	} else if carriesProcessData(model) {
		line("EtherCAT", "no layout, so process data is judged as bytes and cannot be enforced;")
		line("", "%s", policy.LayoutSources)
	}
	if arm := model.Arm; arm != nil && result.Arm.Cycles == 0 {
		line("Arm", "%d joints, by their limits alone", len(arm.Wiring.Joints))
	} else if arm != nil {
		v := result.Arm
		line("Arm", "%d joints; held out in turn, %d cycles had %s of their states right and %d illegal transitions",
			len(arm.Wiring.Joints), v.Cycles, report.Percent(v.Accuracy), v.Alerts)
	}
	return s.String()
}

func carriesProcessData(model *policy.Model) bool {
	for _, b := range model.Profile.Blocks {
		if b.Table == record.Outputs || b.Table == record.Inputs {
			return true
		}
	}
	return false
}

// wire returns the checkpoint's model, watching the arm of a config if one is named.
func wire(checkpoint *checkpoints.Checkpoint, configPath string) (*policy.Model, error) {
	if configPath == "" {
		return checkpoint.Model, nil
	}
	file, err := config.LoadMotion(configPath)
	if err != nil {
		return nil, err
	}
	return checkpoint.Model.Wired(file.Arm, checkpoint.Arm)
}
