package policy

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"testing"

	"icsdqn/internal/testenv"
)

func FuzzMemory(f *testing.F) {
	testenv.AddMutants(f, `{"Rehearsal":{"Width":2,"States":"AAAAAA==","Rows":[{"w":1},{"a":"drill","w":2}]},"Guard":{"Width":2,"States":"AAA=","Rows":[{"w":1}]}}`)
	zipped, _ := gzip.NewWriterLevel(nil, gzip.NoCompression) // the level is valid
	f.Fuzz(func(t *testing.T, text string) {
		var stored bytes.Buffer
		zipped.Reset(&stored)
		_, _ = zipped.Write([]byte(text)) // a Buffer cannot fail
		var m Memory
		if zipped.Close() != nil || m.UnmarshalBinary(stored.Bytes()) != nil {
			return
		}
		for _, e := range []Examples{m.Rehearsal, m.Guard} {
			if len(e.Rows) > 0 && len(e.AppendStates(nil))/len(e.Rows) != m.Rehearsal.Width {
				t.Errorf("accepted %+v", e)
			}
		}
	})
}

func FuzzBus(f *testing.F) {
	seed := []byte(storedBusSeed)
	if err := new(Bus).UnmarshalBinary(seed); err != nil {
		f.Fatal(err)
	}
	testenv.AddMutants(f, seed)
	f.Fuzz(func(t *testing.T, stored []byte) {
		var bus, again Bus
		if bus.UnmarshalBinary(stored) != nil {
			return
		}
		stored, err := bus.MarshalBinary()
		if err != nil || again.UnmarshalBinary(stored) != nil || !reflect.DeepEqual(again.Image.Drives, bus.Image.Drives) {
			t.Errorf("%s is not read back: %v", stored, err)
		}
	})
}

const storedBusSeed = `{"version":1,"layout":{"slaves":[{"station":4097,"buffers":[{"number":2,"start":6144,"length":11,"output":true,
"pdos":[{"index":5632,"entries":[{"object":"0x6040:00","bits":16},{"object":"0x607A:00","bits":32},{"object":"0x60FF:00",
"bits":32},{"object":"0x6060:00","bits":8}]}]},{"number":3,"start":7168,"length":11,"pdos":[{"index":6656,
"entries":[{"object":"0x6041:00","bits":16},{"object":"0x6064:00","bits":32},{"object":"0x606C:00","bits":32},
{"object":"0x6061:00","bits":8}]}]}],"fmmus":[{"number":0,"logical":0,"physical":49152,"bits":88,"writes":true},
{"number":1,"logical":616,"physical":57344,"bits":88,"reads":true},{"number":2,"logical":1232,"physical":16488,"bits":8,
"reads":true}]}],"settings":[]},"cycle_ns":1000000,"brakes":[{"speed":100}]}`
