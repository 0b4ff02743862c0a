// Package frames is the layout of snapshots, logs and backups: a header, and then frames
// that are each read whole or not at all. docs/storage.md describes it.
package frames

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// Magic is the first bytes of a file.
type Magic string

// The kinds of file.
const (
	Storage Magic = "RLSERVER"
	Backup  Magic = "RLBACKUP"
)

// Sizes, in bytes.
const (
	MagicSize       = 8
	HeaderSize      = 32
	frameHeaderSize = 24
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Header begins a file.
type Header struct {
	Magic  Magic
	Format shards.Format
	// Lineage is drawn when a directory is first used, and tells its files from others.
	Lineage uint64
	// Generation is a log's own, or that of the first log after a snapshot.
	Generation uint64
}

// ErrHeader reports a file that does not begin as expected.
var ErrHeader = errors.New("its header is damaged, or it is not an rlserver file")

// NewerFormatError reports a file from a later release.
type NewerFormatError shards.Format

func (e NewerFormatError) Error() string {
	return fmt.Sprintf("it is in format %d, which is newer than this release's format %d: run the release that wrote it", uint32(e), shards.LatestFormat)
}

func (h Header) encode() []byte {
	buf := le.AppendUint32([]byte(h.Magic), uint32(h.Format))
	buf = le.AppendUint64(le.AppendUint64(buf, h.Lineage), h.Generation)
	return le.AppendUint32(buf, checksum(buf))
}

func decodeHeader(buf []byte, magic Magic) (Header, error) {
	if len(buf) < MagicSize+4 || Magic(buf[:MagicSize]) != magic {
		return Header{}, ErrHeader
	}
	switch format := shards.Format(le.Uint32(buf[MagicSize:])); {
	case format > shards.LatestFormat:
		return Header{}, NewerFormatError(format)
	case len(buf) < HeaderSize || le.Uint32(buf[28:]) != checksum(buf[:28]):
		return Header{}, ErrHeader
	default:
		return Header{Magic: magic, Format: format, Lineage: le.Uint64(buf[12:]), Generation: le.Uint64(buf[20:])}, nil
	}
}

// Kind is what a frame holds.
type Kind uint8

// The kinds.
const (
	Records Kind = iota + 1
	Scripts
	// End closes a snapshot or a backup. In a log it marks a clean stop.
	End
	// Policies is in backups only.
	Policies
	// Sizes says how much of each log has been synced.
	Sizes
	// Libraries is the sources of all libraries of functions. In a log, it replaces any earlier such frame.
	Libraries
)

// Frame is a body, and what is known of it.
type Frame struct {
	Kind    Kind
	Written algorithms.Micros
	Body    []byte
}

// appendHeader makes the checksum cover the frame's offset too, so that a frame quoted
// inside a user's value is not taken for a real one.
func (f Frame) appendHeader(buf []byte, offset int64) []byte {
	start := len(buf)
	buf = le.AppendUint64(buf, uint64(len(f.Body))|uint64(f.Kind)<<56)
	buf = le.AppendUint32(le.AppendUint64(buf, uint64(f.Written)), checksum(f.Body))
	return le.AppendUint32(buf, crc32.Update(uint32(offset), castagnoli, buf[start:]))
}

// Encode returns a whole file of one frame.
func Encode(h Header, f Frame) []byte {
	return append(f.appendHeader(h.encode(), HeaderSize), f.Body...)
}
