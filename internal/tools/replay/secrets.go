package replay

import (
	"strings"

	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// shownSubject names a subject as the server does, which under a secret policy is by its fingerprint.
func shownSubject(p *policy.Policy, subject identity) requestlog.Text {
	if !p.IsSecret || subject.isAnonymous {
		return requestlog.Text(subject.name)
	}
	return requestlog.Text(fingerprint.Of([]byte(subject.name)))
}

// shownPath leaves out the query under a secret policy, since many APIs also take a key there.
func shownPath(p *policy.Policy, record *requestlog.Request) requestlog.Text {
	if path, _, hasQuery := strings.Cut(record.Path, "?"); hasQuery && p.IsSecret {
		return concealed(p, record, path) + "?..."
	}
	return concealed(p, record, record.Path)
}

// concealed takes a secret subject out of another part of its request.
func concealed(p *policy.Policy, record *requestlog.Request, text string) requestlog.Text {
	if !p.IsSecret || record.IsAnonymous {
		return requestlog.Text(text)
	}
	credentials := record.Subject[strings.LastIndexByte(record.Subject, ' ')+1:] // after a scheme such as Bearer
	return requestlog.Text(strings.ReplaceAll(text, credentials, "..."))
}
