package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

const (
	// partSize keeps one ConfigMap or Secret well under the server's limit of 1 MiB.
	partSize = 768 << 10
	// maxUnpackedSize bounds the memory that a damaged record can take.
	maxUnpackedSize = 512 << 20
)

// pack compresses content, and cuts it into parts that each fit one object.
func pack(content []byte) [][]byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // a buffer cannot fail
	_ = writer.Close()
	return slices.Collect(slices.Chunk(packed.Bytes(), partSize))
}

// unpack takes the parts joined.
func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxUnpackedSize))
}

var errNewer = errors.New("was written by a newer fleetdeck; upgrade this one")

// CheckVersion accepts the format versions from 1 to newest. Its error ends a sentence that starts with the record's name.
func CheckVersion(text string, newest int) error {
	version, err := strconv.Atoi(text)
	if err != nil || version < 1 {
		return errors.New("is damaged: it has no format version")
	}
	if version > newest {
		return fmt.Errorf("has format version %d and %w", version, errNewer)
	}
	return nil
}
