package capture

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"icsdqn/internal/input"
)

type format int

const (
	notCapture format = iota
	pcap
	pcapng
)

func formatOf(f *input.File) format {
	magic, _ := f.Peek(4) // a shorter file matches nothing
	switch string(magic) {
	case "\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d":
		return pcap
	case "\n\r\r\n":
		return pcapng
	}
	return notCapture
}

// Detect reports whether f is a capture. It consumes nothing.
func Detect(f *input.File) bool { return formatOf(f) != notCapture }

// A packet is one frame of a capture. Its data is valid until the next is read.
type packet struct {
	frame   uint64
	time    time.Time
	link    layers.LinkType
	data    []byte
	snapped bool
}

type packetReader struct {
	packets gopacket.ZeroCopyPacketDataSource
	link    layers.LinkType // of a pcap; each packet of a pcapng names its own
	source  *source
}

func openPackets(f *input.File) (*packetReader, error) {
	r := &packetReader{source: &source{Reader: f, allowance: maxBlockSize}}
	var err error
	switch formatOf(f) {
	case pcap:
		var file *pcapgo.Reader
		if file, err = pcapgo.NewReader(r.source); err == nil {
			r.packets, r.link = file, file.LinkType()
		}
	case pcapng:
		r.packets, err = pcapgo.NewNgReader(r.source, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	default:
		return nil, errors.New("not a capture; save it as pcap or pcapng")
	}
	if err != nil {
		return nil, r.cause(err, "in its header")
	}
	return r, nil
}

// next reads the packet after p into p. It returns io.EOF at the end of a
// whole file, and io.ErrUnexpectedEOF at the end of one that was cut.
func (r *packetReader) next(p *packet) error {
	r.source.allowance = maxBlockSize
	data, info, err := r.packets.ZeroCopyReadPacketData()
	if err != nil {
		if errors.Is(err, io.EOF) && info.CaptureLength == 0 && r.source.err == nil {
			return io.EOF
		}
		return r.cause(err, fmt.Sprintf("after frame %d", p.frame))
	}
	if ng, ok := r.packets.(*pcapgo.NgReader); ok && ng.NInterfaces()+ng.NNames() > maxListed {
		return fmt.Errorf("the capture lists over %d interfaces and host names; save it again as pcap", maxListed)
	}
	p.frame++
	p.time, p.link, p.data, p.snapped = info.Timestamp, r.link, data, info.CaptureLength < info.Length
	if len(info.AncillaryData) > 0 {
		p.link, _ = info.AncillaryData[0].(layers.LinkType)
	}
	return nil
}

// cause tells a failed read, a cut and damage apart.
func (r *packetReader) cause(err error, where string) error {
	switch {
	case r.source.err != nil:
		return r.source.err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	}
	return fmt.Errorf("the capture is damaged %s (%w); copy it again, in binary mode", where, err)
}

// maxBlockSize bounds what is read in search of one packet, whatever length
// the file claims for it.
const maxBlockSize = 16 << 20

// maxListed bounds what pcapgo keeps of a pcapng section until its end.
const maxListed = 200_000

var errBlockSize = errors.New("a block is over 16 MiB")

// A source stands between a file and pcapgo, which trusts lengths and reports
// some failed reads as a clean end.
type source struct {
	io.Reader
	allowance int
	err       error
}

func (s *source) Read(p []byte) (int, error) {
	if s.allowance < 0 {
		return 0, errBlockSize
	}
	n, err := s.Reader.Read(p)
	s.allowance -= n
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}
