package rules

import (
	"bytes"
	"slices"
	"strings"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

// The bounds on a set, with its aliases written out.
const (
	maxDescriptors = 100_000
	maxDepth       = 32
	maxWarnings    = 100
)

type parser struct {
	set           *Set
	mergesDomains bool
	descriptors   int
	metadata      yamlfile.Once[*structpb.Struct]
}

// Parse returns the files' rules, or their first mistake. Two files may have the same
// domain only if it is to merge domains.
func Parse(files []File, mergesDomains bool) (*Set, error) {
	p := parser{set: &Set{domains: map[string]*node{}}, mergesDomains: mergesDomains}
	for _, file := range files {
		if err := p.file(file); err != nil {
			return nil, err
		}
	}
	return p.set, nil
}

func (p *parser) warn(warning error) {
	if len(p.set.Warnings) < maxWarnings {
		p.set.Warnings = append(p.set.Warnings, warning)
	}
}

func (p *parser) file(file File) error {
	documents, err := yamlfile.ParseAll(file.Path, file.Data)
	for i := 0; i < len(documents) && err == nil; i++ {
		err = p.document(documents[i])
	}
	return err
}

func (p *parser) document(root yamlfile.Node) error {
	var domain string
	var descriptors []yamlfile.Node
	err := p.fields(root, "the top of the file", text(&domain, "domain"), text(new(string), "name"), list(&descriptors, "descriptors"))
	switch {
	case err != nil:
		return err
	case domain == "":
		return root.Errorf("the file has no domain")
	case p.set.domains[domain] == nil:
		p.set.domains[domain] = &node{name: domain}
	case !p.mergesDomains:
		return root.Errorf("another file or document has the domain %q: join the two, or use --envoy-merge-domains", domain)
	}
	return p.children(p.set.domains[domain], descriptors, nil, []string{domain})
}

// children adds descriptors to a node. Keys are those of the entries that lead to it.
func (p *parser) children(parent *node, descriptors []yamlfile.Node, keys, path []string) error {
	if parent.children == nil && len(descriptors) > 0 {
		parent.children = map[string]*node{}
	}
	for _, n := range descriptors {
		p.descriptors++
		if p.descriptors > maxDescriptors || len(path) > maxDepth {
			return n.Errorf("there are over %d descriptors, or they are nested over %d deep", maxDescriptors, maxDepth)
		}
		child, err := p.descriptor(n, keys, path)
		if err != nil {
			return err
		}
		if parent.children[child.name] != nil {
			return n.Errorf("the descriptor %q appears twice in %q", child.name, strings.Join(path, "."))
		}
		parent.children[child.name] = child
		if child.literals != nil {
			parent.wildcards = append(parent.wildcards, child)
		}
	}
	return nil
}

func (p *parser) descriptor(n yamlfile.Node, keys, path []string) (*node, error) {
	var (
		d                       node
		rule                    Rule
		key, value              string
		limit, policy, metadata *yamlfile.Node
		descriptors             []yamlfile.Node
	)
	err := p.fields(n, "a descriptor",
		text(&key, "key"), text(&value, "value"), later(&limit, "rate_limit"), later(&policy, "policy"), list(&descriptors, "descriptors"),
		flag(&rule.IsShadow, "shadow_mode"), flag(&rule.IsQuota, "quota_mode"), flag(&d.sharesThreshold, "share_threshold"),
		flag(&rule.hasDetailedMetric, "detailed_metric"), flag(&d.hasValueInMetric, "value_to_metric"), later(&metadata, "metadata"))
	d.name = key
	if value != "" {
		d.name += "_" + value
	}
	if strings.Contains(d.name, "*") {
		d.literals = bytes.Split([]byte(d.name), []byte("*"))
	}
	keys, rule.Path = append(slices.Clip(keys), key), append(slices.Clip(path), d.name)

	switch {
	case err != nil:
	case key == "":
		err = n.Errorf("a descriptor has no key")
	case d.sharesThreshold && d.literals == nil:
		err = n.Errorf("share_threshold needs a * in the value")
	case limit != nil && policy != nil:
		err = n.Errorf("a descriptor has either a rate_limit or a policy, not both")
	case policy != nil && (rule.IsShadow || rule.IsQuota):
		err = n.Errorf("shadow_mode and quota_mode do not go with a policy, which has a shadow field of its own")
	case policy != nil:
		rule.Policy, err = p.policy(*policy, keys)
	case limit != nil:
		err = p.limit(*limit, &rule)
	case rule.IsShadow || rule.IsQuota:
		p.warn(n.Errorf("shadow_mode and quota_mode have no effect here: put them beside a rate_limit"))
	}
	if err == nil && metadata != nil {
		rule.Metadata, err = p.metadata.Read(*metadata, readMetadata)
	}
	if err != nil {
		return nil, err
	}
	if limit != nil || policy != nil {
		d.rule, p.set.Rules = &rule, append(p.set.Rules, &rule)
	}
	return &d, p.children(&d, descriptors, keys, rule.Path)
}

func (p *parser) limit(n yamlfile.Node, rule *Rule) error {
	var (
		limit       rls.RateLimitResponse_RateLimit
		unit        string
		isUnlimited bool
		replaces    []yamlfile.Node
	)
	err := p.fields(n, "a rate_limit",
		text(&unit, "unit"), into(&limit.UnitMultiplier, "unit_multiplier", readMultiplier), into(&limit.RequestsPerUnit, "requests_per_unit", yamlfile.Node.Uint32),
		flag(&isUnlimited, "unlimited"), text(&limit.Name, "name"), list(&replaces, "replaces"))
	if err != nil {
		return err
	}
	for _, item := range replaces {
		var name string
		if err := p.fields(item, "an item of replaces", text(&name, "name")); err != nil {
			return err
		}
		if name == "" || name == limit.Name {
			return item.Errorf("each item of replaces needs the name of another limit")
		}
		rule.Replaces = append(rule.Replaces, name)
	}
	limit.Unit = rls.RateLimitResponse_RateLimit_Unit(rls.RateLimitResponse_RateLimit_Unit_value[strings.ToUpper(unit)])
	switch err := checkWindow(&limit); {
	case isUnlimited && limit.Unit != 0:
		return n.Errorf("a rate_limit that is unlimited has no unit")
	case isUnlimited:
	case err != nil:
		return n.Errorf("%w", err)
	default:
		rule.Limit = &limit
	}
	return nil
}

func readMultiplier(n yamlfile.Node, what string) (*wrapperspb.UInt32Value, error) {
	times, err := n.Uint32(what)
	return wrapperspb.UInt32(times), err
}

func readMetadata(n yamlfile.Node) (*structpb.Struct, error) {
	object, err := n.Object("metadata")
	if err != nil {
		return nil, err
	}
	metadata, err := structpb.NewStruct(object)
	if err != nil {
		return nil, n.Errorf("metadata takes only what JSON does, so put dates and names that are not text in quotes")
	}
	return metadata, nil
}
