package compat

import (
	"math"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/shards"
)

// Redis has three parsers for a list of fields, and each has its own words for the same mistakes.
const (
	errFieldsMisplaced resp.Error = "ERR Mandatory argument FIELDS is missing or not at the right position"
	errFieldsMissing   resp.Error = "ERR missing FIELDS argument"
	errFieldsRepeated  resp.Error = "ERR FIELDS keyword specified multiple times"
	errFieldsEmpty     resp.Error = "ERR FIELDS requires at least numfields and one field argument"
	errFieldsTooFew    resp.Error = "ERR wrong number of arguments"
	errFieldsMismatch  resp.Error = "ERR The `numfields` parameter must match the number of arguments"

	errFieldCount        resp.Error = "ERR Number of fields must be a positive integer"
	errHexpireFieldCount resp.Error = "ERR Parameter `numFields` should be greater than 0"
	errExFieldCount      resp.Error = "ERR invalid number of fields"

	errHexpireConditions resp.Error = "ERR Multiple condition flags specified"
	errHsetExConditions  resp.Error = "ERR Only one of FXX or FNX arguments can be specified"
	errExpiryMissing     resp.Error = "ERR missing expire time"
	errExpiryNegative    resp.Error = "ERR invalid expire time, must be >= 0"
)

// maxFieldExpiryMs is the latest Unix time that Redis accepts for a field.
const maxFieldExpiryMs = 1<<46 - 1

func unknownArgumentError(arg []byte) error {
	return resp.Error("ERR unknown argument: " + usertext.Escape(arg))
}

func (u timeUnit) parseFieldExpiry(arg []byte, now algorithms.Micros, command string) (algorithms.Micros, error) {
	n, err := resp.ParseInt(arg)
	mostMs := int64(maxFieldExpiryMs)
	if !u.isAbsolute {
		mostMs -= int64(now / algorithms.Millisecond)
	}
	switch {
	case err != nil:
		return 0, err
	case n < 0:
		return 0, errExpiryNegative
	case n > mostMs/u.ms:
		return 0, expireTimeError(command)
	}
	expires, _ := u.moment(n, now)
	return expires, nil
}

// parseFields reads FIELDS, a count, and exactly that many names.
func parseFields(args [][]byte) ([][]byte, error) {
	if !usertext.Is(args[0], "FIELDS") {
		return nil, errFieldsMisplaced
	}
	switch count, err := resp.ParseInt(args[1]); {
	case err != nil || count < 1:
		return nil, errFieldCount
	case count != int64(len(args)-2):
		return nil, errFieldsMismatch
	}
	return args[2:], nil
}

// cutFields reads a count, and that many fields of some words each. Options may follow them.
func cutFields(args [][]byte, wordsEach int64, errCount error) (fields, rest [][]byte, err error) {
	switch count, err := resp.ParseInt(args[0]); {
	case err != nil || count < 1 || count > math.MaxInt32:
		return nil, nil, errCount
	case count*wordsEach >= int64(len(args)):
		return nil, nil, errFieldsTooFew
	default:
		return args[1 : 1+count*wordsEach], args[1+count*wordsEach:], nil
	}
}

func parseHexpireOptions(args [][]byte) (names [][]byte, condition expireCondition, err error) {
	hasSeveral := false
	for len(args) > 0 && err == nil {
		option := args[:1]
		args = args[1:]
		switch {
		case !usertext.Is(option[0], "FIELDS"):
			earlier := condition
			condition, err = parseExpireCondition(option)
			if err != nil {
				err = unknownArgumentError(option[0])
			}
			hasSeveral = hasSeveral || earlier != expireCondition{} && earlier != condition
		case names != nil:
			err = errFieldsRepeated
		case len(args) < 2:
			err = errFieldsEmpty
		default:
			names, args, err = cutFields(args, 1, errHexpireFieldCount)
		}
	}
	switch {
	case err != nil:
	case names == nil:
		err = errFieldsMissing
	case hasSeveral:
		err = errHexpireConditions
	}
	return names, condition, err
}

// exSyntax is how HGETEX and HSETEX differ.
type exSyntax struct {
	command       string
	wordsPerField int64
	// timelessOption may stand in the place of EX and its kin.
	timelessOption string
	hasConditions  bool
}

var (
	hgetExSyntax = exSyntax{command: "hgetex", wordsPerField: 1, timelessOption: "PERSIST"}
	hsetExSyntax = exSyntax{command: "hsetex", wordsPerField: 2, timelessOption: "KEEPTTL", hasConditions: true}
)

type exOptions struct {
	fields          [][]byte
	hasExpiryOption bool
	expires         algorithms.Micros // shards.Never unless a time is given
	fnx, fxx        bool
}

func (s exSyntax) parse(args [][]byte, now algorithms.Micros) (o exOptions, err error) {
	o.expires = shards.Never
	for len(args) > 0 && err == nil {
		option := args[0]
		args = args[1:]
		switch {
		case usertext.Is(option, "FIELDS"):
			args, err = s.readFields(&o, args)
		case unitNamed(option).ms != 0 || usertext.Is(option, s.timelessOption):
			args, err = s.readExpiry(&o, unitNamed(option), args, now)
		case !s.hasConditions || !usertext.Is(option, "FNX") && !usertext.Is(option, "FXX"):
			err = unknownArgumentError(option)
		case o.fnx || o.fxx:
			err = errHsetExConditions
		default:
			o.fnx, o.fxx = usertext.Is(option, "FNX"), usertext.Is(option, "FXX")
		}
	}
	if err == nil && o.fields == nil {
		err = errFieldsMissing
	}
	return o, err
}

func (s exSyntax) readFields(o *exOptions, args [][]byte) (rest [][]byte, err error) {
	switch {
	case o.fields != nil:
		return nil, errFieldsRepeated
	case len(args) == 0:
		return nil, resp.ArityError(s.command)
	}
	o.fields, rest, err = cutFields(args, s.wordsPerField, errExFieldCount)
	return rest, err
}

func (s exSyntax) readExpiry(o *exOptions, unit timeUnit, args [][]byte, now algorithms.Micros) (rest [][]byte, err error) {
	if o.hasExpiryOption {
		return nil, resp.Error("ERR Only one of EX, PX, EXAT, PXAT or " + s.timelessOption + " arguments can be specified")
	}
	o.hasExpiryOption = true
	switch {
	case unit.ms == 0:
		return args, nil
	case len(args) == 0:
		return nil, errExpiryMissing
	}
	o.expires, err = unit.parseFieldExpiry(args[0], now, s.command)
	return args[1:], err
}
