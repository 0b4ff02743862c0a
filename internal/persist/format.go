package persist

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/rlserver/rlserver/algorithms"
)

// A file is a header and frames. docs/storage.md describes them.
const (
	magic         = "RLSERVER"
	formatVersion = 1

	fileHeaderSize  = 32
	frameHeaderSize = 24
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

type fileHeader struct {
	// lineage is drawn when a directory is first used, and tells its files from others.
	lineage uint64
	// generation is a log's own, or that of the first log after a snapshot.
	generation uint64
}

var errFileHeader = errors.New("its header is damaged, or it is not an rlserver file")

type newerFormatError uint32

func (e newerFormatError) Error() string {
	return fmt.Sprintf("it is in format %d, which is newer than this release's format %d: run the release that wrote it", uint32(e), formatVersion)
}

func (h fileHeader) encode() []byte {
	buf := le.AppendUint32([]byte(magic), formatVersion)
	buf = le.AppendUint64(le.AppendUint64(buf, h.lineage), h.generation)
	return le.AppendUint32(buf, checksum(buf))
}

func decodeFileHeader(buf []byte) (fileHeader, error) {
	switch {
	case len(buf) < len(magic)+4 || string(buf[:len(magic)]) != magic:
		return fileHeader{}, errFileHeader
	case le.Uint32(buf[8:]) > formatVersion:
		return fileHeader{}, newerFormatError(le.Uint32(buf[8:]))
	case len(buf) < fileHeaderSize || le.Uint32(buf[28:]) != checksum(buf[:28]):
		return fileHeader{}, errFileHeader
	}
	return fileHeader{lineage: le.Uint64(buf[12:]), generation: le.Uint64(buf[20:])}, nil
}

type frameKind uint8

const (
	kindRecords frameKind = iota + 1
	kindScripts
	// kindEnd closes a snapshot. In a log it marks a clean stop, so that damage to
	// the frame before it is not taken for a torn write.
	kindEnd
)

// frame is a header and a body, in one buffer.
type frame []byte

// newFrame reuses the buffer for a frame with an empty body.
func newFrame(buf []byte, kind frameKind) frame {
	buf = append(buf[:0], make([]byte, frameHeaderSize)...)
	buf[7] = byte(kind)
	return buf
}

func (f frame) isEmpty() bool { return len(f) <= frameHeaderSize }

// seal fills in the header. Its checksum covers the frame's offset too, so that a
// frame quoted inside a user's value is not taken for a real one.
func (f frame) seal(offset int64, now algorithms.Micros) {
	le.PutUint64(f, uint64(len(f)-frameHeaderSize)|uint64(f[7])<<56)
	le.PutUint64(f[8:], uint64(now))
	le.PutUint32(f[16:], checksum(f[frameHeaderSize:]))
	le.PutUint32(f[20:], crc32.Update(uint32(offset), castagnoli, f[:20]))
}

type frameHeader struct {
	kind     frameKind
	bodySize int64
	written  algorithms.Micros
	bodySum  uint32
}

func decodeFrameHeader(buf []byte, offset int64) (h frameHeader, ok bool) {
	h = frameHeader{
		kind: frameKind(buf[7]), bodySize: int64(le.Uint64(buf) & (1<<56 - 1)),
		written: algorithms.Micros(le.Uint64(buf[8:])), bodySum: le.Uint32(buf[16:]),
	}
	return h, kindRecords <= h.kind && h.kind <= kindEnd && le.Uint32(buf[20:]) == crc32.Update(uint32(offset), castagnoli, buf[:20])
}
