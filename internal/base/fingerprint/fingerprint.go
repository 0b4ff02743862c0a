// Package fingerprint names a secret without giving it away.
//
// A fingerprint is "sha256:", the first 32 hex digits of the secret's SHA-256, a colon, and the secret's
// hash slot. With the slot, a secret and its fingerprint lead to the same node, and the same lock.
package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/rlserver/rlserver/internal/base/slot"
)

// Prefix begins every fingerprint.
const Prefix = "sha256:"

const digits = 32

// Append appends that of a secret.
func Append(buf, secret []byte) []byte {
	sum := sha256.Sum256(secret)
	buf = hex.AppendEncode(append(buf, Prefix...), sum[:digits/2])
	return strconv.AppendInt(append(buf, ':'), int64(SlotOf(secret)), 10)
}

// Of returns a name's fingerprint, or the name itself if it is one.
func Of(name []byte) []byte {
	if Is(name) {
		return name
	}
	return Append(nil, name)
}

// Is reports whether a name has the form of one.
func Is(name []byte) bool {
	_, ok := slotIn(name)
	return ok && len(bytes.Trim(name[len(Prefix):][:digits], "0123456789abcdef")) == 0
}

// SlotOf returns the slot of a subject, which for a fingerprint is its secret's.
func SlotOf(subject []byte) int {
	if s, ok := slotIn(subject); ok {
		return s
	}
	return slot.Of(subject)
}

func slotIn(name []byte) (s int, ok bool) {
	const slotAt = len(Prefix) + digits + len(":")
	if len(name) <= slotAt || len(name) > slotAt+5 || string(name[:len(Prefix)]) != Prefix || name[slotAt-1] != ':' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(name[slotAt:]), 10, 16)
	return int(n), err == nil && n < slot.Count
}

// AsSecret returns what a visitor has sent, changed if need be so that it cannot pass for a fingerprint.
func AsSecret(value []byte) []byte {
	if Is(value) {
		return append([]byte("="), value...)
	}
	return value
}
