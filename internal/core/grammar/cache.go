package grammar

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	setBits = 10
	// A word of up to shortWord bytes is told by its size and its fingerprint. A rule with one over longestWord is not kept.
	shortWord, longestWord = 8, 128
)

// notation is how a rule's words are read: as the two numbers of an algorithm, or in one of the ways below.
type notation algorithms.Algorithm

const (
	fixedFromFirst = notation(algorithms.Lease) + 1 + iota
	redisCell
	wholeText // as in a policy
)

func (n notation) parse(words [][]byte) (rule algorithms.Rule, err error) {
	switch n {
	case notation(algorithms.Lease):
		err = parseLease(&rule, words[0], words[1])
	case wholeText:
		rule, err = parseText(words[0])
	case redisCell:
		rule, err = parseCell(words)
	case fixedFromFirst:
		rule, err = parseWindow(algorithms.Fixed, words[0], words[1])
		rule.FromFirst = true
	default:
		rule, err = parseRule(algorithms.Algorithm(n), words[0], words[1])
	}
	return rule, err
}

// knownRules has those that were seen lately, with their divisions done. Callers send the same
// few over and over, in any order. A rule never changes, so nothing here goes stale.
var knownRules [1 << setBits][2]atomic.Pointer[knownRule]

type knownRule struct {
	spelling
	rule algorithms.Rule
	// words is nil if all are short.
	words [][]byte
}

// spelling tells apart any two rules whose words are short.
type spelling struct {
	// sizes has the notation, and each word's size.
	sizes               uint64
	first, middle, last uint64
}

func fingerprint(word []byte) uint64 {
	n := len(word)
	if n >= 4 {
		return uint64(binary.LittleEndian.Uint32(word)) | uint64(binary.LittleEndian.Uint32(word[n-4:]))<<32
	}
	if n > 0 {
		return uint64(word[0]) | uint64(word[n/2])<<8 | uint64(word[n-1])<<16
	}
	return 0
}

// ruleOf returns the rule that one to three words spell. It must not be changed.
func ruleOf(n notation, words [][]byte) (*algorithms.Rule, error) {
	const spread = 0x9e3779b97f4a7c15
	first, last := words[0], words[len(words)-1]
	s := spelling{sizes: uint64(n) | uint64(len(first))<<8 | uint64(len(last))<<32, first: fingerprint(first), last: fingerprint(last)}
	longest := max(len(first), len(last))
	if len(words) > 2 {
		middle := words[1]
		s.sizes, s.middle, longest = s.sizes|uint64(len(middle))<<56, fingerprint(middle), max(longest, len(middle))
	}
	hash := ((s.sizes+s.middle)*spread+s.first)*spread + s.last
	if longest > shortWord {
		hash += xxhash.Sum64(first) + spread*xxhash.Sum64(last)
	}
	set := &knownRules[hash*spread>>(64-setBits)]
	for i := range set {
		k := set[i].Load()
		if k == nil || (k.sizes^s.sizes)|(k.first^s.first)|(k.middle^s.middle)|(k.last^s.last) != 0 {
			continue
		}
		if longest <= shortWord || slices.EqualFunc(k.words, words, bytes.Equal) {
			return &k.rule, nil
		}
	}

	rule, err := n.parse(words)
	if err != nil {
		return nil, err
	}
	k := &knownRule{spelling: s, rule: rule}
	if longest > longestWord {
		return &k.rule, nil
	}
	for i := 0; longest > shortWord && i < len(words); i++ {
		k.words = append(k.words, bytes.Clone(words[i]))
	}
	set[1].Store(set[0].Swap(k))
	return &k.rule, nil
}
