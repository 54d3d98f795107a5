package eval

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"icsdqn/internal/capture"
	"icsdqn/internal/dataset"
	"icsdqn/internal/input"
	"icsdqn/internal/learner"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
	"icsdqn/policy"
	"icsdqn/record"
)

// These tests hold the detector to the figures in docs/evaluation.md.

var must = testenv.Must

func load(t *testing.T, path string) *dataset.Dataset {
	t.Helper()
	f, err := input.Open(path)
	must(t, err)
	defer f.Close()
	data, err := dataset.Load(f, nil, dataset.TableOptions{}, func(warning string) { t.Log(warning) }, nil)
	must(t, err)
	return data
}

func gasPipeline(t *testing.T) *dataset.Dataset {
	t.Helper()
	testenv.Long(t)
	return load(t, testenv.Data(t, "gas/IanArffDataset.csv.gz"))
}

func TestGasPipelineWithLabels(t *testing.T) {
	r, err := Run(t.Context(), gasPipeline(t), Settings{Split: ByTime, Learner: learner.DefaultSettings()}, nil)
	must(t, err)
	if tested := r.TP + r.FP + r.FN + r.TN; tested != 54_926 || r.Episodes.Total != 389 {
		t.Errorf("tested %d records in %d episodes", tested, r.Episodes.Total)
	}
	if r.F1 < 0.95 || r.FPR > 0.008 || r.Episodes.Share < 0.97 {
		t.Error(r.Text())
	}
}

// The capture has other addresses than the dataset and the other word order,
// so nothing that the loader knows can help.
func TestGasPipelineAsACaptureWithoutLabels(t *testing.T) {
	data := gasPipeline(t)
	cut := len(data.Records) * 4 / 5
	training, test := data.Slice(0, cut), data.Slice(cut, len(data.Records))
	training = training.Filter(func(row int) bool { return training.Labels[row] == record.Normal })
	test = test.Filter(func(row int) bool { return test.Attacks[row].Category != "DoS" }) // TCP has no checksum to spoil

	captured := recapture(t, test)
	captured.Labels, captured.Attacks = test.Labels, test.Attacks
	s := Settings{Split: ByTime, Learner: learner.DefaultSettings()}
	trial, err := experiment{training: recapture(t, training), test: captured}.run(t.Context(), s, nil)
	must(t, err)
	r := trial.result(s)
	if t.Logf("F1 %.4f, false-positive rate %.5f", r.F1, r.FPR); r.F1 < 0.92 || r.FPR > 0.008 {
		t.Error(r.Text())
	}
}

// recapture writes the Records as Modbus/TCP, and reads them back.
func recapture(t *testing.T, data *dataset.Dataset) *dataset.Dataset {
	t.Helper()
	var file bytes.Buffer
	w, err := capture.NewWriter(&file)
	must(t, err)
	client, server := netip.MustParseAddrPort("192.0.2.1:40000"), netip.MustParseAddrPort("192.0.2.2:502")
	for i := range data.Records {
		r, direction := &data.Records[i], capture.ToServer
		if r.Reply {
			direction = capture.ToClient
		}
		must(t, w.Write(r.Time, client, server, direction, modbus.AppendFrame(nil, uint16(r.Exchange), r.Device.Unit, mirroredPDU(r))))
	}
	path := filepath.Join(t.TempDir(), "gas.pcap")
	must(t, os.WriteFile(path, file.Bytes(), 0o600))
	captured := load(t, path)
	if len(captured.Records) != len(data.Records) {
		t.Fatalf("wrote %d records and read %d", len(data.Records), len(captured.Records))
	}
	return captured
}

// mirroredPDU moves the registers elsewhere and reverses their order, which
// swaps the words of every float.
func mirroredPDU(r *record.Record) []byte {
	if r.Exception != 0 {
		return []byte{r.Op.Function | 0x80, r.Exception}
	}
	pdu := []byte{r.Op.Function}
	if span := cmp.Or(r.Op.Write, r.Op.Read); span.Count > 0 && (!r.Reply || len(r.Values) == 0) {
		pdu, _ = binary.Append(pdu, binary.BigEndian, []uint16{uint16(span.Start - 2900), uint16(span.Count)})
	}
	if len(r.Values) > 0 {
		pdu = append(pdu, byte(2*len(r.Values)))
	}
	for _, v := range slices.Backward(r.Values) {
		pdu = binary.BigEndian.AppendUint16(pdu, uint16(v))
	}
	return pdu
}

func TestRealPlantAfterOneMinute(t *testing.T) {
	data := load(t, testenv.Data(t, "modbus/iti-ModbusTCP.pcap"))
	cut := slices.IndexFunc(data.Records, func(r record.Record) bool { return r.Time.Sub(data.Records[0].Time) >= time.Minute })
	trained, err := learner.Train(t.Context(), []record.Window{data.Window.Slice(0, cut)}, learner.DefaultSettings(), nil)
	must(t, err)

	engine, rest := policy.NewEngine(trained.Model, policy.Enforce), data.Records[cut:]
	flagged := 0
	for i := range rest {
		if v := engine.Judge(&rest[i]); v.Alert {
			flagged++
			t.Log(v.Reason(&rest[i]))
		}
	}
	if t.Logf("%d of %d flagged", flagged, len(rest)); flagged*1000 > len(rest) {
		t.Fail()
	}

	write := rest[slices.IndexFunc(rest, func(r record.Record) bool { return r.Op.Changes && !r.Reply })]
	elsewhere, stranger := write, write
	elsewhere.Op.Write.Start += 1000
	stranger.Client = netip.MustParseAddr("192.0.2.1")
	if !engine.Judge(&elsewhere).Block || !engine.Judge(&stranger).Block {
		t.Error("a write to another coil, or from another client, passed")
	}
}
