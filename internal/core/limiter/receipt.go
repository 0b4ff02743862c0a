package limiter

import (
	"crypto/sha256"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/shards"
)

// receiptKind is the kind of a receipt that is not lasting, among hidden records. The format is in docs/storage.md.
const receiptKind shards.Kind = 1

// receipt is what is remembered of a call with an id. One that is used again keeps its memory.
type receipt struct {
	// time is the call's: that of its AT, or else the server's.
	time algorithms.Micros
	// keys and terms are fingerprints, which tell another call from a repeat.
	keys, terms uint32
	answer      algorithms.Decision
	position    int
	standing    standing
	// isCancelled says that it was last settled at 0, so its id is free for another call.
	isCancelled bool
	// charges are in the order in which they were made.
	charges []charge
	memo    []byte

	encoded []byte
}

// standing is what settling can do to a call. The numbers are stored.
type standing uint8

const (
	charged    standing = iota
	notASpend           // as a refund is not
	notCharged          // but to its meters: it was denied, though that was not enforced
)

// These flags are stored in the byte of the standing.
const hasMemo, wasCancelled, hasIncarnations = 0x80, 0x40, 0x20

// charge is an amount that a layer was charged at one time, and has not been refunded.
type charge struct {
	layer  uint32
	time   algorithms.Micros
	amount algorithms.Amount
	// incarnation is that of the key which took it. It is 0 for a meter, and in a receipt of format 2.
	incarnation uint32
	// ahead is what a bucket held before it, which drains first.
	ahead algorithms.Amount
}

// neverCounted is the time of a charge that was past the most debt. To refund it would
// take away what others have spent.
const neverCounted algorithms.Micros = -1

// nameFor puts a request's id in the slot of the key that it belongs to. The rest of the name
// is a digest, so that its size is fixed and nobody can choose a key whose ids collide.
func (r *receipt) nameFor(req *Request) []byte {
	var tag []byte
	r.encoded = codec.AppendText(r.encoded[:0], req.ID)
	if p := req.Policy; p != nil {
		r.encoded, tag = p.appendAsGiven(r.encoded, p.OwnKey), p.OwnKey[len(shards.GroupedPrefix):]
	} else {
		owner := req.Layers[0].Key.Name
		r.encoded, tag = append(r.encoded, owner...), slot.Tag(slot.Of(owner))
	}
	digest := sha256.Sum256(r.encoded)
	name := append(req.receiptName[:0], '{', tag[0], tag[1], tag[2], '}')
	return append(name, digest[:cap(name)-len(name)]...)
}

// setFingerprints leaves out what may differ in a repeat: the limits, and the options' values.
func (r *receipt) setFingerprints(req *Request) {
	layers := req.Layers
	if p := req.Policy; p != nil {
		r.keys, r.terms = uint32(p.KeysPrint), uint32(p.CostsPrint)+uint32(req.Mode)
		return
	}
	r.keys, r.encoded = 0, r.encoded[:0]
	for i := 1; i < len(layers); i++ { // the first is in the receipt's name
		r.encoded = codec.AppendText(r.encoded, layers[i].Key.Name)
	}
	if len(layers) > 1 {
		r.keys = uint32(xxhash.Sum64(r.encoded))
	}
	r.encoded = append(r.encoded[:0], byte(req.Mode))
	for i := range layers {
		r.encoded = appendAmount(r.encoded, layers[i].Cost)
	}
	r.terms = uint32(xxhash.Sum64(r.encoded))
}

func appendAmount(buf []byte, a algorithms.Amount) []byte {
	return codec.AppendNumber(codec.AppendNumber(buf, a.Floor()), a.Billionths())
}

func readAmount(in *codec.Reader) algorithms.Amount {
	return algorithms.NewAmount(in.Number(), in.Number())
}

// encode fills in an entry but for its expiry and weight, and returns the value to go with it.
func (r *receipt) encode(entry *shards.Entry, subject Subject) []byte {
	entry.Kind, entry.State.Time, entry.State.Words = receiptKind, r.time, [2]uint64{subject.Scope, uint64(r.keys)<<32 | uint64(r.terms)}
	if subject.IsBilled {
		entry.Kind = shards.LastingKind
	}
	buf, a := r.encoded[:0], &r.answer
	if subject.Scope != 0 {
		buf = codec.AppendText(buf, subject.Name)
	}
	flagsAt := len(buf)
	buf = append(buf, byte(r.standing), byte(r.position))
	if r.isCancelled {
		buf[flagsAt] |= wasCancelled
	}
	knowsKeys := slices.ContainsFunc(r.charges, func(c charge) bool { return c.incarnation != 0 })
	if knowsKeys {
		buf[flagsAt] |= hasIncarnations
	}
	if len(r.memo) > 0 {
		buf[flagsAt] |= hasMemo
		buf = codec.AppendText(buf, r.memo)
	}
	for _, n := range [...]int64{a.Granted, a.Limit, a.Limit - a.Remaining, a.WaitMs, a.ResetMs} {
		buf = codec.AppendNumber(buf, n)
	}
	for i := range r.charges {
		c := &r.charges[i]
		buf = appendAmount(codec.AppendNumber(codec.AppendNumber(buf, uint64(c.layer)), c.time-r.time), c.amount)
		if knowsKeys {
			buf = appendAmount(codec.AppendNumber(buf, uint64(c.incarnation)), c.ahead)
		}
	}
	r.encoded = buf
	return buf
}

// SubjectOf returns whom a stored receipt is about. The scope is 0 if it does not say.
func SubjectOf(entry *shards.Entry, value []byte) Subject {
	in := codec.NewReader(value)
	return readSubject(entry, &in)
}

func readSubject(entry *shards.Entry, in *codec.Reader) Subject {
	s := Subject{Scope: entry.State.Words[0], IsBilled: entry.Kind == shards.LastingKind}
	if s.Scope != 0 {
		s.Name = in.Text()
	}
	return s
}

func isCancelled(entry *shards.Entry, value []byte) bool {
	in := codec.NewReader(value)
	readSubject(entry, &in)
	return in.Byte()&wasCancelled != 0
}

func (r *receipt) decode(entry *shards.Entry, value []byte) error {
	in, a := codec.NewReader(value), &r.answer
	readSubject(entry, &in)
	r.time, r.keys, r.terms = entry.State.Time, uint32(entry.State.Words[1]>>32), uint32(entry.State.Words[1])
	flags := in.Byte()
	r.standing, r.isCancelled, r.position = standing(flags&^(hasMemo|wasCancelled|hasIncarnations)), flags&wasCancelled != 0, int(in.Byte())
	r.memo = r.memo[:0]
	if flags&hasMemo != 0 {
		r.memo = append(r.memo, in.Text()...)
	}
	a.Granted, a.Limit = in.Number(), in.Number()
	a.Remaining, a.WaitMs, a.ResetMs = a.Limit-in.Number(), in.Number(), in.Number()
	for r.charges = r.charges[:0]; in.More(); {
		c := charge{layer: uint32(in.Number()), time: r.time + algorithms.Micros(in.Number()), amount: readAmount(&in)}
		if flags&hasIncarnations != 0 {
			c.incarnation, c.ahead = uint32(in.Number()), readAmount(&in)
		}
		r.charges = append(r.charges, c)
	}
	return in.Err()
}

// WithSubject returns a stored receipt that has a subject, with another name for that.
func WithSubject(value, name []byte) []byte {
	in := codec.NewReader(value)
	in.Text()
	return append(codec.AppendText(nil, name), in.Rest()...)
}

// appendAsGiven appends one of the policy's keys, with the subject as the call gave it.
func (p *FromPolicy) appendAsGiven(buf, key []byte) []byte {
	if p.Secret == nil {
		return append(buf, key...)
	}
	return append(append(buf, key[:len(key)-len(p.Subject.Name)]...), p.Secret...)
}
