package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"go.yaml.in/yaml/v3"

	"icsdqn/ethercat"
	"icsdqn/features"
	"icsdqn/internal/bridge"
	"icsdqn/internal/guard"
	"icsdqn/internal/input"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// EtherCAT is the settings of one segment.
type EtherCAT struct {
	Bridge bridge.Config
	// Layout is what the file says of the process image, or nil. It serves in
	// learning; judging goes by the model's.
	Layout   *ethercat.Layout
	Blocking guard.Options
}

// Motion is the sections that training needs too. Either may be nil.
type Motion struct {
	EtherCAT *EtherCAT
	Arm      *policy.Wiring
}

// LoadMotion reads those sections of a configuration file, and checks no others.
func LoadMotion(path string) (m Motion, err error) {
	err = readFile(path, func(root *yaml.Node) error {
		sections, kept := keys{"ethercat": m.setEtherCAT(path), "arm": m.setArm}, *root
		kept.Content = nil
		for i := 0; i+1 < len(root.Content); i += 2 {
			if sections[canonical(root.Content[i].Value)] != nil {
				kept.Content = append(kept.Content, root.Content[i:i+2]...)
			}
		}
		if err := sections.set(&kept); err != nil || m != (Motion{}) {
			return err
		}
		return errors.New("there is neither an ethercat nor an arm section; add one, or leave --config out")
	})
	return m, err
}

// Layout returns the layout that the file gives, or nil.
func (m Motion) Layout() *ethercat.Layout {
	if m.EtherCAT == nil {
		return nil
	}
	return m.EtherCAT.Layout
}

// check is for a gateway, which needs more than training does.
func (m Motion) check() error {
	if e := m.EtherCAT; e != nil && (e.Bridge.Master == "" || e.Bridge.Slaves == "") {
		return errors.New("ethercat needs two interfaces; name them as master and slaves")
	}
	if m.Arm != nil && m.Arm.Joints[0].Table.Cyclic() && m.EtherCAT == nil {
		return errors.New("the arm's joints are drives, and there is no ethercat section; add one")
	}
	return nil
}

// LoadENI reads a master's ENI file.
func LoadENI(path string) (*ethercat.Layout, error) {
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	layout, err := ethercat.ReadENI(f)
	if err != nil {
		return nil, input.Explain(f.Name, err)
	}
	return layout, nil
}

func (m *Motion) setEtherCAT(path string) setter {
	return func(n *yaml.Node) (err error) {
		var (
			e        EtherCAT
			eni      string
			declared []ethercat.Declared
		)
		err = keys{
			"master":   value(&e.Bridge.Master, text),
			"slaves":   value(&e.Bridge.Slaves, text),
			"priority": value(&e.Bridge.Priority, integer(1, 99)),
			"cpus":     values(&e.Bridge.CPUs, integer(0, 1023)),
			"eni":      value(&eni, pathFrom(path)),
			"layout":   eachInto(&declared, setDeclared),
			"stop":     value(&e.Blocking.QuickStop, oneOf(map[string]bool{"ramp": false, "quick": true})),
			"safe":     eachInto(&e.Blocking.Safe, setSafeValue),
		}.set(n)
		switch {
		case err != nil:
			return err
		case eni != "" && declared != nil:
			err = errors.New("eni and layout say the same thing; keep one")
		case eni != "":
			e.Layout, err = LoadENI(eni)
		case declared != nil:
			e.Layout, err = ethercat.Declare(declared)
		}
		if m.EtherCAT = &e; err != nil {
			return lineError{n.Line, err}
		}
		return nil
	}
}

// eachInto is a list whose items have keys of their own.
func eachInto[T any](list *[]T, set func(*T, *yaml.Node) error) setter {
	return each(func(n *yaml.Node) error {
		*list = append(*list, *new(T))
		return set(&(*list)[len(*list)-1], n)
	})
}

// unsigned takes any value that its type has room for.
func unsigned[T uint8 | uint16 | uint32](s string) (T, error) {
	n, err := integer(0, int(^T(0)))(s)
	return T(n), err
}

func realNumber(s string) (float64, error) {
	v, err := strconv.ParseFloat(s, 64)
	if err != nil || !(math.Abs(v) <= math.MaxFloat32) {
		return 0, fmt.Errorf("%.40q is not a number; write it with a decimal point, such as 0.001 or 1e-3", s)
	}
	return v, nil
}

func setDeclared(d *ethercat.Declared, n *yaml.Node) error {
	data := func(d *ethercat.DeclaredData) setter {
		return keys{"address": value(&d.Address, unsigned), "bit": value(&d.Bit, unsigned), "entries": values(&d.Entries, text)}.set
	}
	return keys{
		"station": value(&d.Station, unsigned), "vendor": value(&d.Vendor, unsigned), "product": value(&d.Product, unsigned),
		"outputs": data(&d.Outputs), "inputs": data(&d.Inputs),
	}.set(n)
}

// signalKeys returns the keys that name a signal, and what checks them once set.
func signalKeys(s *policy.Signal) (keys, func(*yaml.Node) error) {
	var places, outputs int
	in := func(table record.Table, set setter) setter {
		return func(n *yaml.Node) error {
			s.Table = table
			places++
			return set(n)
		}
	}
	output := func(parse func(string) (ethercat.Object, error)) setter {
		return func(n *yaml.Node) error {
			outputs++
			return value(&s.Object, parse)(n)
		}
	}
	address := value(&s.Encoding.Address, func(s string) (uint32, error) {
		n, err := unsigned[uint16](s)
		return uint32(n), err
	})
	return keys{
			"drive":    in(record.DriveCommands, value(&s.Drive, integer(0, ethercat.MaxSlaves))),
			"slave":    in(record.Outputs, value(&s.Slave, integer(0, ethercat.MaxSlaves))),
			"register": in(record.HoldingRegisters, address),
			"coil":     in(record.Coils, address),
			"object":   output(func(s string) (o ethercat.Object, err error) { return o, o.UnmarshalText([]byte(s)) }),
			"byte": output(func(s string) (ethercat.Object, error) {
				n, err := unsigned[uint8](s)
				return ethercat.NewObject(0, n), err
			}),
			"bit": value(&s.Mask, func(s string) (uint32, error) {
				n, err := integer(0, 31)(s)
				return 1 << n, err
			}),
			"type": value(&s.Encoding.Type, oneOf(map[string]features.Type{
				"int16": features.Int16, "uint16": features.Uint16, "int32": features.Int32, "uint32": features.Uint32, "float32": features.Float32,
			})),
			"word_order": value(&s.Encoding.Swapped, oneOf(map[string]bool{"high first": false, "low first": true})),
		}, func(n *yaml.Node) error {
			switch registers := s.Table == record.HoldingRegisters; {
			case places != 1:
				return errorAt(n, "a signal needs exactly one of drive, slave, register and coil")
			case s.Table == record.Outputs && outputs != 1, s.Table != record.Outputs && outputs > 0:
				return errorAt(n, "a slave's output needs either an object or a byte, and no other signal has one")
			case registers && s.Encoding.Type == features.Plain:
				return errorAt(n, "a register needs a type, such as int16, int32 or float32")
			case !registers && (s.Encoding.Type != features.Plain || s.Encoding.Swapped):
				return errorAt(n, "type and word_order belong to a register; remove them")
			}
			return nil
		}
}

func setSafeValue(safe *guard.SafeValue, n *yaml.Node) error {
	k, check := signalKeys(&safe.Signal)
	safe.Value, k["value"] = math.NaN(), value(&safe.Value, realNumber)
	if err := k.set(n); err != nil {
		return err
	}
	if safe.Table != record.Outputs || math.IsNaN(safe.Value) {
		return errorAt(n, "a safe value needs a slave, its object or byte, and a value")
	}
	return check(n)
}

// setSignal takes a bare number for a drive.
func setSignal(s *policy.Signal, n *yaml.Node) error {
	k, check := signalKeys(s)
	if n.Kind == yaml.ScalarNode {
		return k["drive"](n)
	}
	k["scale"], k["offset"] = value(&s.Scale, realNumber), value(&s.Offset, realNumber)
	if err := k.set(n); err != nil {
		return err
	}
	return check(n)
}

func (m *Motion) setArm(n *yaml.Node) error {
	var w policy.Wiring
	err := keys{
		"joints":  eachInto(&w.Joints, setSignal),
		"gripper": func(n *yaml.Node) error { w.Gripper = new(policy.Signal); return setSignal(w.Gripper, n) },
		"holding": value(&w.Holding, oneOf(map[string]statemonitor.Holding{"high": statemonitor.HoldingHigh, "low": statemonitor.HoldingLow})),
		"device":  value(&w.Device, ipAddress),
		"unit":    func(n *yaml.Node) error { w.Unit = new(uint8); return value(w.Unit, unsigned)(n) },
	}.set(n)
	if err == nil {
		if err = w.Check(); err != nil {
			err = lineError{n.Line, err}
		}
	}
	m.Arm = &w
	return err
}
