package grammar

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	setBits = 9
	// A word of up to shortWord bytes is its own fingerprint. A rule with one over longestWord is not kept.
	shortWord, longestWord = 8, 64
)

// notation is how a rule's words are read: as the two numbers of an algorithm, or in one of the ways below.
type notation algorithms.Algorithm

const (
	fixedFromFirst = notation(algorithms.Lease) + 1 + iota
	redisCell
)

func (n notation) parse(words [][]byte) (rule algorithms.Rule, err error) {
	switch n {
	case notation(algorithms.Lease):
		err = parseLease(&rule, words[0], words[1])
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

// ruleCache has the rules that were seen lately, with their divisions done. Callers send the
// same few over and over, in any order. A rule never changes, so nothing here goes stale.
type ruleCache [1 << setBits][2]*knownRule

type knownRule struct {
	// sizes has the notation, and then each word's size in a byte.
	sizes  uint64
	prints [3]uint64
	rule   algorithms.Rule
	// words is nil if all are short.
	words [][]byte
}

// fingerprint tells apart any two short words of one size, and nearly all longer ones.
func fingerprint(word []byte) uint64 {
	switch n := len(word); {
	case n > shortWord:
		return xxhash.Sum64(word)
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(word)) | uint64(binary.LittleEndian.Uint32(word[n-4:]))<<32
	case n > 0:
		return uint64(word[0]) | uint64(word[n/2])<<8 | uint64(word[n-1])<<16
	}
	return 0
}

// ruleOf returns the rule that up to three words spell. It must not be changed.
func (c *ruleCache) ruleOf(n notation, words [][]byte) (*algorithms.Rule, error) {
	const spread = 0x9e3779b97f4a7c15
	var prints [3]uint64
	sizes, hash, longest := uint64(n), uint64(n), 0
	for i, word := range words {
		prints[i] = fingerprint(word)
		sizes, hash, longest = sizes<<8|uint64(uint8(len(word))), (hash+prints[i])*spread, max(longest, len(word))
	}
	set := &c[hash>>(64-setBits)]
	for _, k := range set {
		if k == nil || (k.sizes^sizes)|(k.prints[0]^prints[0])|(k.prints[1]^prints[1])|(k.prints[2]^prints[2]) != 0 {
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
	k := &knownRule{sizes: sizes, prints: prints, rule: rule}
	if longest <= longestWord {
		set[0], set[1] = k, set[0]
	}
	for i := 0; shortWord < longest && longest <= longestWord && i < len(words); i++ {
		k.words = append(k.words, bytes.Clone(words[i]))
	}
	return &k.rule, nil
}
