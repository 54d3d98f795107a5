package events

import (
	"encoding/json"
	"io"
	"math"
	"net/netip"
	"strconv"
	"time"
)

// AppendJSON appends the event as one line in the shape of Suricata's EVE log.
func (e *Event) AppendJSON(b []byte) []byte {
	r, v := e.Record, &e.Verdict
	b = appendTimestamp(append(b, `{"timestamp":"`...), r.Time)
	if v.Alert {
		b = append(b, `","event_type":"alert"`...)
	} else {
		b = append(b, `","event_type":"record"`...)
	}
	if e.File != nil && e.File.Capture {
		b = appendUint(b, `,"pcap_cnt":`, r.Origin.Frame)
		b = appendString(b, `,"pcap_filename":`, e.File.Name)
	}
	from, to := e.ends()
	b = appendEnd(b, `,"src_ip":"`, `","src_port":`, from)
	b = appendEnd(b, `,"dest_ip":"`, `","dest_port":`, to)
	b = appendString(b, `,"app_proto":`, r.Op.Protocol.String())
	if r.Reply {
		b = append(b, `,"direction":"to_client"`...)
	} else {
		b = append(b, `,"direction":"to_server"`...)
	}
	if v.Alert {
		b = appendString(b, `,"alert":{"action":`, e.action())
		b = appendString(b, `,"signature":`, v.Signature())
		b = appendString(b, `,"category":`, v.Category())
		b = append(appendUint(b, `,"severity":`, uint64(v.Severity())), '}')
	}

	b = appendScore(append(b, `,"icsdqn":{"score":`...), v.Score)
	if v.Alert {
		b = appendString(b, `,"source":`, v.Source.String())
		b = appendString(b, `,"reason":`, v.Reason(r))
	}
	b = appendUint(b, `,"unit":`, uint64(r.Device.Unit))
	b = appendUint(b, `,"function":`, uint64(r.Op.Function))
	if e.File != nil && !e.File.Capture {
		b = appendUint(b, `,"row":`, r.Origin.Frame)
		b = appendString(b, `,"file":`, e.File.Name)
	}
	if e.Suppressed > 0 {
		b = appendUint(b, `,"suppressed":`, e.Suppressed)
	}
	return append(b, "}}\n"...)
}

// jsonLines returns a Sink that writes EVE lines to w.
func jsonLines(w io.Writer) Sink {
	var lines []byte
	return func(batch []Event) error {
		lines = lines[:0]
		for i := range batch {
			lines = batch[i].AppendJSON(lines)
		}
		_, err := w.Write(lines)
		return err
	}
}

// appendTimestamp writes 2006-01-02T15:04:05.000000+0000, by way of RFC 3339,
// for which the time package has a path several times faster.
func appendTimestamp(b []byte, t time.Time) []byte {
	b = t.UTC().AppendFormat(b, time.RFC3339)
	dot := len(b) - 1 // where the Z is
	b = strconv.AppendInt(b[:dot], int64(1_000_000+t.Nanosecond()/1000), 10)
	b[dot] = '.' // where the 1 that kept the leading zeros is
	return append(b, "+0000"...)
}

// appendScore writes a finite number, since JSON has no other kind.
func appendScore(b []byte, score float32) []byte {
	if math.IsNaN(float64(score)) {
		score = 0
	}
	return strconv.AppendFloat(b, float64(min(max(score, -math.MaxFloat32), math.MaxFloat32)), 'g', -1, 32)
}

func appendEnd(b []byte, addrKey, portKey string, end netip.AddrPort) []byte {
	return appendUint(end.Addr().AppendTo(append(b, addrKey...)), portKey, uint64(end.Port()))
}

func appendUint(b []byte, key string, n uint64) []byte {
	return strconv.AppendUint(append(b, key...), n, 10)
}

func appendString(b []byte, key, s string) []byte {
	b = append(b, key...)
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s) // a string always encodes
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}
