package limiter

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

// The bounds on a request.
const (
	MaxKeySize    = 4 << 10
	MaxLayers     = 16
	maxHolders    = 1_000_000
	maxHolderSize = 256
)

// ErrKeySize refuses a key longer than MaxKeySize.
var ErrKeySize = errors.New("a key is at most 4096 bytes")

var (
	errHolderSize = errors.New("a holder's name is at most 256 bytes")
	errHolders    = errors.New("expected a whole number from 0 to 1000000")
	errLayerCount = errors.New("RL.ALL takes at most 16 layers")
	errLayerShape = errors.New("a layer is: key ALGORITHM a b [cost] [FROMFIRST]")
	errLeakyLayer = errors.New("LEAKY works with one layer only: callers that are charged now and act later would burst past the other layers")
)

// Request is one or more limits, each with a key and a cost, and the options
// that apply to all of them.
//
// The Parse methods fill it, and refer to their arguments without a copy. One
// Request can be used over and over, and then allocates nothing.
type Request struct {
	// Hashed may have the layers' keys, for the next Decide not to make them again.
	Hashed []shards.Key

	layers  []layer
	options option
	call    algorithms.Call
	locks   shards.LockSet
	answer  Result

	// Of a policy's check. With a ban, that is the last layer.
	isCheck, hasBan bool
	names           []byte // of its keys
	banned          algorithms.Decision
}

type layer struct {
	name []byte
	rule algorithms.Rule
	cost algorithms.Amount
	// spelling is how the rule was written. It outlasts the request, since a
	// connection mostly sends the same numbers again.
	spelling spelling

	// Set during a decision.
	key      *shards.Key
	ownKey   shards.Key
	entry    shards.Entry
	decision algorithms.Decision
}

// Blocks reports whether the caller asked for an allowed reply to be held back
// until its wait is over.
func (r *Request) Blocks() bool { return r.has(optionBlock) }

// Peeks reports whether the caller asked to spend nothing.
func (r *Request) Peeks() bool { return r.has(optionPeek) }

// KeyOf returns the key of the layer at a position, from 1.
func (r *Request) KeyOf(position int) []byte { return r.layers[position-1].name }

// Keys yields the keys that the request names.
func (r *Request) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range r.layers {
			if !yield(r.layers[i].name) {
				return
			}
		}
	}
}

// GuessKeys finds what are most likely the keys in RL.ALL's arguments, at least
// one, without parsing them.
func GuessKeys(args [][]byte, found func(key []byte)) {
	const shortestLayer, longestLayer = 4, 6
	found(args[0])
	for i := shortestLayer; i < min(len(args)-1, MaxLayers*(longestLayer+1)); i++ {
		if usertext.Is(args[i], layerSeparator) {
			found(args[i+1])
			i += shortestLayer
		}
	}
}

// invalid returns the error for a bad argument. The cause says what is accepted.
func invalid(name string, value []byte, cause error) error {
	return fmt.Errorf("invalid %s %s: %w", name, usertext.Quote(value), cause)
}

func (r *Request) reset() {
	r.layers, r.options, r.call, r.isCheck, r.hasBan = r.layers[:0], 0, algorithms.Call{}, false, false
}

// addLayer returns a layer with a cost of 1. The caller must set its rule.
func (r *Request) addLayer(key []byte) (*layer, error) {
	if len(key) > MaxKeySize {
		return nil, invalid("key", key, ErrKeySize)
	}
	for i := range r.layers {
		if bytes.Equal(r.layers[i].name, key) {
			return nil, fmt.Errorf("key %s is named twice: each layer needs a key of its own", usertext.Quote(key))
		}
	}
	return r.nextLayer(key), nil
}

func (r *Request) nextLayer(key []byte) *layer {
	n := len(r.layers)
	r.layers = slices.Grow(r.layers, 1)[:n+1]
	l := &r.layers[n]
	l.name, l.cost = key, algorithms.Units(1)
	return l
}

// Parse reads "key a b [cost] [option ...]", at least three arguments.
func (r *Request) Parse(algorithm algorithms.Algorithm, args [][]byte) error {
	r.reset()
	l, err := r.addLayer(args[0])
	if err != nil {
		return err
	}
	rest, err := l.parseLimit(algorithm, args[1:])
	if err != nil {
		return err
	}
	return r.parseOptions(rest, limitOptions)
}

// ParseLayers reads "key ALGORITHM a b [cost] [AND key ALGORITHM ...] [option ...]".
func (r *Request) ParseLayers(args [][]byte) error {
	r.reset()
	for {
		if len(r.layers) == MaxLayers {
			return errLayerCount
		}
		if len(args) < 4 {
			return fmt.Errorf("layer %d is incomplete: %w", len(r.layers)+1, errLayerShape)
		}
		algorithm, err := parseAlgorithm(args[1])
		if err != nil {
			return err
		}
		l, err := r.addLayer(args[0])
		if err != nil {
			return err
		}
		if args, err = l.parseLimit(algorithm, args[2:]); err != nil {
			return fmt.Errorf("%w (in layer %d)", err, len(r.layers))
		}
		isLast := len(args) == 0 || !usertext.Is(args[0], layerSeparator)
		if algorithm == algorithms.Leaky && (!isLast || len(r.layers) > 1) {
			return errLeakyLayer
		}
		if isLast {
			return r.parseOptions(args, limitOptions)
		}
		args = args[1:]
	}
}

// ParseAcquire reads "key limit lease holder [AT ms]", at least four arguments.
func (r *Request) ParseAcquire(args [][]byte) error {
	l, err := r.parseHolder(args[0], args[3])
	if err != nil {
		return err
	}
	if l.rule.Limit, err = algorithms.ParseWholeAmount(args[1]); err != nil || l.rule.Limit.Floor() > maxHolders {
		return invalid("limit", args[1], errHolders)
	}
	if l.rule.Window, err = algorithms.ParseDuration(args[2]); err != nil {
		return invalid("lease", args[2], err)
	}
	return r.parseOptions(args[4:], optionAt)
}

// ParseRelease reads "key holder [AT ms]", at least two arguments.
func (r *Request) ParseRelease(args [][]byte) error {
	if _, err := r.parseHolder(args[0], args[1]); err != nil {
		return err
	}
	r.call.Mode = algorithms.Release
	return r.parseOptions(args[2:], optionAt)
}

func (r *Request) parseHolder(key, holder []byte) (*layer, error) {
	r.reset()
	if len(holder) > maxHolderSize {
		return nil, invalid("holder", holder, errHolderSize)
	}
	r.call.Holder = holder
	l, err := r.addLayer(key)
	if err == nil {
		l.newRule(algorithms.Lease)
	}
	return l, err
}
