package grammar

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	slotBits = 10
	// maxRules is where the cache starts over, between batches.
	maxRules = 1 << slotBits / 2
	// maxProbes bounds a search, however the callers' rules collide.
	maxProbes = 4
	// MaxPackedSize is the longest word that is its own fingerprint.
	MaxPackedSize = 8
)

// ruleCache spares the parsing of a rule that was seen lately, divisions and all.
// Callers send the same few over and over, in any order.
//
// It only ever appends, so a rule that it has given out stands until trim.
type ruleCache struct {
	slots [1 << slotBits]uint16 // 0, or an index into known plus one
	known []knownRule
	text  []byte // of the known rules
	// kept are rules that have no spelling to be found by.
	kept []algorithms.Rule
}

type knownRule struct {
	aPrint, bPrint uint64
	a, b           []byte
	rule           algorithms.Rule
}

// Fingerprint tells apart any two words of one length, up to MaxPackedSize, and nearly
// all longer ones.
func Fingerprint(word []byte) uint64 {
	switch n := len(word); {
	case n > MaxPackedSize:
		return xxhash.Sum64(word)
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(word)) | uint64(binary.LittleEndian.Uint32(word[n-4:]))<<32
	case n > 0:
		return uint64(word[0]) | uint64(word[n/2])<<8 | uint64(word[n-1])<<16
	}
	return 0
}

// isSame compares two words whose fingerprints are the same.
func isSame(a, b []byte) bool {
	return len(a) == len(b) && (len(a) <= MaxPackedSize || bytes.Equal(a, b))
}

// parse returns the rule that an algorithm's two numbers spell. It must not be changed.
func (c *ruleCache) parse(algorithm algorithms.Algorithm, a, b []byte) (*algorithms.Rule, error) {
	const spread = 0x9e3779b97f4a7c15
	aPrint, bPrint := Fingerprint(a), Fingerprint(b)
	home := (aPrint*spread + bPrint + uint64(algorithm)<<24) * spread >> (64 - slotBits)
	free := home
	for probe := range uint64(maxProbes) {
		at := (home + probe) % uint64(len(c.slots))
		if c.slots[at] == 0 {
			free = at
			break
		}
		k := &c.known[c.slots[at]-1]
		if k.aPrint == aPrint && k.bPrint == bPrint && k.rule.Algorithm == algorithm && isSame(k.a, a) && isSame(k.b, b) {
			return &k.rule, nil
		}
	}
	return c.learn(&c.slots[free], algorithm, a, b)
}

func (c *ruleCache) learn(slot *uint16, algorithm algorithms.Algorithm, a, b []byte) (*algorithms.Rule, error) {
	rule, err := parseRule(algorithm, a, b)
	if err != nil {
		return nil, err
	}
	start := len(c.text)
	c.text = append(append(c.text, a...), b...)
	c.known = append(c.known, knownRule{Fingerprint(a), Fingerprint(b), c.text[start:][:len(a)], c.text[start+len(a):], rule})
	*slot = uint16(len(c.known))
	return &c.known[len(c.known)-1].rule, nil
}

// keep returns a copy of a rule, which the caller may change.
func (c *ruleCache) keep(rule algorithms.Rule) *algorithms.Rule {
	c.kept = append(c.kept, rule)
	return &c.kept[len(c.kept)-1]
}

func (c *ruleCache) trim() {
	c.kept = c.kept[:0]
	if len(c.known) > maxRules {
		clear(c.slots[:])
		c.known, c.text = c.known[:0], c.text[:0]
	}
}
