package features

import (
	"math"
	"strconv"

	"icsdqn/record"
)

// A Declaration is what an engineer says about a point in a point map. It
// outranks what traffic suggests.
type Declaration struct {
	// Device is the device that has the point. A zero address means any
	// address, and AnyUnit any unit.
	Device  record.Device
	AnyUnit bool `json:",omitempty"`
	Table   record.Table
	// A Type of Plain leaves the type to be inferred.
	Encoding

	Name string `json:",omitempty"`
	Unit string `json:",omitempty"`
	// Scale multiplies the value on the wire. Zero means 1.
	Scale float64 `json:",omitempty"`
	// Min and Max, in scaled units, replace the learned limits.
	Min *float64 `json:",omitempty"`
	Max *float64 `json:",omitempty"`
	// Trajectory marks a joint's command.
	Trajectory bool `json:",omitempty"`
}

func (d *Declaration) covers(id BlockID) bool {
	return d.Table == id.Table &&
		(d.AnyUnit || d.Device.Unit == id.Device.Unit) &&
		(!d.Device.Addr.IsValid() || d.Device.Addr == id.Device.Addr)
}

func (d *Declaration) scaled(v float64) float64 {
	if d == nil || d.Scale == 0 {
		return v
	}
	return v * d.Scale
}

func (d *Declaration) format(v float64) string {
	text := strconv.FormatFloat(v, 'g', 6, 64)
	if v == math.Trunc(v) && math.Abs(v) < 1e10 {
		text = strconv.FormatFloat(v, 'f', 0, 64)
	}
	if d == nil || d.Unit == "" {
		return text
	}
	return text + " " + d.Unit
}

func (d *Declaration) limited() bool { return d != nil && (d.Min != nil || d.Max != nil) }

// limit replaces the point's limits by the declared ones.
func (d *Declaration) limit(p *Point) {
	low, high := d.Min, d.Max
	if d.Scale < 0 {
		low, high = high, low
	}
	// A limit itself is allowed, however it rounds on its way to the wire.
	onWire := func(limit, outward float64) float64 {
		v := limit / d.scaled(1)
		if p.Type == Float32 {
			return float64(float32(min(max(v, -math.MaxFloat32), math.MaxFloat32)))
		}
		return v + outward*1e-12*math.Abs(v)
	}
	if low != nil {
		p.Low = onWire(*low, -1)
	}
	if high != nil {
		p.High = onWire(*high, +1)
	}
}
