package policy

import (
	"net/http"
	"regexp"

	"golang.org/x/net/http/httpguts"

	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

var (
	// namesCredential matches such headers as Authorization, X-Api-Key and X-Auth-Token.
	namesCredential = regexp.MustCompile(`(?i)(authorization|auth|key|token|secret|password|credentials?|cookie|jwt|session([-_]?id)?)$`)
	// namesAddress matches such as X-Real-IP and CF-Connecting-IP.
	namesAddress = regexp.MustCompile(`(?i)(\bip(v6)?|clientip|\bforwarded(-for)?|-addr(ess)?)$`)
)

func headerIn(n yamlfile.Node, field, example string) (string, error) {
	name, err := n.Spelling(field)
	if err == nil && (n.IsEmpty() || len(name) > maxNameLength || !httpguts.ValidHeaderFieldName(name)) {
		return "", n.Errorf("%s must be the name of a header, such as %s", field, example)
	}
	return name, err
}

func (p reader) readSubjectHeader(n yamlfile.Node) (err error) {
	if spelling, _ := n.Spelling("subject_header"); spelling != "" && n.IsEmpty() {
		p.isHeaderNull = true
		p.shared.warn(n, "subject_header", "is null, so no header is read: put it in quotes if you mean that text")
		return nil
	}
	p.SubjectHeader, err = headerIn(n, "subject_header", "X-Api-Key")
	p.CanonicalSubjectHeader = http.CanonicalHeaderKey(p.SubjectHeader)
	p.IsSecret = namesCredential.MatchString(p.SubjectHeader)
	isAddress := namesAddress.MatchString(p.SubjectHeader)
	p.VisitorsNameThemselves = !isAddress && p.CanonicalSubjectHeader != "Host"
	if isAddress {
		p.shared.warn(n, p.SubjectHeader, "seems to hold an address: as address_header, it would group IPv6 clients by /64, and match networks")
	}
	p.shared.checkHeader(n, p.SubjectHeader)
	return err
}

func (p reader) readAddressHeader(n yamlfile.Node) error {
	name, err := headerIn(n, "address_header", "CF-Connecting-IP")
	p.AddressHeader = http.CanonicalHeaderKey(name)
	p.shared.checkHeader(n, name)
	return err
}

// readSecret comes after the subject's header.
func (p reader) readSecret(n yamlfile.Node) (err error) {
	p.saysIfSecret = true
	p.IsSecret, err = n.Bool("secret")
	return err
}
