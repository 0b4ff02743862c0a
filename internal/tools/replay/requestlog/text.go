package requestlog

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// Text is bytes from a log, which anyone may have chosen. However it is printed, what
// a terminal might act on is escaped.
type Text string

// String escapes the text, and cuts it short.
func (t Text) String() string { return usertext.Escape([]byte(t)) }

// MarshalText escapes all of the text, so that bytes which are not UTF-8 survive JSON.
func (t Text) MarshalText() ([]byte, error) { return []byte(usertext.EscapeAll(string(t))), nil }

func quote(text string) string { return usertext.Quote([]byte(text)) }

var quotation = regexp.MustCompile(`'.*'`)

// conceal takes the log's text out of why a line is unreadable, if that may be a secret.
func (o *Options) conceal(cause error) error {
	if !o.HasSecrets {
		return cause
	}
	return errors.New(quotation.ReplaceAllLiteralString(cause.Error(), "'...'"))
}

func (l line) describeError() string {
	return fmt.Sprintf("line %d is unreadable, since %s", l.number, l.err)
}

// show says what a line is, at enough length to write a format for it.
func (o *Options) show(l line) string {
	const maxShown = 1000
	switch {
	case l.err != nil:
		return l.describeError()
	case o.HasSecrets:
		return fmt.Sprintf("line %d is not shown, since the policy's subjects are secret", l.number)
	case len(l.text) > maxShown:
		l.text = l.text[:maxShown] + "..."
	}
	return fmt.Sprintf("line %d is '%s'", l.number, usertext.EscapeAll(l.text))
}
