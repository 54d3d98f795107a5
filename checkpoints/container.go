package checkpoints

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The layout is described in docs/formats.md.
const (
	magic      = "ICSDQNCP"
	version    = 1
	headerSize = len(magic) + 4 + 4 // then version, and the length of the sections
	// maxBytes is hundreds of times the size of a large plant's checkpoint.
	maxBytes = 256 << 20
)

var (
	errWrongKind = errors.New("not a checkpoint; name a file made by 'icsdqn train' or by learn mode")
	errDamaged   = errors.New("the checkpoint is damaged; copy it again, or train a new one")
	errNewer     = errors.New("needs a newer icsdqn")
	errTooLarge  = fmt.Errorf("the checkpoint is over the limit of %d MB", maxBytes>>20)
)

// A section is one named part of a file.
type section struct {
	name string
	data []byte
}

// pack returns the file that holds sections.
func pack(sections []section) ([]byte, error) {
	var body []byte
	for _, s := range sections {
		body = append(append(body, byte(len(s.name))), s.name...)
		body = append(binary.LittleEndian.AppendUint32(body, uint32(len(s.data))), s.data...)
	}
	if len(body) > maxBytes {
		return nil, errTooLarge
	}
	file := binary.LittleEndian.AppendUint32([]byte(magic), version)
	file = append(binary.LittleEndian.AppendUint32(file, uint32(len(body))), body...)
	sum := sha256.Sum256(file)
	return append(file, sum[:]...), nil
}

// unpack reads a file and returns its sections, once its checksum is right.
// A file that ends early gives io.ErrUnexpectedEOF.
func unpack(r io.Reader) ([]section, error) {
	var file bytes.Buffer
	_, err := io.CopyN(&file, r, int64(headerSize))
	if n := min(file.Len(), len(magic)); file.String()[:n] != magic[:n] {
		return nil, errWrongKind
	}
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	header := file.Bytes()[len(magic):]
	if v := binary.LittleEndian.Uint32(header); v > version {
		return nil, needsNewer(fmt.Sprintf("is in format %d", v))
	}
	length := int64(binary.LittleEndian.Uint32(header[4:]))
	if length > maxBytes {
		return nil, errDamaged // pack writes no such file
	}

	// One byte more than is due shows whether the file ends where it should.
	rest, err := file.ReadFrom(io.LimitReader(r, length+sha256.Size+1))
	if err != nil {
		return nil, err
	}
	if rest < length+sha256.Size {
		return nil, io.ErrUnexpectedEOF
	}
	content := file.Next(headerSize + int(length))
	if sum := sha256.Sum256(content); !bytes.Equal(sum[:], file.Bytes()) {
		return nil, errDamaged
	}
	return split(content[headerSize:])
}

func split(body []byte) ([]section, error) {
	const maxSections = 64
	var sections []section
	for len(body) > 0 {
		nameEnd := 1 + int(body[0])
		if len(body) < nameEnd+4 || len(sections) == maxSections {
			return nil, errDamaged
		}
		name, size, rest := string(body[1:nameEnd]), binary.LittleEndian.Uint32(body[nameEnd:]), body[nameEnd+4:]
		if int64(size) > int64(len(rest)) {
			return nil, errDamaged
		}
		sections, body = append(sections, section{name, rest[:size]}), rest[size:]
	}
	return sections, nil
}

func needsNewer(because string) error {
	return fmt.Errorf("the checkpoint %s, which %w; upgrade, or train it again with this one", because, errNewer)
}
