package policy

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/glob"
)

// patterns finds the first of a list that matches a subject. Plain names, of which
// there may be one for each customer, are looked up. The zero value is empty.
type patterns[T any] struct {
	values    []T
	written   []string
	plain     map[string]int
	wildcards wildcards
	// networks has the names that are addresses or CIDR blocks, and sizes their prefixes' lengths.
	networks map[netip.Prefix]int
	sizes    []int
	// byFingerprint has the plain names, once a secret policy has needed them.
	byFingerprint       map[string]int
	indexesFingerprints sync.Once
}

func (p *patterns[T]) add(pattern string, value T) error {
	if err := cmp.Or(checkPasted(pattern), glob.Check([]byte(pattern))); err != nil {
		return err
	}
	p.addNetwork(pattern)
	_, isKnown := p.plain[pattern]
	switch {
	case !strings.ContainsAny(pattern, wildcardMarks):
		if p.plain == nil {
			p.plain = map[string]int{}
		}
		if !isKnown {
			p.plain[pattern] = len(p.values)
		}
	case len(p.wildcards.all) == maxWildcards:
		return errWildcards
	default:
		p.wildcards.add(pattern, len(p.values))
	}
	p.values, p.written = append(p.values, value), append(p.written, pattern)
	return nil
}

func (p *patterns[T]) addNetwork(text string) {
	network, ok := access.ParseNetwork(text)
	if _, isKnown := p.networks[network]; !ok || isKnown {
		return
	}
	if p.networks == nil {
		p.networks = map[netip.Prefix]int{}
	}
	p.networks[network] = len(p.values)
	if !slices.Contains(p.sizes, network.Bits()) {
		p.sizes = append(p.sizes, network.Bits())
	}
}

const noMatch = math.MaxInt

// match takes networks into account only for an address, so that no subject gets a
// network's terms by spelling one.
func (p *patterns[T]) match(subject []byte, isAddress bool) (T, bool) {
	first := noMatch
	if i, ok := p.plain[string(subject)]; ok {
		first = i
	}
	if isAddress {
		first = min(first, p.firstNetworkOf(subject))
	}
	return p.at(min(first, p.wildcards.first(subject).index))
}

// matchAddress is match for the networks alone.
func (p *patterns[T]) matchAddress(subject []byte) (T, bool) { return p.at(p.firstNetworkOf(subject)) }

func (p *patterns[T]) at(index int) (value T, ok bool) {
	if index == noMatch {
		return value, false
	}
	return p.values[index], true
}

func (p *patterns[T]) firstNetworkOf(subject []byte) int {
	if p.networks == nil {
		return noMatch
	}
	client, ok := access.ParseNetwork(string(subject))
	if !ok {
		return noMatch
	}
	return p.firstAround(client)
}

// firstAround returns the index of the first network that has all of another.
func (p *patterns[T]) firstAround(inner netip.Prefix) int {
	first := noMatch
	for _, size := range p.sizes {
		network, _ := inner.Addr().Prefix(size)
		if i, ok := p.networks[network]; ok && size <= inner.Bits() {
			first = min(first, i)
		}
	}
	return first
}
