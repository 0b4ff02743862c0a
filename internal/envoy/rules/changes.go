package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/audit"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
)

// ChangesSince returns how the rules differ from earlier ones. If a rule's value is the subject
// of a policy that isSecret, it shows as a fingerprint.
func (s *Set) ChangesSince(old *Set, isSecret func(policy string) bool) []audit.Change {
	return audit.Compare(old.settings(isSecret), s.settings(isSecret))
}

func (s *Set) settings(isSecret func(policy string) bool) audit.Settings {
	settings := audit.Settings{}
	for _, rule := range s.Rules {
		path, text := rule.Path, rule.effect()
		if use := rule.Policy; use != nil {
			text += use.describeOptions()
			if isSecret(use.Name) {
				path = use.concealSubject(path)
			}
		}
		if name := rule.Limit.GetName(); name != "" {
			text += ", name " + name
		}
		if rule.Replaces != nil {
			text += fmt.Sprint(", replaces ", rule.Replaces)
		}
		settings["rule "+strings.Join(path, ".")] = text
	}
	return settings
}

func (u *PolicyUse) describeOptions() (text string) {
	for _, entry := range u.subject {
		text += ", subject " + u.keys[entry]
	}
	if u.Plan != NoEntry {
		text += ", plan " + u.keys[u.Plan]
	}
	for _, per := range u.Pers {
		text += ", per " + per.Name + " " + u.keys[per.Entry]
	}
	if u.Unit != "" {
		text += ", unit " + u.Unit
	}
	if u.Forces {
		text += ", force"
	}
	return text
}

// concealSubject takes a rule's Path.
func (u *PolicyUse) concealSubject(path []string) []string {
	path = slices.Clone(path)
	for _, entry := range u.subject {
		prefix := u.keys[entry] + "_"
		if value, hasValue := strings.CutPrefix(path[1+entry], prefix); hasValue {
			path[1+entry] = prefix + string(fingerprint.Of([]byte(value)))
		}
	}
	return path
}
