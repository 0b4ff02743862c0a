// Package fault sorts errors into kinds, and gives each kind its code in every protocol.
//
// An error keeps its kind on its way between nodes, so every node answers a mistake alike.
package fault

import (
	"errors"
	"net/http"
	"strings"
)

// Kind is what a caller can do about an error. Its value is its name between nodes.
type Kind string

// The kinds. An error that has none is Failed.
const (
	Failed    Kind = "ERR"
	Invalid   Kind = "INVALID"
	NotFound  Kind = "NOTFOUND"
	ReusedID  Kind = "REUSEDID"
	Conflict  Kind = "CONFLICT"
	UnknownID Kind = "NOID"
	NotFinal  Kind = "NOTFINAL"
	Forbidden Kind = "NOPERM"
	WrongType Kind = "WRONGTYPE"
	Full      Kind = "OOM"
	// Down and TryAgain say that the call has not run, and clients send it again.
	Down     Kind = "CLUSTERDOWN"
	TryAgain Kind = "TRYAGAIN"
	// Uncertain says that it may have run, so that to send it again may charge twice.
	Uncertain Kind = "IOERR"
)

// codes blame the request only for what is known to be its fault. A gateway takes a 503 for an outage.
var codes = map[Kind]struct {
	resp string
	http int
}{
	Failed:    {"ERR", http.StatusServiceUnavailable},
	Invalid:   {"ERR", http.StatusBadRequest},
	NotFound:  {"ERR", http.StatusNotFound},
	ReusedID:  {"ERR", http.StatusConflict},
	Conflict:  {"ERR", http.StatusConflict},
	UnknownID: {"NOID", http.StatusNotFound},
	NotFinal:  {"NOTFINAL", http.StatusConflict},
	Forbidden: {"NOPERM", http.StatusForbidden},
	WrongType: {"WRONGTYPE", http.StatusServiceUnavailable},
	Full:      {"OOM", http.StatusServiceUnavailable},
	Down:      {"CLUSTERDOWN", http.StatusServiceUnavailable},
	TryAgain:  {"TRYAGAIN", http.StatusServiceUnavailable},
	Uncertain: {"IOERR", http.StatusServiceUnavailable},
}

// RESPCode returns the first word of an error reply, which Redis's clients act on.
func (k Kind) RESPCode() string { return codes[k].resp }

// HTTPStatus returns the status of a reply.
func (k Kind) HTTPStatus() int { return codes[k].http }

type kinded interface {
	error
	Kind() Kind
}

// KindOf returns the kind of the outermost error that has one.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[kinded](err); ok {
		return e.Kind()
	}
	return Failed
}

// Is reports whether an error wraps one of type E.
func Is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// New returns an error of a kind. Two with the same kind and text are equal, on whichever node they were made.
func New(kind Kind, text string) error { return plain{kind, text} }

type plain struct {
	kind Kind
	text string
}

func (e plain) Error() string { return e.text }

func (e plain) Kind() Kind { return e.kind }

// Encode returns an error as text for another node.
func Encode(err error) string { return string(KindOf(err)) + " " + err.Error() }

// Decode undoes Encode. It also reads an error reply of RESP, which tells fewer kinds apart.
func Decode(encoded string) error {
	name, text, _ := strings.Cut(encoded, " ")
	if _, isKnown := codes[Kind(name)]; !isKnown {
		return New(Failed, encoded)
	}
	return New(Kind(name), text)
}
