package bridge_test

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"icsdqn/internal/bridge"
	"icsdqn/internal/guard"
	"icsdqn/internal/rig/wiretest"
)

var addresses = []byte{1, 1, 5, 1, 0, 0, 3, 1, 1, 1, 1, 1} // masters send from multicast addresses

func TestAnyFramePassesBothWays(t *testing.T) {
	wire := wiretest.New(t, nil)
	b := wire.Bridge(t, guard.New(nil, guard.Hooks{}))
	for name, rest := range map[string][]byte{
		"short":    {0x88, 0xA4, 0, 0x40},
		"PROFINET": append([]byte{0x88, 0x92}, bytes.Repeat([]byte{7}, 1500)...),
		"tagged":   append([]byte{0x81, 0x00, 0xC0, 0x00, 0x88, 0x92}, make([]byte, 60)...),
		"two tags": append([]byte{0x88, 0xA8, 0, 5, 0x81, 0x00, 0, 6, 0x88, 0xCC}, make([]byte, 60)...),
	} {
		for _, returning := range []bool{false, true} {
			frame := slices.Concat(addresses, rest)
			if arrived, err := wire.Pass(time.Time{}, frame, returning); err != nil || !bytes.Equal(arrived, frame) {
				t.Errorf("%s, returning %v: % x, %v", name, returning, arrived, err)
			}
		}
	}
	frame := slices.Concat(addresses, []byte{0x88, 0xA4, 0, 0x40})
	if n := testing.AllocsPerRun(500, func() { _, _ = wire.Pass(time.Time{}, frame, false) }); n > 0 {
		t.Errorf("%v allocations a frame", n)
	}

	wire.IP("link set dev to-slaves down")
	wire.IP("link set dev to-slaves up")
	if _, err := wire.Pass(time.Time{}, frame, true); err != nil || b.Counts().Lost > 0 {
		t.Errorf("after the link was down: %v, %+v", err, b.Counts())
	}
}

func TestOpenSaysWhatIsMissing(t *testing.T) {
	wire := wiretest.New(t, nil)
	refused := func(c bridge.Config, want string) {
		t.Helper()
		wire.Do(func() error {
			if _, err := bridge.Open(c); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
			return nil
		})
	}
	refused(bridge.Config{Master: "to-master", Slaves: "to-master"}, "an interface for each")
	refused(bridge.Config{Master: "to-master", Slaves: "nothing"}, `no interface "nothing"`)
	refused(bridge.Config{Master: "to-master", Slaves: "lo"}, "'ip link set lo up'")
	if runtime.NumCPU() < 1000 {
		refused(bridge.Config{Master: "to-master", Slaves: "to-slaves", CPUs: []int{1023}}, "cannot run on CPUs [1023]")
	}
	wire.Do(func() error { // only the namespace's own thread loses them
		var none [2]unix.CapUserData
		return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
	})
	refused(wiretest.Ends, "CAP_NET_RAW")
}
