package sim

import (
	"math"
	"testing"
	"time"

	"icsdqn/record"
)

func TestGasPipeFollowsItsSettings(t *testing.T) {
	for name, c := range map[string]struct {
		register, value uint16
		pressure        float64
	}{
		"low setpoint":  {GasSetpoint, GasLowestSetpoint, GasLowestSetpoint},
		"high setpoint": {GasSetpoint, GasHighestSetpoint, GasHighestSetpoint},
		"stopped":       {GasMode, 0, 0},
	} {
		pipe := newGasPipe(1)
		pipe.registers[c.register] = c.value
		for range 120 {
			pipe.step()
		}
		if math.Abs(pipe.pressure-c.pressure) > 20 {
			t.Errorf("%s: %.0f kPa after two minutes, want about %.0f", name, pipe.pressure, c.pressure)
		}
	}
}

func TestGasTrafficIsWhatTheSocketsCarry(t *testing.T) {
	const seed, cycles = 7, 200
	device, err := StartGasDevice(seed)
	if err != nil {
		t.Fatal(err)
	}
	defer device.Close()
	master, err := DialGas(device.Addr, seed)
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()

	setpoints := map[float64]bool{}
	var last time.Time
	for r := range (GasTraffic{Seed: seed, Period: time.Second, Cycles: cycles}).Records() {
		if r.Faults != 0 || !r.Time.After(last) || r.Device.Unit != GasUnit {
			t.Fatalf("bad record %+v", r)
		}
		last = r.Time
		switch {
		case len(r.Values) == 0:
		case r.Reply:
			if pressure, err := master.Poll(); err != nil || float64(pressure) != r.Values[0] {
				t.Fatalf("polled %d, %v; the recording has %v", pressure, err, r.Values[0])
			}
		default:
			if err := master.Command(); err != nil {
				t.Fatal(err)
			}
			logged, setpoint := device.TakeLog(), r.Values[GasSetpoint-GasMode]
			if len(logged) != 2 || logged[1].Points != r.Op.Write || float64(logged[1].Written[GasSetpoint-GasMode]) != setpoint {
				t.Fatalf("the device logged %v; the recording has %+v", logged, r)
			}
			setpoints[setpoint] = true
		}
	}
	if len(setpoints) < 3 {
		t.Errorf("the operator chose only %v", setpoints)
	}

	device.Forge(9999)
	forged, _ := master.Poll()
	honest, _ := master.Poll()
	if forged != 9999 || honest > 700 {
		t.Errorf("read %d then %d, want the lie once", forged, honest)
	}
	device.TakeLog()
	if _, err := master.ReadDiscreteInput(5); err == nil || device.TakeLog()[0].Points.Table != record.DiscreteInputs {
		t.Errorf("a read of a missing table gave %v, want it refused and logged", err)
	}
}
