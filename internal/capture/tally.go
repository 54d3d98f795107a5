package capture

import (
	"fmt"

	"github.com/gopacket/gopacket/layers"
)

// A tally counts what was found and what had to be left out, so that each
// kind of loss costs one warning however often it happened.
type tally struct {
	messages    uint64
	snapped     occurrences // packets cut by the snap length
	fragments   occurrences // Modbus packets with an IP fragment missing
	gaps        occurrences // holes in a Modbus stream
	foreign     occurrences // bytes that are not Modbus, to or from a Modbus server
	unknownLink occurrences
	linkType    layers.LinkType // the last unknown one
}

type occurrences struct{ count, firstFrame uint64 }

func (o *occurrences) add(frame uint64) {
	if o.count++; o.count == 1 {
		o.firstFrame = frame
	}
}

func (t *tally) warnings(frames uint64) []string {
	var lines []string
	for _, kind := range []struct {
		occurrences
		what, advice string
	}{
		{t.snapped, "packets were cut by the snap length", "capture whole packets (tcpdump -s 0)"},
		{t.unknownLink, fmt.Sprintf("packets of link type %d were skipped", t.linkType), "capture on an Ethernet interface"},
		{t.fragments, "Modbus packets lack some of their IP fragments", "a capture filter on the port drops all but the first"},
		{t.gaps, "Modbus streams have gaps", "the messages in them are missing"},
		{t.foreign, "connections to a Modbus port carry something else", "those bytes were skipped"},
	} {
		if kind.count > 0 {
			lines = append(lines, fmt.Sprintf("%s (%d, first at frame %d); %s", kind.what, kind.count, kind.firstFrame, kind.advice))
		}
	}
	if t.messages == 0 {
		lines = append(lines, fmt.Sprintf("no industrial traffic in %d packets; check the interface and the capture filter", frames))
	}
	return lines
}
