package script

import (
	"encoding/binary"
	"hash/crc64"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/resp"
)

// A dump is in Redis's own format, so that it can go either way: for each library an opcode and
// an RDB string, and then a version and a checksum.
const (
	libraryOpcode = 0xf5
	// dumpVersion is Redis 7.0's, which every later release reads. None has changed these parts.
	dumpVersion               = 10
	versionSize, checksumSize = 2, 8

	// The first byte of a length says how it goes on. Below lengthOf14Bits it is the whole.
	lengthOf14Bits = 0x40
	lengthOf32Bits = 0x80
	compressed     = 0xc3
)

const (
	errDumpChecksum resp.Error = "ERR DUMP payload version or checksum are wrong"
	errDumpType     resp.Error = "ERR given type is not a function"
	errDumpDamaged  resp.Error = "ERR failed loading the given functions payload"
)

var jonesTable = crc64.MakeTable(0x95ac9329ac4bc9b5)

// dumpChecksum undoes the inversions that package crc64 makes and Redis does not.
func dumpChecksum(data []byte) uint64 { return ^crc64.Update(^uint64(0), jonesTable, data) }

// Dump returns the reply to FUNCTION DUMP.
func (l *Libraries) Dump() (dump []byte) {
	for _, library := range l.All() {
		source := library.Source
		dump = binary.BigEndian.AppendUint32(append(dump, libraryOpcode, lengthOf32Bits), uint32(len(source)))
		dump = append(dump, source...)
	}
	dump = binary.LittleEndian.AppendUint16(dump, dumpVersion)
	return binary.LittleEndian.AppendUint64(dump, dumpChecksum(dump))
}

// DecodeDump returns the sources in a dump of ours, or of Redis's.
func DecodeDump(dump []byte) (sources [][]byte, err error) {
	end := len(dump) - checksumSize
	if end < versionSize || binary.LittleEndian.Uint64(dump[end:]) != dumpChecksum(dump[:end]) {
		return nil, errDumpChecksum
	}
	for r := codec.NewReader(dump[:end-versionSize]); r.More(); {
		if len(sources) == maxLibraries {
			return nil, errLibrariesFull
		}
		if r.Byte() != libraryOpcode {
			return nil, errDumpType
		}
		source, err := readString(&r)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func readString(r *codec.Reader) (text []byte, err error) {
	if first := r.Byte(); first != compressed {
		text = r.Bytes(readLength(r, first))
	} else {
		packedSize, size := readLength(r, r.Byte()), readLength(r, r.Byte())
		if size > maxSourceSize {
			return nil, errLibrarySize
		}
		text, err = expandLZF(r.Bytes(packedSize), int(size))
	}
	if r.Err() != nil {
		return nil, errDumpDamaged
	}
	return text, err
}

func readLength(r *codec.Reader, first byte) (n uint64) {
	switch {
	case first < lengthOf14Bits:
		return uint64(first)
	case first < lengthOf32Bits:
		return uint64(first-lengthOf14Bits)<<8 | uint64(r.Byte())
	case first > lengthOf32Bits:
		r.Fail()
	}
	for _, b := range r.Bytes(4) {
		n = n<<8 | uint64(b)
	}
	return n
}

// expandLZF reads runs. The top three bits of a run's first byte are 0 for literal bytes,
// and otherwise give the length of a repeat of earlier ones.
func expandLZF(packed []byte, size int) ([]byte, error) {
	const longRepeat, shortestRepeat = 7, 2
	text, r := make([]byte, 0, size), codec.NewReader(packed)
	for r.More() && len(text) < size {
		first := r.Byte()
		length, low := int(first>>5), int(first&0x1f)
		if length == 0 {
			text = append(text, r.Bytes(uint64(low+1))...)
			continue
		}
		if length == longRepeat {
			length += int(r.Byte())
		}
		from := len(text) - (low<<8 | int(r.Byte())) - 1
		if from < 0 {
			return nil, errDumpDamaged
		}
		for i := range length + shortestRepeat { // one by one, as a repeat may overlap itself
			text = append(text, text[from+i])
		}
	}
	if r.Err() != nil || r.More() || len(text) != size {
		return nil, errDumpDamaged
	}
	return text, nil
}
