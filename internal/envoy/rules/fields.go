package rules

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

// knownNames are those that envoyproxy/ratelimit takes anywhere in a file. Where one is out
// of place it does nothing there, so here it gets a warning and not an error.
var knownNames = []string{
	"domain", "descriptors", "key", "value", "rate_limit", "shadow_mode", "quota_mode", "share_threshold", "detailed_metric",
	"value_to_metric", "metadata", "unit", "requests_per_unit", "unlimited", "name", "replaces",
}

// fields reads a mapping as that service does: a name with no value is as good as absent.
func (p *parser) fields(n yamlfile.Node, what string, fields ...yamlfile.Field) error {
	entries, err := n.Entries(what)
	if err != nil {
		return err
	}
	for i, field := range fields {
		fields[i].Read = func(value yamlfile.Node) error {
			if value.IsEmpty() {
				return nil
			}
			return field.Read(value)
		}
	}
	for _, e := range entries {
		isInPlace := slices.ContainsFunc(fields, func(f yamlfile.Field) bool { return f.Name == e.Name })
		if !isInPlace && slices.Contains(knownNames, e.Name) {
			p.warn(e.Key.Errorf("%s has no effect in %s: check its indentation", e.Name, what))
			fields = append(fields, yamlfile.Field{Name: e.Name, Read: func(yamlfile.Node) error { return nil }})
		}
	}
	return yamlfile.Entry{Key: n, Value: n}.Fields(what, fields)
}

// into makes a field that stores what one of yamlfile.Node's methods reads.
func into[T any](to *T, name string, read func(yamlfile.Node, string) (T, error)) yamlfile.Field {
	return yamlfile.Field{Name: name, Read: func(n yamlfile.Node) (err error) {
		*to, err = read(n, name)
		return err
	}}
}

func text(to *string, name string) yamlfile.Field { return into(to, name, yamlfile.Node.Text) }

func flag(to *bool, name string) yamlfile.Field { return into(to, name, yamlfile.Node.Bool) }

func list(to *[]yamlfile.Node, name string) yamlfile.Field {
	return into(to, name, yamlfile.Node.Items)
}

// later keeps a value to be read once the other fields have been.
func later(to **yamlfile.Node, name string) yamlfile.Field {
	return into(to, name, func(n yamlfile.Node, _ string) (*yamlfile.Node, error) { return &n, nil })
}
