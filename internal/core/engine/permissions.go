package engine

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
)

// PermissionError refuses what a user may not do. The words are Redis's, where it has any.
type PermissionError string

func (e PermissionError) Error() string { return string(e) }

// Kind is for package fault.
func (PermissionError) Kind() fault.Kind { return fault.Forbidden }

// ErrKeyDenied refuses a key or a subject that is outside the user's prefixes.
const ErrKeyDenied PermissionError = "No permissions to access a key"

// Forbid returns the error for a user who may not do something.
func Forbid(user *access.User, what string) error {
	return PermissionError("User " + user.Name + " has no permissions to " + what)
}

func authorize(user *access.User, req *Request) error {
	toSpend := access.Write
	if req.IsCheck {
		toSpend = access.Check
	}
	if req.Line != nil {
		if err := authorizeChannel(user, req.Line.Notify); err != nil {
			return err
		}
	}
	switch {
	case !req.Peek && !user.May(toSpend):
		return Forbid(user, "spend: it may only PEEK")
	case !user.May(toSpend | access.Read):
		return Forbid(user, "read")
	case req.IsCheck && req.MayLift() && !user.May(access.Write):
		return Forbid(user, "use REFUND or AT, which can lift a limit")
	case req.Mode == algorithms.AtLeast && !user.May(access.Write):
		return Forbid(user, "use ATLEAST, which sets what was spent")
	case req.IsCheck:
		return authorizeSubject(user, req.Subject.Name)
	}
	for i := range req.Layers {
		if err := authorizeName(user, req.Layers[i].Key.Name); err != nil {
			return err
		}
	}
	return nil
}

func authorizeName(user *access.User, name []byte) error {
	if !user.MayUse(name) {
		return ErrKeyDenied
	}
	return nil
}

// authorizeSubject leaves a fingerprint to conceal, which knows what its secret matches.
func authorizeSubject(user *access.User, name []byte) error {
	if fingerprint.Is(name) {
		return nil
	}
	return authorizeName(user, name)
}

func authorizeRole(user *access.User, needed access.Permission) error {
	switch {
	case user.May(needed):
		return nil
	case needed == access.Read:
		return Forbid(user, "read")
	}
	return Forbid(user, "write")
}
