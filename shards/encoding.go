package shards

import (
	"encoding/binary"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// Format is a version of the records' encoding. Apply reads them all.
type Format uint32

// The formats. docs/storage.md has what each adds.
const (
	SecondFormat Format = 2
	LedgerFormat Format = 3

	LatestFormat = LedgerFormat
)

// Format returns the one that the store writes, which is SecondFormat until it is raised.
func (s *Store) Format() Format { return max(SecondFormat, Format(s.changes.format.Load())) }

// RaiseFormat lets the store write a later format, once all who read its records can.
func (s *Store) RaiseFormat(to Format) {
	for old := s.changes.format.Load(); old < uint32(to) && !s.changes.format.CompareAndSwap(old, uint32(to)); {
		old = s.changes.format.Load()
	}
}

// op is part of the first byte of an encoded record. The format is in docs/storage.md.
type op uint8

const (
	opPlain  op = iota + 1 // an entry with no object
	opObject               // an entry and its whole object
	opBase                 // the same, and patches may follow
	opPatch                // an entry and its object's changes
	opDelete
	opClear       // of a database; its key is empty, or a sparingMark
	opClearStripe // of a partitioned store; its key is the stripe's number, and perhaps a sparingMark
)

func (o op) hasEntry() bool { return o <= opPatch }

func (o op) hasObject() bool { return opObject <= o && o <= opPatch }

func (o sizedObject) wholeOp() op {
	if o.isBase {
		return opBase
	}
	return opObject
}

// hiddenBit is in the first byte of a hidden record.
const hiddenBit = 1 << 7

func firstByte(o op, db uint8) byte { return min(db/hidden, 1)*hiddenBit | byte(o)<<4 | db%hidden }

func appendKey(buf []byte, o op, db uint8, name []byte) []byte {
	return codec.AppendText(append(buf, firstByte(o, db)), name)
}

func (s *segment) appendEntry(buf []byte, o op, at ref) []byte {
	r := s.record(at)
	if r.isCompact() {
		return appendNarrow(buf, firstByte(o, s.db), r)
	}
	var e Entry
	r.entry(&e)
	return appendFields(appendKey(buf, o, s.db, s.key(at)), &e, r.rank())
}

// appendNarrow is a short way for most of the changes that are saved.
func appendNarrow(buf []byte, opAndDB byte, r record) []byte {
	header, n, start := (*[narrow]byte)(r), r.keyLength(), len(buf)
	buf = slices.Grow(buf, 2+n+fieldsSize)[:start+2+n+fieldsSize]
	out := buf[start:]
	out[0], out[1] = opAndDB, byte(n) // a length below longKey takes one byte
	// The key's padding goes along, and the fields then overwrite it.
	for at := 0; at < n; at += granule {
		*(*[granule]byte)(out[2+at:]) = [granule]byte(r[int(narrow)+at:])
	}
	first, second := binary.LittleEndian.Uint64(header[:]), binary.LittleEndian.Uint64(header[8:])
	written := narrowTime(second)
	putFields((*[fieldsSize]byte)(out[2+n:]), firstField(written+narrowLife(first), narrowKind(first), narrowRank(first)),
		uint64(written), narrowWord(first, second), binary.LittleEndian.Uint64(header[16:]))
	return buf
}

const (
	fieldsSize  = 32
	extrasField = 1 << 54
	pinnedField = 1 << 55
)

func appendFields(buf []byte, e *Entry, rank rank) []byte {
	timeAndFlag := uint64(e.State.Time)
	if e.Replayed {
		timeAndFlag |= 1 << 63
	}
	first := firstField(e.Expires, e.Kind, min(rank, maxRank))
	if rank == pinnedRank {
		first |= pinnedField
	}
	if e.hasExtras() {
		first |= extrasField
	}
	var fields [fieldsSize]byte
	putFields(&fields, first, timeAndFlag, e.State.Words[0], e.State.Words[1])
	buf = append(buf, fields[:]...)
	if e.hasExtras() {
		buf = codec.AppendText(codec.AppendNumber(buf, uint64(e.Incarnation)), e.Note)
	}
	return buf
}

func firstField(expires algorithms.Micros, kind Kind, rank rank) uint64 {
	return uint64(expires) | uint64(kind)<<56 | uint64(rank)<<60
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
	buf = codec.AppendWord(buf, 0)
	buf, ok := object.AppendChanges(buf)
	return fillInLength(buf, start), ok
}

func fillInLength(buf []byte, at int) []byte {
	binary.LittleEndian.PutUint64(buf[at:], uint64(len(buf)-at-8))
	return buf
}

// decoded is a record that points into its encoding.
type decoded struct {
	op       op
	db       uint8
	name     []byte
	entry    Entry
	isJunior bool
	object   []byte
}

func (d *decoded) read(r *codec.Reader) error {
	first := r.Byte()
	d.op, d.db, d.name = op(first>>4&7), first>>7*hidden+first%hidden, r.Text()
	if d.op < opPlain || d.db >= hidden && (d.op != opPlain && d.op != opDelete || !isHiddenName(d.name)) {
		return codec.ErrMalformed
	}
	if d.op.hasEntry() {
		first, second := r.Word(), r.Word()
		d.entry = Entry{
			Expires: algorithms.Micros(first) & Never, Kind: Kind(first >> 56 & 15), Weight: rank(first >> 60).weight(), Replayed: second>>63 != 0,
			State: algorithms.State{Time: algorithms.Micros(second & (1<<timeBits - 1)), Words: [2]uint64{r.Word(), r.Word()}},
		}
		if first&extrasField != 0 {
			d.entry.Incarnation, d.entry.Note = uint32(r.Number()), string(r.Text())
		}
		d.isJunior = rank(first>>60)&seniorMark == 0
		if first&pinnedField != 0 {
			d.entry.Weight = Pinned
		}
		if d.entry.Weight == Pinned && d.db >= hidden && HasFamily(d.name) { // format 2 gave them an expiry
			d.entry.Expires = Never
		}
		if d.entry.Kind == 0 || d.entry.Kind == extendedMark || len(d.entry.Note) > MaxNoteSize {
			r.Fail()
		}
	}
	d.object = nil
	if d.op.hasObject() {
		d.object = r.Bytes(r.Word())
	}
	return r.Err()
}

// Record is one of those that Cut and Dump encode.
type Record struct {
	DB   int
	Name []byte
	// Encoded is the whole of it.
	Encoded []byte
	// IsPart says that it is one of several that may make up an object. Expires is set then.
	IsPart  bool
	Expires algorithms.Micros

	fieldsAt int
}

// SetExpires changes the encoding of a record that IsPart.
func (r Record) SetExpires(t algorithms.Micros) {
	field := r.Encoded[r.fieldsAt:]
	binary.LittleEndian.PutUint64(field, binary.LittleEndian.Uint64(field)&^uint64(Never)|uint64(t))
}

// EachRecord visits records in order, until it meets a malformed one.
func EachRecord(records []byte, visit func(Record)) error {
	var d decoded
	var length [binary.MaxVarintLen64]byte
	for len(records) > 0 {
		r := codec.NewReader(records)
		if err := d.read(&r); err != nil {
			return err
		}
		size := len(records) - len(r.Rest())
		visit(Record{
			DB: int(d.db % hidden), Name: d.name, Encoded: records[:size], IsPart: d.op == opBase || d.op == opPatch,
			Expires: d.entry.Expires, fieldsAt: 1 + len(codec.AppendNumber(length[:0], len(d.name))) + len(d.name),
		})
		records = records[size:]
	}
	return nil
}
