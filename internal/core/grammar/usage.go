package grammar

import (
	"errors"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

var (
	errUsageOption   = errors.New("expected PREVIOUS, FROM date, TO date, BY day, BY period, SUBJECT name, COUNT n or WITHCOLUMNS")
	errDate          = errors.New("expected a date such as 2027-01-31, from 1970 on")
	errBy            = errors.New("expected day or period")
	errCount         = errors.New("expected a whole number, at least 1")
	errSubjectSize   = errors.New("a subject is at most 4096 bytes")
	errPreviousRange = errors.New("PREVIOUS cannot go with FROM or TO")
	errEmptyRange    = errors.New("TO must be after FROM, since its own day is left out")
)

// UsageOptions say which rows an export has.
type UsageOptions struct {
	IsPrevious bool
	// From and To, unless zero, are dates. To is the first that is left out.
	From, To time.Time `json:",omitzero"`
	ByDay    bool      `json:",omitempty"`
	// Subject is nil for all of them.
	Subject []byte
	// Count is about how many rows a page has, or 0 if that is not given.
	Count int
	// WithColumns asks for the columns' names.
	WithColumns bool `json:"-"`
}

// ReadUsage reads the options of RL.USAGE.
func ReadUsage(args [][]byte) (o UsageOptions, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case usertext.Is(args[0], "PREVIOUS"):
			o.IsPrevious = true
		case usertext.Is(args[0], "WITHCOLUMNS"):
			o.WithColumns = true
		default:
			err = o.set(args)
			args = args[min(1, len(args)-1):]
		}
	}
	switch {
	case err != nil:
	case o.IsPrevious && (!o.From.IsZero() || !o.To.IsZero()):
		err = errPreviousRange
	case !o.To.IsZero() && !o.To.After(o.From):
		err = errEmptyRange
	}
	return o, err
}

// set reads an option that has a value.
func (o *UsageOptions) set(args [][]byte) error {
	for _, option := range [...]struct {
		name string
		read func(value []byte) error
	}{
		{"FROM", func(v []byte) error { return readDate(&o.From, v) }},
		{"TO", func(v []byte) error { return readDate(&o.To, v) }},
		{"BY", o.readBy}, {"SUBJECT", o.readSubject}, {"COUNT", o.readCount},
	} {
		if !usertext.Is(args[0], option.name) {
			continue
		}
		if len(args) < 2 {
			return fmt.Errorf("%s needs a value after it", option.name)
		}
		if err := option.read(args[1]); err != nil {
			return limiter.Invalid(option.name, args[1], err)
		}
		return nil
	}
	return limiter.Invalid("option", args[0], errUsageOption)
}

func readDate(into *time.Time, value []byte) error {
	date, err := time.Parse(time.DateOnly, string(value))
	if err != nil || date.Unix() < 0 {
		return errDate
	}
	*into = date
	return nil
}

func (o *UsageOptions) readBy(value []byte) error {
	o.ByDay = usertext.Is(value, "DAY")
	if !o.ByDay && !usertext.Is(value, "PERIOD") {
		return errBy
	}
	return nil
}

func (o *UsageOptions) readSubject(value []byte) error {
	if len(value) > limiter.MaxKeySize {
		return errSubjectSize
	}
	o.Subject = append([]byte{}, value...)
	return nil
}

func (o *UsageOptions) readCount(value []byte) error {
	count, err := algorithms.ParseWholeAmount(value)
	if err != nil || count.Floor() < 1 {
		return errCount
	}
	o.Count = int(min(count.Floor(), MaxUsageCount))
	return nil
}

// MaxUsageCount bounds the count of a page.
const MaxUsageCount = 10_000
