package forward

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// A request is a Header, and then each call as a count and its words. A reply has, for
// each call that ran, how long to hold it and its RESP. Once a node declines a call it
// runs none after it, so a key's calls never overtake each other.

// Header is the caller's session, as the owner needs it.
type Header struct {
	// IsExec says that the calls are one transaction.
	IsExec bool
	// KeepsWatches says that the watches of the link's last request still stand.
	KeepsWatches bool
	IsRESP3      bool
	// IsUncounted is the caller's.
	IsUncounted bool
	// AsksForKinds has errors come as fault.Encode writes them, for a caller that does not speak RESP.
	AsksForKinds bool
	// Slot is where a transaction's keys must be, or NoSlot.
	Slot int
	// Client is the caller's address, for MONITOR.
	Client string
	User   *access.User
}

// The flags in a header's first byte.
const (
	execBit byte = 1 << iota
	uncountedBit
	kindsBit
)

func bitIf(isSet bool, bit byte) byte {
	if isSet {
		return bit
	}
	return 0
}

func (h *Header) appendTo(request []byte) []byte {
	request = append(request, bitIf(h.IsExec, execBit)|bitIf(h.IsUncounted, uncountedBit)|bitIf(h.AsksForKinds, kindsBit))
	request = codec.AppendFlag(codec.AppendFlag(request, h.KeepsWatches), h.IsRESP3)
	request = codec.AppendText(codec.AppendNumber(request, h.Slot-NoSlot), h.Client)
	request = codec.AppendNumber(append(codec.AppendText(request, h.User.Name), byte(h.User.Permissions)), len(h.User.Prefixes))
	for _, prefix := range h.User.Prefixes {
		request = codec.AppendText(request, prefix)
	}
	return request
}

// Read replaces the header with a request's. It allocates only for what differs.
func (h *Header) Read(r *codec.Reader) {
	first := r.Byte()
	h.IsExec, h.IsUncounted, h.AsksForKinds = first&execBit != 0, first&uncountedBit != 0, first&kindsBit != 0
	h.KeepsWatches, h.IsRESP3, h.Slot = r.Flag(), r.Flag(), int(r.Number())+NoSlot
	if client := r.Text(); string(client) != h.Client {
		h.Client = string(client)
	}
	name, permissions := r.Text(), access.Permission(r.Byte())
	var prefixes []string
	for n := r.Number(); n > 0 && r.More(); n-- {
		prefixes = append(prefixes, string(r.Text()))
	}
	if u := h.User; u == nil || string(name) != u.Name || u.Permissions != permissions || !slices.Equal(u.Prefixes, prefixes) {
		h.User = &access.User{Name: string(name), Permissions: permissions, Prefixes: prefixes}
	}
}

func appendCall(request []byte, name, args [][]byte) []byte {
	request = codec.AppendNumber(request, len(name)+len(args))
	for _, word := range name {
		request = codec.AppendText(request, word)
	}
	for _, arg := range args {
		request = codec.AppendText(request, arg)
	}
	return request
}

// ReadCall appends the words of a request's next call, at least one, unless the reader fails.
func ReadCall(r *codec.Reader, words [][]byte) [][]byte {
	for n := max(1, r.Number()); n > 0 && r.Err() == nil; n-- {
		words = append(words, r.Text())
	}
	return words
}

// AppendReply appends the reply to one call.
func AppendReply(replies, reply []byte, hold algorithms.Micros) []byte {
	return codec.AppendText(codec.AppendNumber(replies, hold), reply)
}
