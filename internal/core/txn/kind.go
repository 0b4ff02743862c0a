package txn

import (
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/shards"
)

// The kinds of entry that are not a limiter's. Their numbers are stored.
const (
	KindString = limiter.FirstFreeKind + iota
	KindHash
	KindSortedSet
	KindList
	KindSet
)

// What TypeName says of an absent key, and of a limiter's.
const (
	TypeNone    = "none"
	TypeLimiter = "ratelimit"
)

// TypeName is what TYPE says of a kind.
func TypeName(kind shards.Kind) string {
	switch kind {
	case 0:
		return TypeNone
	case KindString:
		return "string"
	case KindHash:
		return "hash"
	case KindSortedSet:
		return "zset"
	case KindSet:
		return "set"
	case KindList:
		return "list"
	}
	return TypeLimiter
}
