package config

import (
	"strings"
	"testing"

	"icsdqn/policy"
)

func TestHostPort(t *testing.T) {
	for given, want := range map[string]string{
		"192.0.2.1:5020": "192.0.2.1:5020", "192.0.2.1": "192.0.2.1:502", "plc": "plc:502", ":5020": ":5020",
		"::1": "[::1]:502", "[::1]": "[::1]:502", "[::1]:5020": "[::1]:5020",
		"": "", "5020": "", "plc:": "", "plc:70000": "", "tcp://plc": "", "tcp://plc:502": "",
	} {
		if got, err := HostPort(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", given, got, err, want)
		}
	}
}

func TestRefusesToForwardToItself(t *testing.T) {
	for listen, loops := range map[string]bool{"127.0.0.1:502": true, ":502": true, "[::]:502": true, "127.0.0.2:502": false, ":5020": false} {
		_, err := OneDevice(policy.Learn, listen, "127.0.0.1:502")
		if (err != nil) != loops || loops && !strings.Contains(err.Error(), "the gateway itself") {
			t.Errorf("listening on %s gave %v", listen, err)
		}
	}
}
