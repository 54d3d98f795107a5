package ethercat

import (
	"encoding/xml"
	"fmt"
	"io"
)

// Limits on an ENI file. A drive takes about 40 kB, and real files nest 10 deep.
const (
	maxENISize     = 64 << 20
	maxENIDepth    = 64
	maxENIElements = 2_000_000
	// maxENIToken bounds one tag, whose attributes take 30 times their size in memory.
	maxENIToken = 4 << 20
	// maxListed is the PDOs of a sync manager, and the entries of a PDO, that CoE can count.
	maxListed = 255
)

// An eniLimit is a refusal that already says what to try.
type eniLimit string

func (e eniLimit) Error() string { return string(e) }

func beyond(limit int, what string) error {
	return eniLimit(fmt.Sprintf("the ENI file has more than %d %s; export one segment, without the devices' dictionaries", limit, what))
}

// limitedText fails where an io.LimitedReader would pretend that the file ends.
type limitedText struct {
	io.Reader
	read, sinceToken int
}

func (l *limitedText) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.read += n; l.read > maxENISize {
		return 0, beyond(maxENISize>>20, "MB")
	}
	if l.sinceToken += n; l.sinceToken > maxENIToken {
		return 0, beyond(maxENIToken>>20, "MB in one tag or text")
	}
	return n, err
}

// limitedTokens stops a file before its elements have taken up memory.
type limitedTokens struct {
	*xml.Decoder
	text                    *limitedText
	depth, elements, slaves int
}

func (l *limitedTokens) Token() (xml.Token, error) {
	token, err := l.Decoder.Token()
	l.text.sinceToken = 0
	switch element := token.(type) {
	case xml.ProcInst:
		return xml.Comment(nil), err // its encoding has been applied, and must not be again
	case xml.EndElement:
		l.depth--
	case xml.StartElement:
		if l.depth, l.elements = l.depth+1, l.elements+1; l.depth == 3 && element.Name.Local == "Slave" {
			l.slaves++
		}
	}
	switch {
	case l.depth > maxENIDepth:
		return nil, beyond(maxENIDepth, "levels of elements")
	case l.elements > maxENIElements:
		return nil, beyond(maxENIElements, "elements")
	case l.slaves > MaxSlaves:
		return nil, beyond(MaxSlaves, "slaves")
	}
	return token, err
}
