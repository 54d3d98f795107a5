package policy_test

import (
	"net/netip"
	"slices"
	"testing"

	"icsdqn/features"
	"icsdqn/internal/sim"
	"icsdqn/modbus"
	"icsdqn/policy"
	"icsdqn/record"
)

func TestSuspectsOutlastAnUpdate(t *testing.T) {
	engine := policy.NewEngine(pipeline(), policy.Enforce)
	r := record.Record{Time: noon, Client: traffic.Master.Addr(), Device: record.Device{Addr: traffic.Device.Addr()}}
	modbus.Begin(&r, sim.GasUnit, []byte{modbus.WriteRegisters, 0, 200, 0, 5, 10, 0, 1, 0x7F, 0, 0, 3, 0, 20, 0, 1})
	v := engine.Judge(&r)

	moved, err := pipeline().Bind(netip.MustParseAddr("192.0.2.99"))
	if err != nil {
		t.Fatal(err)
	}
	engine.Update(moved, policy.Enforce, nil)
	if got := slices.Collect(engine.Suspects(&r, &v)); !slices.Equal(got, []uint32{201}) {
		t.Errorf("the suspects of %q are %v", v.Reason(&r), got)
	}
}

func TestEveryUnitThatReachesAnArmTouchesIt(t *testing.T) {
	joint := policy.Signal{Table: record.HoldingRegisters, Encoding: features.Encoding{Address: 4}}
	arm, err := policy.NewArm(policy.Wiring{Joints: []policy.Signal{joint}, Unit: new(uint8(1))}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for unit, want := range map[uint8]bool{0: true, 1: true, 2: false, 255: true} {
		var r record.Record
		if modbus.Begin(&r, unit, []byte{modbus.WriteRegister, 0, 4, 0, 9}); arm.NewPose().Touches(&r) != want {
			t.Errorf("a write to unit %d: want %v", unit, want)
		}
	}
}
