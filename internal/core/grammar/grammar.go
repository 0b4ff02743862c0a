// Package grammar reads limits, costs and options as people write them, into the
// limiter's requests. Commands and policies files share it. A request refers to its arguments
// without a copy, and only a rule that has not been seen lately is allocated.
package grammar

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

const (
	layerSeparator = "AND"
	maxHolders     = 1_000_000
	maxHolderSize  = 256
)

var (
	errHolderSize = errors.New("a holder's name is at most 256 bytes")
	errHolders    = errors.New("expected a whole number from 0 to 1000000")
	errLayerCount = errors.New("RL.ALL takes at most 16 layers")
	errLayerShape = errors.New("a layer is: key ALGORITHM a b [cost] [FROMFIRST]")
	errLeakyLayer = errors.New("LEAKY works with one layer only: callers that are charged now and act later would burst past the other layers")
)

// Limit reads "key a b [cost] [option ...]", at least three arguments.
func Limit(r *limiter.Request, algorithm algorithms.Algorithm, args [][]byte) error {
	r.Reset()
	if len(args[0]) > limiter.MaxKeySize {
		return limiter.Invalid("key", args[0], limiter.ErrKeySize)
	}
	end, err := readLimit(r.Add(args[0], nil, algorithms.Units(1)), algorithm, args, 1)
	if err != nil || end == len(args) {
		return err
	}
	return parseOptions(r, args[end:], limitOptions, args[1:3])
}

// Layers reads "key ALGORITHM a b [cost] [AND key ALGORITHM ...] [option ...]".
func Layers(r *limiter.Request, args [][]byte) error {
	r.Reset()
	for position := 1; position <= limiter.MaxLayers; position++ {
		if len(args) < 4 {
			return fmt.Errorf("layer %d is incomplete: %w", position, errLayerShape)
		}
		algorithm, err := parseAlgorithm(args[1])
		if err != nil {
			return err
		}
		if err := checkKey(r, args[0]); err != nil {
			return err
		}
		end, err := readLimit(r.Add(args[0], nil, algorithms.Units(1)), algorithm, args, 2)
		if err != nil {
			return fmt.Errorf("%w (in layer %d)", err, position)
		}
		rest := args[end:]
		isLast := len(rest) == 0 || !usertext.Is(rest[0], layerSeparator)
		if algorithm == algorithms.Leaky && (!isLast || position > 1) {
			return errLeakyLayer
		}
		if isLast {
			return parseOptions(r, rest, limitOptions|optionHeaders, args[2:4])
		}
		args = rest[1:]
	}
	return errLayerCount
}

// GuessKeys finds the keys in the arguments of Layers, at least one, without parsing
// them. It is right for all but arguments that Layers refuses.
func GuessKeys(args [][]byte, found func(key []byte)) {
	const shortestLayer, longestLayer = 4, 6
	found(args[0])
	for i := shortestLayer; i < min(len(args)-1, limiter.MaxLayers*(longestLayer+1)); i++ {
		if usertext.Is(args[i], layerSeparator) {
			found(args[i+1])
			i += shortestLayer
		}
	}
}

// checkKey refuses a key that cannot be that of the request's next layer.
func checkKey(r *limiter.Request, key []byte) error {
	if len(key) > limiter.MaxKeySize {
		return limiter.Invalid("key", key, limiter.ErrKeySize)
	}
	for i := range r.Layers {
		if bytes.Equal(r.Layers[i].Key.Name, key) {
			return fmt.Errorf("key %s is named twice: each layer needs a key of its own", usertext.Quote(key))
		}
	}
	return nil
}

// readLimit reads "a b [cost] [FROMFIRST]" into a layer, from an index on, and returns where that ends.
func readLimit(layer *limiter.Layer, algorithm algorithms.Algorithm, args [][]byte, start int) (end int, err error) {
	layer.Rule, err = ruleOf(notation(algorithm), args[start:start+2])
	end = start + 2
	if err != nil || end == len(args) {
		return end, err
	}
	if word := args[end]; !isKeyword(word) {
		if algorithm.IsBucket() {
			layer.Cost, err = algorithms.ParseAmount(word)
		} else {
			layer.Cost, err = algorithms.ParseWholeAmount(word)
		}
		if err != nil {
			return end, costError(word, err, limitOptions)
		}
		end++
	}
	if end < len(args) && usertext.Is(args[end], "FROMFIRST") {
		return end + 1, countFromFirst(layer, args[start:start+2])
	}
	return end, nil
}

// countFromFirst takes the words of the layer's rule.
func countFromFirst(layer *limiter.Layer, numbers [][]byte) (err error) {
	if err := checkFromFirst(layer.Rule); err != nil {
		return err
	}
	layer.Rule, err = ruleOf(fixedFromFirst, numbers)
	return err
}

// Acquire reads "key limit lease holder [option ...]", at least four arguments.
func Acquire(r *limiter.Request, args [][]byte) (err error) {
	if err := addLease(r, args[0], args[3]); err != nil {
		return err
	}
	r.Layers[0].Rule, err = ruleOf(notation(algorithms.Lease), args[1:3])
	if err != nil {
		return err
	}
	return parseOptions(r, args[4:], optionAt|optionBlock|optionVerbose|lineOptions, nil)
}

// Release reads "key holder [AT ms]", at least two arguments.
func Release(r *limiter.Request, args [][]byte) error {
	if err := addLease(r, args[0], args[1]); err != nil {
		return err
	}
	r.Mode = algorithms.Release
	return parseOptions(r, args[2:], optionAt, nil)
}

// anyLease is all that a release needs of a rule.
var anyLease = algorithms.Rule{Algorithm: algorithms.Lease}

func addLease(r *limiter.Request, key, holder []byte) error {
	r.Reset()
	if len(holder) > maxHolderSize {
		return limiter.Invalid("holder", holder, errHolderSize)
	}
	if err := checkKey(r, key); err != nil {
		return err
	}
	r.Holder = holder
	r.Add(key, &anyLease, algorithms.Units(1))
	return nil
}
