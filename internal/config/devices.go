package config

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"icsdqn/internal/proxy"
)

// A deviceList fills in the devices, and remembers where each was written.
type deviceList struct {
	settings *proxy.Settings
	nodes    []*yaml.Node
}

func (l *deviceList) add(n *yaml.Node) error {
	var (
		d          proxy.Device
		connection string
		tolerated  []string
	)
	const longest = 10 * time.Minute
	err := withSerialKeys(&d.Endpoint, keys{
		"name":          value(&d.Name, text),
		"listen":        values(&d.Listen, HostPort),
		"address":       value(&d.Address, deviceAddress),
		"serial_master": setSerialMaster(&d.Master),
		"known_as":      value(&d.KnownAs, ipAddress),
		"connection":    value(&connection, oneOf(map[string]string{"shared": "shared", "per-client": "per-client"})),
		"in_flight":     value(&d.InFlight, integer(1, proxy.MaxInFlight)),
		"timeout":       value(&d.Timeout, duration(time.Millisecond, longest)),
		"connect_delay": value(&d.ConnectDelay, duration(0, longest)),
		"pause":         value(&d.Pause, duration(0, longest)),
		"quiet":         value(&d.Quiet, duration(time.Millisecond, longest)),
		"tolerate":      values(&tolerated, oneOf(map[string]string{"transaction": "transaction", "unit": "unit"})),
	}).set(n)
	if err != nil {
		return err
	}
	d.Shared = connection == "shared"
	d.AnyTransaction, d.AnyUnit = slices.Contains(tolerated, "transaction"), slices.Contains(tolerated, "unit")

	filled := d.WithDefaults()
	switch serial := d.Serial.Port != ""; {
	case serial == d.Address.IsValid():
		err = errors.New("a device needs either an address or a serial port")
	case !serial && d.Serial != proxy.Serial{}:
		err = errors.New("baud and format belong to a serial port; set them in the converter, and remove them here")
	case serial && connection == "per-client":
		err = errors.New("a serial port cannot be opened once for each client; remove connection")
	case filled.OneAtATime() && d.InFlight > 1:
		err = errors.New("with rtu or ascii framing, or with tolerate, only one request can be in flight; remove in_flight")
	case serial:
		err = checkSerial(&d.Endpoint)
	}
	if err != nil {
		return lineError{n.Line, err}
	}
	if connection == "per-client" {
		filled.Shared = false
	}
	l.settings.Devices, l.nodes = append(l.settings.Devices, filled), append(l.nodes, n)
	return nil
}

func withSerialKeys(e *proxy.Endpoint, k keys) keys {
	k["serial"] = value(&e.Serial.Port, text)
	k["baud"] = value(&e.Serial.Baud, integer(50, 4_000_000))
	k["format"] = value(&e.Serial.Format, serialFormat)
	k["framing"] = value(&e.Framing, oneOf(map[string]proxy.Framing{"tcp": proxy.TCP, "rtu": proxy.RTU, "ascii": proxy.ASCII}))
	return k
}

func checkSerial(e *proxy.Endpoint) error {
	switch {
	case e.Serial.Port == "":
		return errors.New("the port is missing; add serial, such as /dev/ttyUSB0")
	case e.Framing == proxy.TCP:
		return errors.New("a serial port cannot have tcp framing; choose rtu or ascii")
	case e.Framing != proxy.ASCII && strings.HasPrefix(e.Serial.Format, "7"):
		return errors.New("rtu framing needs 8 data bits; choose a format such as 8E1, or ascii framing")
	}
	return nil
}

func setSerialMaster(m *proxy.SerialMaster) setter {
	return func(n *yaml.Node) error {
		if err := withSerialKeys(&m.Endpoint, keys{"known_as": value(&m.KnownAs, ipAddress)}).set(n); err != nil {
			return err
		}
		if err := checkSerial(&m.Endpoint); err != nil {
			return lineError{n.Line, err}
		}
		return nil
	}
}

// check finds the mistakes that lie between devices.
func (l *deviceList) check() error {
	transparent := slices.DeleteFunc([]string{l.settings.TProxy, l.settings.Redirect}, func(s string) bool { return s == "" })
	listeners, ports := slices.Clone(transparent), map[string]bool{}
	for i, d := range l.settings.Devices {
		if len(d.Listen) == 0 && d.Master.Serial.Port == "" && (len(transparent) == 0 || !d.Address.IsValid()) {
			return errorAt(l.nodes[i], "no client can reach %s; give it a listen address, such as \":5020\"", d.Name)
		}
		for _, address := range d.Listen {
			if slices.Contains(listeners, address) && !strings.HasSuffix(address, ":0") {
				return errorAt(l.nodes[i], "%s is listened on twice; give each device a port of its own", address)
			}
			listeners = append(listeners, address)
		}
		for j, other := range l.settings.Devices[:i] {
			switch line := l.nodes[j].Line; {
			case d.Address == other.Address && d.Serial.Port == other.Serial.Port:
				return errorAt(l.nodes[i], "this is the device of line %d again; one entry serves all its units, and listen takes a list", line)
			case d.Name == other.Name:
				return errorAt(l.nodes[i], "the device of line %d is named %s too; rename one", line, d.Name)
			case d.KnownAs == other.KnownAs:
				return errorAt(l.nodes[i], "the model knows devices by IP address, and could not tell this one from that of line %d; give it an unused one as known_as", line)
			}
		}
		for _, port := range []string{d.Serial.Port, d.Master.Serial.Port} {
			if ports[port] {
				return errorAt(l.nodes[i], "%q is used twice; a master and a device each need a serial port of their own", port)
			}
			ports[port] = port != ""
		}
	}
	for i, d := range l.settings.Devices {
		if err := checkNoLoop(d.Address, listeners); err != nil {
			return lineError{l.nodes[i].Line, err}
		}
	}
	return nil
}

func transparentKeys(s *proxy.Settings) keys {
	return keys{"tproxy": value(&s.TProxy, HostPort), "redirect": value(&s.Redirect, HostPort)}
}

func actionKeys(a *proxy.Actions) keys {
	refusal := oneOf(map[string]proxy.Refusal{"exception": proxy.Exception, "drop": proxy.Drop, "reset": proxy.Reset})
	return keys{
		"blocked":        value(&a.Blocked, refusal),
		"overload":       value(&a.Overload, refusal),
		"device_down":    value(&a.DeviceDown, refusal),
		"malformed":      value(&a.BlockMalformed, oneOf(map[string]bool{"judge": false, "block": true})),
		"unpaired_reply": value(&a.ReconnectOnUnpaired, oneOf(map[string]bool{"drop": false, "reconnect": true})),
	}
}

func limitKeys(l *proxy.Limits) keys {
	count := integer(1, 1<<16)
	return keys{
		"connections":            value(&l.Connections, count),
		"connections_per_client": value(&l.ConnectionsPerClient, count),
		"waiting_requests":       value(&l.Waiting, count),
		"idle":                   value(&l.Idle, duration(time.Second, 365*24*time.Hour)),
		"half_sent_frame":        value(&l.HalfSentFrame, duration(10*time.Millisecond, 10*time.Minute)),
	}
}

var serialFormats = regexp.MustCompile(`^[78][NEO][12]$`)

func serialFormat(s string) (string, error) {
	format := strings.NewReplacer("-", "", ",", "", "/", "", " ", "").Replace(strings.ToUpper(s))
	if !serialFormats.MatchString(format) {
		return "", fmt.Errorf("%.40q is not a serial format; write data bits, parity and stop bits, such as 8E1 or 8N2", s)
	}
	return format, nil
}

func deviceAddress(s string) (netip.AddrPort, error) {
	address, err := HostPort(s)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return resolve(address)
}
