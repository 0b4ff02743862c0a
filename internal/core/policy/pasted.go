package policy

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rlserver/rlserver/internal/base/access"
)

const curlyQuotes = "“”„‘’‚"

// checkPasted refuses a pattern that a page or a word processor has added to, and that would match nobody.
func checkPasted(pattern string) error {
	first, _ := utf8.DecodeRuneInString(pattern)
	last, _ := utf8.DecodeLastRuneInString(pattern)
	if strings.ContainsRune(curlyQuotes, first) {
		return fmt.Errorf(`%q begins with a curly quote: write a straight one, or \%c if it is part of the name`, pattern, first)
	}
	for _, r := range []rune{first, last} {
		if r > unicode.MaxASCII && unicode.IsSpace(r) {
			return fmt.Errorf("%q begins or ends with an unusual space, %U: delete it", pattern, r)
		}
	}
	stray := strings.IndexFunc(pattern, isSpaceOrQuote)
	if stray < 0 {
		return nil
	}
	_, isNetwork := access.ParseNetwork(pattern)
	_, wouldBeNetwork := access.ParseNetwork(strings.Join(strings.FieldsFunc(pattern, isSpaceOrQuote), ""))
	if wouldBeNetwork && !isNetwork {
		r, _ := utf8.DecodeRuneInString(pattern[stray:])
		return fmt.Errorf("the address %q has a space or a quote in it, %U: delete it", pattern, r)
	}
	return nil
}

func isSpaceOrQuote(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark) }
