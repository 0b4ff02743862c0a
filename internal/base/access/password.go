package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"
)

const (
	// MaxPasswordSize bounds a password given by flag or file.
	MaxPasswordSize = 1024
	// maxBcryptSize is where bcrypt stops reading.
	maxBcryptSize = 72
	// maxBcryptCost takes about a second.
	maxBcryptCost = 14

	sha256Prefix = "sha256:"
)

// The text never repeats the value, which may be a password in the clear.
var errHash = errors.New(`password must be a hash: bcrypt's, from "rlserver hash-password", or sha256: and 64 hex digits`)

type digest = [sha256.Size]byte

// password checks guesses against a hash.
type password struct {
	hash string
	// known is the password's SHA-256. For bcrypt it is learnt at the first login,
	// so that a pool of connections, or an HTTP client, pays for bcrypt once.
	known atomic.Pointer[digest]
}

// HashPassword returns a hash for a users file.
func HashPassword(text []byte) (string, error) {
	if len(text) == 0 || len(text) > maxBcryptSize {
		return "", errors.New("a password must have from 1 to 72 bytes")
	}
	hash, err := bcrypt.GenerateFromPassword(text, bcrypt.DefaultCost)
	return string(hash), err
}

func plainPassword(text string) *password {
	sum := sha256.Sum256([]byte(text))
	p := &password{hash: sha256Prefix + hex.EncodeToString(sum[:])}
	p.known.Store(&sum)
	return p
}

func parseHash(hash string) (*password, error) {
	const bcryptLength = 60
	p := &password{hash: hash}
	if digits, ok := strings.CutPrefix(strings.ToLower(hash), sha256Prefix); ok {
		sum, err := hex.DecodeString(digits)
		if err != nil || len(sum) != sha256.Size {
			return nil, errHash
		}
		p.known.Store((*digest)(sum))
	} else if cost, err := bcrypt.Cost([]byte(hash)); err != nil || len(hash) != bcryptLength {
		return nil, errHash
	} else if cost > maxBcryptCost {
		return nil, errors.New("bcrypt's cost must be at most 14, or a login would take seconds")
	}
	return p, nil
}

// hashing lets bcrypt have one core at most.
var hashing = make(chan struct{}, 1)

// matches takes a time that does not depend on how much of the guess is right.
func (p *password) matches(ctx context.Context, guess []byte) (bool, error) {
	sum := sha256.Sum256(guess)
	if p.known.Load() == nil && len(guess) <= maxBcryptSize {
		if err := acquire(ctx, hashing); err != nil {
			return false, err
		}
		// bcrypt takes "pw\x00pw" for "pw", and that must not become the one we know.
		if p.known.Load() == nil && !slices.Contains(guess, 0) && bcrypt.CompareHashAndPassword([]byte(p.hash), guess) == nil {
			p.known.Store(new(sum))
		}
		<-hashing
	}
	known := p.known.Load()
	return known != nil && subtle.ConstantTimeCompare(known[:], sum[:]) == 1, nil
}
