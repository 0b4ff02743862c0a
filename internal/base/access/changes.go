package access

import (
	"fmt"

	"github.com/rlserver/rlserver/internal/base/audit"
)

// ChangesSince returns how the users differ from earlier ones. Of a password it tells only that it is another.
func (u *Users) ChangesSince(old *Users) []audit.Change {
	was, now := old.settings(), u.settings()
	for name, user := range u.byName {
		if earlier := old.byName[name]; earlier != nil && earlier.password.hash != user.password.hash {
			setting := "user " + name + " password"
			was[setting], now[setting] = "(hidden)", "(another)"
		}
	}
	return audit.Compare(was, now)
}

func (u *Users) settings() audit.Settings {
	settings := audit.Settings{}
	for name, user := range u.byName {
		settings["user "+name] = "role " + user.Role()
		if user.Prefixes != nil {
			settings["user "+name+" prefixes"] = fmt.Sprint(user.Prefixes)
		}
	}
	return settings
}
