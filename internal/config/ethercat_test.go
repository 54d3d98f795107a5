package config

import (
	"reflect"
	"regexp"
	"testing"

	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

func TestEtherCATExamples(t *testing.T) {
	var examples []Config
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(projectFile(t, "docs/ethercat.md"), -1) {
		examples = append(examples, mustLoad(t, t.TempDir(), block[1]))
	}
	drives, registers, full := examples[0].Arm, examples[1].Arm, examples[2].EtherCAT
	if drives.Joints[6] != (policy.Signal{Table: record.DriveCommands, Drive: 6}) || *drives.Gripper != (policy.Signal{Table: record.Outputs, Slave: 7, Object: 0x7000_01}) {
		t.Errorf("the arm on drives is %+v", drives)
	}
	if registers.Joints[1] != (policy.Signal{Table: record.HoldingRegisters, Encoding: features.Encoding{Address: 102, Type: features.Int32, Swapped: true}, Scale: 0.001}) {
		t.Errorf("the arm on registers is %+v", registers)
	}
	if full.Bridge.Priority != 80 || !reflect.DeepEqual(full.Bridge.CPUs, []int{2, 3}) || !full.Blocking.QuickStop || len(full.Blocking.Safe) != 1 ||
		len(full.Layout.Slaves) != 2 || full.Layout.Slaves[1].FMMUs[0].Logical != 8*0x10008 {
		t.Errorf("the segment is %+v", full)
	}
}

func TestEtherCATMistakes(t *testing.T) {
	const segment, arm = "mode: learn\nethercat: {master: a, slaves: b, ", "mode: learn\npassive: [a]\narm: {joints: "
	wantRefusals(t, loadSettings, map[string]string{
		"mode: learn\nethercat: {master: a}":                "*needs two interfaces",
		segment + "eni: none.xml}":                          "line 2: *none.xml: file does not exist",
		segment + "eni: a.xml, layout: [{station: 1}]}":     "line 2: *keep one",
		segment + "layout: [{outputs: {entries: [6040]}}]}": "line 2: *lacks a size",
		segment + "safe: [{slave: 1, byte: 0}]}":            "line 2: *and a value",
		segment + "priority: 100}":                          "line 2: *99",
		arm + "[0]}":                                        "*no ethercat section",
		arm + "[0, 0]}":                                     "line 3: *one signal twice",
		arm + "[{register: 1}]}":                            "line 3: *needs a type",
		arm + "[0, {register: 1, type: int16}]}":            "line 3: *partly on EtherCAT",
		arm + "[{drive: 0, scale: '0,5'}]}":                 "line 3: *decimal point",
	})
}
