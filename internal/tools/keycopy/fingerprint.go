package keycopy

import (
	"math"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// toleranceMs is how far two readings of one expiry may differ, by the time that they take.
const toleranceMs = 1000

// fingerprint sums up a key, in whatever order a server lists its elements.
type fingerprint struct {
	kind     string
	elements int64
	// contents covers which fields expire, but not when.
	contents uint64
	expires  int64
	// Of the fields that expire:
	expiringFields, expirySum, latestExpiry int64
}

func (f *fingerprint) addPage(k *key) {
	f.kind, f.expires = k.kind, k.expires
	var buf []byte
	for words := range slices.Chunk(k.page, kinds[k.kind].wordsPerElement) {
		buf = buf[:0]
		switch k.kind {
		case "list":
			buf = codec.AppendNumber(buf, f.elements)
		case "zset": // servers spell a score in different ways, and some drop the sign of 0
			score, _ := strconv.ParseFloat(words[0], 64)
			buf, words = codec.AppendWord(buf, math.Float64bits(score+0)), words[1:]
		case "hash":
			expires, isExpiring := k.fieldExpiry[words[0]]
			buf = codec.AppendFlag(buf, isExpiring)
			if isExpiring {
				f.expiringFields++
				f.expirySum += expires
				f.latestExpiry = max(f.latestExpiry, expires)
			}
		}
		for _, word := range words {
			buf = codec.AppendText(buf, word)
		}
		f.contents += xxhash.Sum64(buf)
		f.elements++
	}
}

// lastFieldExpiry is 0 unless every element expires.
func (f *fingerprint) lastFieldExpiry() int64 {
	if f.expiringFields < f.elements {
		return 0
	}
	return f.latestExpiry
}

// resembles reports whether two keys differ by no more than two copies of one would.
func (f *fingerprint) resembles(other *fingerprint) bool {
	isNear := func(difference, most int64) bool { return -most <= difference && difference <= most }
	return f.kind == other.kind && f.contents == other.contents &&
		isNear(f.expires-other.expires, toleranceMs) &&
		isNear(f.latestExpiry-other.latestExpiry, toleranceMs) &&
		isNear(f.expirySum-other.expirySum, toleranceMs*f.expiringFields)
}

// digest changes with anything that the fingerprint covers, to the millisecond.
func (f *fingerprint) digest() uint64 {
	buf := codec.AppendWord([]byte(f.kind), f.contents)
	return xxhash.Sum64(codec.AppendNumber(codec.AppendNumber(buf, f.expires), f.expirySum))
}
