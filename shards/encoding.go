package shards

import (
	"encoding/binary"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
)

// op is the first half-byte of an encoded record. The format is in docs/storage.md.
type op uint8

const (
	opPlain  op = iota + 1 // an entry with no object
	opObject               // an entry and its whole object
	opBase                 // the same, and patches may follow
	opPatch                // an entry and its object's changes
	opDelete
	opClear       // of a database; its key is empty
	opClearStripe // of a partitioned store; its key is the stripe's number
)

func (o op) hasEntry() bool { return o <= opPatch }

func (o op) hasObject() bool { return opObject <= o && o <= opPatch }

func (o sizedObject) wholeOp() op {
	if o.isBase {
		return opBase
	}
	return opObject
}

func appendKey(buf []byte, o op, db uint8, name []byte) []byte {
	return codec.AppendText(append(buf, byte(o)<<4|db), name)
}

func (s *segment) appendEntry(buf []byte, o op, at ref) []byte {
	r := s.record(at)
	if n := r.keyLength(); r.form() == narrow && n != longKey {
		return appendNarrow(buf, byte(o)<<4|s.db, r[:int(narrow)+n])
	}
	var e Entry
	r.entry(&e)
	return appendFields(appendKey(buf, o, s.db, s.key(at)), &e)
}

// appendNarrow is a short way for most of the changes that are saved.
func appendNarrow(buf []byte, opAndDB byte, r record) []byte {
	header, name := (*[narrow]byte)(r), r[narrow:]
	start, size := len(buf), 2+len(name)+fieldsSize
	buf = slices.Grow(buf, size)[:start+size]
	out := buf[start:]
	out[0], out[1] = opAndDB, byte(len(name)) // a length below longKey takes one byte
	copy(out[2:], name)
	first, second := binary.LittleEndian.Uint64(header[:]), binary.LittleEndian.Uint64(header[8:])
	written := narrowTime(second)
	putFields((*[fieldsSize]byte)(out[2+len(name):]), firstField(written+narrowLife(first), narrowKind(first), narrowWeight(first)),
		uint64(written), narrowWord(first, second), binary.LittleEndian.Uint64(header[16:]))
	return buf
}

const fieldsSize = 32

func appendFields(buf []byte, e *Entry) []byte {
	timeAndFlag := uint64(e.State.Time)
	if e.Replayed {
		timeAndFlag |= 1 << 63
	}
	var fields [fieldsSize]byte
	putFields(&fields, firstField(e.Expires, e.Kind, e.Weight), timeAndFlag, e.State.Words[0], e.State.Words[1])
	return append(buf, fields[:]...)
}

func firstField(expires algorithms.Micros, kind Kind, weight Weight) uint64 {
	return uint64(expires) | uint64(kind)<<56 | uint64(weight)<<60
}

func putFields(out *[fieldsSize]byte, first, timeAndFlag, firstWord, secondWord uint64) {
	binary.LittleEndian.PutUint64(out[:], first)
	binary.LittleEndian.PutUint64(out[8:], timeAndFlag)
	binary.LittleEndian.PutUint64(out[16:], firstWord)
	binary.LittleEndian.PutUint64(out[24:], secondWord)
}

func appendWhole(buf []byte, object algorithms.Object) []byte {
	start := len(buf)
	return fillInLength(object.AppendWhole(codec.AppendWord(buf, 0), nil), start)
}

func appendChanges(buf []byte, object algorithms.Object) ([]byte, bool) {
	start := len(buf)
	buf, ok := object.AppendChanges(codec.AppendWord(buf, 0))
	return fillInLength(buf, start), ok
}

func fillInLength(buf []byte, at int) []byte {
	binary.LittleEndian.PutUint64(buf[at:], uint64(len(buf)-at-8))
	return buf
}

// decoded is a record that points into its encoding.
type decoded struct {
	op     op
	db     uint8
	name   []byte
	entry  Entry
	object []byte
}

func (d *decoded) read(r *codec.Reader) error {
	first := r.Byte()
	d.op, d.db, d.name = op(first>>4), first&15, r.Text()
	if d.op < opPlain || d.op > opClearStripe {
		return codec.ErrMalformed
	}
	if d.op.hasEntry() {
		first, second := r.Word(), r.Word()
		d.entry = Entry{
			Expires: algorithms.Micros(first) & Never, Kind: Kind(first >> 56 & 15), Weight: Weight(first >> 60), Replayed: second>>63 != 0,
			State: algorithms.State{Time: algorithms.Micros(second & (1<<timeBits - 1)), Words: [2]uint64{r.Word(), r.Word()}},
		}
		if d.entry.Kind == 0 {
			r.Fail()
		}
	}
	if d.op.hasObject() {
		d.object = r.Bytes(r.Word())
	}
	return r.Err()
}

// dropDatabase removes one database's records, in place.
func dropDatabase(records []byte, db int) []byte {
	kept := records[:0]
	for len(records) > 0 {
		var d decoded
		r := codec.NewReader(records)
		_ = d.read(&r) // the store wrote them itself
		rest := r.Rest()
		if int(d.db) != db {
			kept = append(kept, records[:len(records)-len(rest)]...)
		}
		records = rest
	}
	return kept
}
