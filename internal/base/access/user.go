// Package access says who may log in, and what they may then do.
package access

import "slices"

// Permission is a set of things that a user may do. Anyone who has logged in may
// do what needs none, unless all that they have is Scrape.
type Permission uint8

// The permissions.
const (
	Read       Permission = 1 << iota // look at keys and counters, and peek
	Check                             // spend through a named policy
	Write                             // change keys, and run scripts
	Administer                        // see and affect other clients, and the server
	Scrape                            // fetch metrics, which Read allows too
)

var roles = map[string]Permission{
	"metrics": Scrape,
	"read":    Read,
	"check":   Check,
	"write":   Read | Check | Write,
	"admin":   Read | Check | Write | Administer,
}

// DefaultName is the user that a password alone logs in as.
const DefaultName = "default"

// User is a name with its rights. It never changes.
type User struct {
	Name        string
	Permissions Permission
	// Prefixes, unless nil, are what the user's keys and channels must begin with.
	Prefixes []string

	password *password
}

// Anyone is the user of a server that has no passwords.
var Anyone = &User{Name: DefaultName, Permissions: roles["admin"]}

// May reports whether the user has any of the permissions, or none is needed.
func (u *User) May(needed Permission) bool {
	return u.Permissions&needed != 0 || needed == 0 && u.Permissions != Scrape
}

// Role returns the name that a users file has for the user's permissions.
func (u *User) Role() string {
	for name, permissions := range roles {
		if permissions == u.Permissions {
			return name
		}
	}
	return ""
}

// IsUnrestricted reports whether there is nothing that the user may not do.
func (u *User) IsUnrestricted() bool { return u.Permissions&Administer != 0 }

// MayUse reports whether a key or a channel is within the user's prefixes.
func (u *User) MayUse(name []byte) bool {
	for _, prefix := range u.Prefixes {
		if len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix {
			return true
		}
	}
	return u.Prefixes == nil
}

func (u *User) equals(other *User) bool {
	return u.Permissions == other.Permissions && slices.Equal(u.Prefixes, other.Prefixes) && u.password.hash == other.password.hash
}
