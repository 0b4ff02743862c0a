package access

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

// Users is everyone who may log in. It is safe for concurrent use.
type Users struct {
	byName   map[string]*User
	throttle *throttle
	// prefixes has those of all users, and prefixSizes their lengths, longest first.
	prefixes    map[string]bool
	prefixSizes []int
}

// Load returns the users in a file, and the default user, an admin, if it has a
// password. Either may be empty, and with neither the server is open.
func Load(path, defaultPassword string) (*Users, error) {
	users := &Users{byName: map[string]*User{}, prefixes: map[string]bool{}}
	if len(defaultPassword) > MaxPasswordSize {
		return nil, fmt.Errorf("a password is at most %d bytes", MaxPasswordSize)
	} else if defaultPassword != "" {
		users.byName[DefaultName] = &User{Name: DefaultName, Permissions: Anyone.Permissions, password: plainPassword(defaultPassword)}
	}
	if path != "" {
		if err := users.read(path); err != nil {
			return nil, err
		}
	}
	if !users.IsOpen() {
		users.throttle = newThrottle()
	}
	return users, nil
}

// A name goes into CLIENT LIST between spaces, and into HTTP's "name:password".
var userName = regexp.MustCompile(`^[!-9;-~]{1,128}$`)

func (u *Users) read(path string) error {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return err
	}
	root, err := yamlfile.Parse(path, data)
	if err != nil {
		return err
	}
	entries, err := root.Entries("the users")
	if err != nil {
		return err
	} else if len(entries) == 0 {
		return root.Errorf("there are no users")
	}
	for _, e := range entries {
		switch {
		case !userName.MatchString(e.Name):
			return e.Key.Errorf("a user's name is up to 128 printable ASCII characters, with no space or colon")
		case u.byName[e.Name] != nil:
			return e.Key.Errorf("the user %q already has a password, from --requirepass", e.Name)
		}
		u.byName[e.Name], err = parseUser(e)
		if err != nil {
			return err
		}
		for _, prefix := range u.byName[e.Name].Prefixes {
			u.prefixes[prefix], u.prefixSizes = true, append(u.prefixSizes, len(prefix))
		}
	}
	slices.SortFunc(u.prefixSizes, func(a, b int) int { return b - a })
	u.prefixSizes = slices.Compact(u.prefixSizes)
	return nil
}

// LongestPrefixOf returns the length of the longest of all users' prefixes that a name has, or 0.
func (u *Users) LongestPrefixOf(name []byte) int {
	for _, size := range u.prefixSizes {
		if size <= len(name) && u.prefixes[string(name[:size])] {
			return size
		}
	}
	return 0
}

func parseUser(e yamlfile.Entry) (*User, error) {
	user := &User{Name: e.Name}
	return user, e.Fields(fmt.Sprintf("the user %q", e.Name), []yamlfile.Field{
		{Name: "password", Read: user.readPassword, IsRequired: true},
		{Name: "role", Read: user.readRole, IsRequired: true},
		{Name: "prefixes", Read: user.readPrefixes},
	})
}

func (u *User) readPassword(n yamlfile.Node) (err error) {
	hash, _ := n.Text("password")
	u.password, err = parseHash(hash)
	if err != nil {
		return n.Errorf("%w", err)
	}
	return nil
}

func (u *User) readRole(n yamlfile.Node) error {
	role, _ := n.Spelling("role")
	u.Permissions = roles[strings.ToLower(role)]
	if u.Permissions == 0 {
		return n.Errorf("unknown role %q: expected metrics, read, check, write or admin", role)
	}
	return nil
}

func (u *User) readPrefixes(n yamlfile.Node) (err error) {
	// A null item is a prefix like any other: to pass over it could open every key to the user.
	u.Prefixes, err = n.Texts("prefixes", yamlfile.Node.Spelling)
	switch {
	case err != nil:
		return err
	case len(u.Prefixes) == 0 || slices.Contains(u.Prefixes, ""):
		return n.Errorf("prefixes is empty, or has an empty one: leave it out to allow every key")
	case slices.ContainsFunc(u.Prefixes, func(prefix string) bool { return strings.HasSuffix(prefix, "*") }):
		return n.Errorf("a prefix is not a pattern: leave out the * at its end")
	case u.IsUnrestricted():
		return n.Errorf("a user cannot be an admin and have prefixes: an admin sees and flushes every key")
	}
	return nil
}

// IsOpen reports whether there are no passwords.
func (u *Users) IsOpen() bool { return len(u.byName) == 0 }

// Has reports whether a user, perhaps from an earlier Load, is here unchanged.
func (u *Users) Has(user *User) bool {
	present := u.byName[user.Name]
	return u.IsOpen() || present != nil && user.password != nil && present.equals(user)
}

// Login returns the user, ErrWrongPassword or ErrThrottled. It is slow for an
// address that has been guessing.
func (u *Users) Login(ctx context.Context, from netip.Addr, name, password []byte) (*User, error) {
	if u.IsOpen() { // as in Redis, any password will do for the default user
		if string(name) != DefaultName {
			return nil, ErrWrongPassword
		}
		return Anyone, nil
	}
	user := u.byName[string(name)]
	err := u.throttle.try(ctx, from, append(codec.AppendText(nil, name), password...), func() (bool, error) {
		if user == nil {
			return false, nil
		}
		return user.password.matches(ctx, password)
	})
	if err != nil {
		return nil, err
	}
	return user, nil
}
