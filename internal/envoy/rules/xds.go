package rules

import (
	"bytes"
	"strconv"

	xds "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/anypb"
)

// FromXDS writes out a control plane's resources as the files that mean the same, so that one parser vets both.
func FromXDS(resources []*anypb.Any) (files []File, err error) {
	for _, resource := range resources {
		var config xds.RateLimitConfig
		if err := resource.UnmarshalTo(&config); err != nil {
			return nil, err
		}
		data, err := yaml.Marshal(writtenDomain{config.Domain, write(config.Descriptors)})
		if err != nil {
			return nil, err
		}
		files = append(files, File{Path: "the resource " + strconv.Quote(config.Name), Data: data})
	}
	return files, nil
}

type writtenDomain struct {
	Domain      string
	Descriptors []writtenDescriptor `yaml:",flow"`
}

type writtenDescriptor struct {
	Key            string
	Value          string              `yaml:",omitempty"`
	RateLimit      *writtenLimit       `yaml:"rate_limit,omitempty"`
	Descriptors    []writtenDescriptor `yaml:",omitempty"`
	ShadowMode     bool                `yaml:"shadow_mode,omitempty"`
	QuotaMode      bool                `yaml:"quota_mode,omitempty"`
	DetailedMetric bool                `yaml:"detailed_metric,omitempty"`
}

type writtenLimit struct {
	Unit            string
	RequestsPerUnit uint32                  `yaml:"requests_per_unit"`
	Unlimited       bool                    `yaml:",omitempty"`
	Name            string                  `yaml:",omitempty"`
	Replaces        []struct{ Name string } `yaml:",omitempty"`
}

func write(descriptors []*xds.RateLimitDescriptor) (written []writtenDescriptor) {
	for _, d := range descriptors {
		w := writtenDescriptor{
			Key: d.Key, Value: d.Value, Descriptors: write(d.Descriptors), ShadowMode: d.ShadowMode, QuotaMode: hasQuotaMode(d), DetailedMetric: d.DetailedMetric,
		}
		if l := d.RateLimit; l != nil {
			w.RateLimit = &writtenLimit{Unit: l.Unit.String(), RequestsPerUnit: l.RequestsPerUnit, Unlimited: l.Unlimited, Name: l.Name}
			for _, other := range l.Replaces {
				w.RateLimit.Replaces = append(w.RateLimit.Replaces, struct{ Name string }{other.Name})
			}
		}
		written = append(written, w)
	}
	return written
}

// hasQuotaMode reads a field that is newer than the library's types.
func hasQuotaMode(d *xds.RateLimitDescriptor) bool {
	const quotaMode = 7
	return bytes.HasPrefix(d.ProtoReflect().GetUnknown(), append(protowire.AppendTag(nil, quotaMode, protowire.VarintType), 1))
}
