package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func zipped(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(data) // a Buffer cannot fail
	_ = w.Close()
	return b.Bytes()
}

func copyOut(t *testing.T, to io.Writer, file []byte) (int64, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return io.Copy(to, f)
}

func TestBombIsStoppedEarly(t *testing.T) {
	megabyte := zipped(make([]byte, 1<<20))
	if n, err := copyOut(t, io.Discard, bytes.Repeat(megabyte, 4000)); !errors.Is(err, errBomb) || n > 2*freeBytes {
		t.Errorf("read %d bytes, and then %v", n, err)
	}
	if n, err := copyOut(t, io.Discard, bytes.Repeat(megabyte, freeBytes>>20)); err != nil || n != freeBytes {
		t.Errorf("a small file gave %d bytes, and then %v", n, err)
	}
}

func TestDamagedGzipIsNeverMisread(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), strings.Repeat("time,value\n1,2\n", 100)
	for range 200 {
		file := zipped([]byte(text))
		if at := 2 + random.IntN(len(file)-2); random.IntN(2) == 0 {
			file = file[:at]
		} else {
			file[at] ^= 1 << random.IntN(8)
		}
		var got strings.Builder
		if _, err := copyOut(t, &got, file); err == nil && got.String() != text {
			t.Fatalf("% x gave %q", file, got.String())
		}
	}
}
