// Package packed is gzipped JSON, in which verdicts and a model's memory are
// stored, and a fleet's messages travel.
package packed

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"

	"icsdqn/internal/input"
)

var errHollow = errors.New("it has more parts than its size can fill")

// Encode compresses at a level of package gzip's.
func Encode[T any](value T, level int) ([]byte, error) {
	var data bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&data, level)
	if err == nil {
		err = errors.Join(json.NewEncoder(zipped).Encode(value), zipped.Close())
	}
	return data.Bytes(), err
}

// Decode refuses what unpacks to more than maxBytes, or would take far more
// memory than its size suggests.
func Decode[T any](data []byte, maxBytes int64) (value T, err error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return value, err
	}
	text, err := io.ReadAll(io.LimitReader(unzipped, min(maxBytes, input.MostUnpacked(int64(len(data)))))) // its end checks the sum
	if err != nil {
		return value, err
	}
	if input.Hollow(text) {
		return value, errHollow
	}
	err = json.Unmarshal(text, &value)
	return value, err
}
