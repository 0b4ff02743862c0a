package keycopy

import (
	"cmp"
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
	expiring                []expiringField
	expirySum, latestExpiry int64
}

type expiringField struct {
	// digest is its share of its key's.
	digest    uint64
	expiresMs int64
}

// expiryWeight spreads a field's expiry over a digest, which stays a sum so that a field can be taken out of it.
const expiryWeight = 0x9e3779b97f4a7c15

func (f *fingerprint) addPage(k *key) {
	f.kind, f.expires = k.kind, k.expires
	var buf []byte
	for words := range slices.Chunk(k.page, kinds[k.kind].wordsPerElement) {
		buf = buf[:0]
		expires, isExpiring := k.fieldExpiry[words[0]]
		switch k.kind {
		case "list":
			buf = codec.AppendNumber(buf, f.elements)
		case "zset": // servers spell a score in different ways, and some drop the sign of 0
			score, _ := strconv.ParseFloat(words[0], 64)
			buf, words = codec.AppendWord(buf, math.Float64bits(score+0)), words[1:]
		case "hash":
			buf = codec.AppendFlag(buf, isExpiring)
		}
		for _, word := range words {
			buf = codec.AppendText(buf, word)
		}
		hash := xxhash.Sum64(buf)
		f.contents += hash
		f.elements++
		if isExpiring {
			f.expiring = append(f.expiring, expiringField{hash + uint64(expires)*expiryWeight, expires})
			f.expirySum += expires
			f.latestExpiry = max(f.latestExpiry, expires)
		}
	}
}

// endMs is when the key expires, or its last field does. It is 0 for never.
func (f *fingerprint) endMs() int64 {
	if int64(len(f.expiring)) < f.elements {
		return f.expires
	}
	return min(cmp.Or(f.expires, f.latestExpiry), f.latestExpiry)
}

// resembles reports whether two keys differ by no more than two copies of one would.
func (f *fingerprint) resembles(other *fingerprint) bool {
	isNear := func(difference, most int64) bool { return -most <= difference && difference <= most }
	return f.kind == other.kind && f.contents == other.contents &&
		isNear(f.expires-other.expires, toleranceMs) &&
		isNear(f.latestExpiry-other.latestExpiry, toleranceMs) &&
		isNear(f.expirySum-other.expirySum, toleranceMs*int64(len(f.expiring)))
}

// digest changes with anything that the fingerprint covers, to the millisecond.
func (f *fingerprint) digest() uint64 {
	return xxhash.Sum64(codec.AppendNumber([]byte(f.kind), f.expires)) + f.contents + uint64(f.expirySum)*expiryWeight
}
