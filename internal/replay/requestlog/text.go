package requestlog

import "github.com/rlserver/rlserver/internal/resp"

// Text is bytes from a log, which anyone may have chosen. However it is printed, what
// a terminal might act on is escaped.
type Text string

// String escapes the text, and cuts it short.
func (t Text) String() string { return resp.Escape([]byte(t)) }

// MarshalText escapes all of the text, so that bytes which are not UTF-8 survive JSON.
func (t Text) MarshalText() ([]byte, error) { return []byte(resp.EscapeAll(string(t))), nil }

func quote(text string) string { return resp.Quote([]byte(text)) }
