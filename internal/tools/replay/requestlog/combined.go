package requestlog

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	combinedAddress column = iota
	combinedUser
	combinedTime
	combinedRequest // this and the rest are in quotes
	combinedReferer
	combinedAgent
	combinedForwardedFor
)

var combinedFields = [...]string{"address", "user", "time", "request", "referer", "agent", "forwarded_for"}

// combined is the format of nginx and Apache, with or without a virtual host before it:
//
//	address ident user [time] "request" status size "referer" "agent" "forwarded_for"
//
// It may end anywhere after the request.
type combined struct{ values [len(combinedFields)]string }

func (*combined) fields() []string        { return combinedFields[:] }
func (f *combined) value(c column) string { return f.values[c] }

func (f *combined) load(line string) error {
	*f = combined{}
	// A client chooses its user name, brackets and all, but cannot put a bare quote in it.
	start, rest, _ := strings.Cut(line, `] "`)
	bracket := strings.LastIndex(start, " [")
	if bracket < 0 || !f.loadClient(strings.TrimSpace(start[:bracket])) || !f.loadQuoted(rest) {
		return fmt.Errorf(`expected address - user [time] "request", not %s`, quote(line))
	}
	f.values[combinedTime] = start[bracket+len(" ["):]
	return nil
}

func (f *combined) loadClient(words string) bool {
	end := wordLength(words)
	client := words[:end]
	rest := strings.TrimPrefix(words[end:], " ")
	end = wordLength(rest)
	ident, user := rest[:end], strings.TrimPrefix(rest[end:], " ")
	if ident != "-" && isAddress(ident) { // after a virtual host, or a proxy
		if isForwardedFor(client) {
			return false
		}
		client = ident
		_, user, _ = strings.Cut(user, " ")
	}
	f.values[combinedAddress], f.values[combinedUser] = client, user
	// A host's name may stand for the address, but more words are some other format.
	hasMoreWords := strings.Contains(client, " ") || strings.Contains(user, " ")
	return user != "" && (!hasMoreWords || isAddress(client))
}

// isForwardedFor reports whether the start of a line can only be that header, and no virtual host.
func isForwardedFor(word string) bool {
	return strings.Contains(word, ",") || word == `"-"` || strings.HasPrefix(word, `"`) && isAddress(strings.Trim(word, `"`))
}

var forwardedLabel = regexp.MustCompile(`(?i)(xff|forwarded(.?for)?|real.?ip)[=:] ?$`)

// loadQuoted starts inside the first quotes.
func (f *combined) loadQuoted(rest string) bool {
	for c, isOpen := combinedRequest, true; isOpen && c <= combinedForwardedFor; c++ {
		end := closingQuote(rest)
		if end < 0 {
			return c > combinedRequest
		}
		f.values[c] = rest[:end]
		var gap string
		gap, rest, isOpen = strings.Cut(rest[end+1:], `"`)
		if c == combinedAgent && gap != " " && !forwardedLabel.MatchString(gap) {
			break // what follows is something else, such as upstream="192.0.2.1:80"
		}
	}
	return true
}
