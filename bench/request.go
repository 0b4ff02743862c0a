//go:build linux

package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"
	"github.com/tidwall/redcon"
)

// request is a command on the wire.
type request struct {
	command    string
	frame      frame
	replyLines int
	isHTTP     bool
}

// checkReplies returns an error for the first reply that is one. Over HTTP, so is a denial.
func (r *request) checkReplies(replies []byte) error {
	at := -1
	if !r.isHTTP {
		at = errorIn(replies)
	} else if bytes.HasPrefix(replies, []byte("HTTP/")) && !bytes.HasPrefix(replies, []byte("HTTP/1.1 200")) {
		at = 0
	}
	if at >= 0 {
		return fmt.Errorf("the server replied %.200q", replies[at:])
	}
	return nil
}

// then parts the commands of a request that has several, such as a transaction.
const then = " ; "

// probe sends the command once, checks its outcome, and learns its reply's shape.
func (s *process) probe(command string, denied bool) (request, error) {
	r := request{command: command, frame: newFrame(command)}
	for line := range strings.SplitSeq(command, then) {
		words := strings.Fields(strings.ReplaceAll(line, "#", "0"))
		reply, err := s.control.Do(words[0], redis.Args{}.AddFlat(words[1:])...)
		if err != nil {
			return request{}, fmt.Errorf("%s: %w", line, err)
		}
		if isDenial(words[0], reply) != denied {
			return request{}, fmt.Errorf("%s: unexpected reply %v", line, reply)
		}
		r.replyLines += linesOf(reply)
	}
	return r, nil
}

func isDenial(name string, reply any) bool {
	items, isArray := reply.([]any)
	if !isArray {
		items = []any{reply}
	}
	switch name {
	case "EXEC":
		return reply == nil
	case "CL.THROTTLE":
		return items[0] == int64(1)
	}
	return slices.Contains(items, nil) || slices.Contains(items[:min(2, len(items))], any(int64(0))) // INCREX tells it in the second
}

func linesOf(reply any) int {
	switch reply := reply.(type) {
	case []byte:
		return 2
	case []any:
		lines := 1
		for _, item := range reply {
			lines += linesOf(item)
		}
		return lines
	}
	return 1
}

// frame is an encoded command that lacks only its key's number, and its id's.
type frame struct {
	encoded    []byte
	lastDigits []int
	// lastIDDigit is 0 if there is no id. sent makes each one new.
	lastIDDigit, sent int
}

// newFrame leaves room for the key's number in each word that ends in #, and for the id's in
// one that ends in %. The last words may have spaces.
func newFrame(command string, lastWords ...string) frame {
	var f frame
	for line := range strings.SplitSeq(command, then) {
		f.add(append(strings.Fields(line), lastWords...))
	}
	f.encoded = bytes.ReplaceAll(f.encoded, []byte("#"), []byte("0"))
	return f
}

func (f *frame) add(words []string) {
	f.encoded = redcon.AppendArray(f.encoded, len(words))
	for _, word := range words {
		f.encoded = redcon.AppendBulkString(f.encoded, word)
		if strings.HasSuffix(word, "#") {
			f.lastDigits = append(f.lastDigits, len(f.encoded)-len("#\r\n"))
		} else if strings.HasSuffix(word, "%") {
			f.lastIDDigit = len(f.encoded) - len("%\r\n")
		}
	}
}

// appendTo appends the command for a key.
func (f *frame) appendTo(batch []byte, key int) []byte {
	start := len(batch)
	batch = append(batch, f.encoded...)
	for _, last := range f.lastDigits {
		writeNumber(batch[:start+last+1], key)
	}
	if f.lastIDDigit > 0 {
		f.sent++
		writeNumber(batch[:start+f.lastIDDigit+1], f.sent)
	}
	return batch
}

// writeNumber overwrites the end of a text, around the colons of an address.
func writeNumber(text []byte, n int) {
	for i := len(text) - 1; n > 0; i, n = i-1, n/10 {
		if text[i] == ':' {
			i--
		}
		text[i] = byte('0' + n%10)
	}
}
