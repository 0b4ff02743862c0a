package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

type check struct {
	File string `arg:"" help:"The policies, in YAML. Or Envoy's rules: a file, or a directory."`

	envoyCheck
}

// Run prints what the file holds, or its first mistake.
func (c *check) Run() error {
	if rules.AreAt(c.File) {
		return c.checkEnvoy(c.File)
	}
	set, err := policy.Load(c.File)
	if err != nil {
		return err
	}
	for _, p := range set.WithRetired() {
		if p.IsRetired {
			fmt.Printf("%s (retired)\n", p.Name)
			continue
		}
		fmt.Printf("%s (%s)\n", p.Name, describeLimits(slices.Concat(p.Limits, p.RetiredLimits)))
		for _, plan := range p.Plans() {
			fmt.Printf("  plan %s (%s)\n", plan.Name, cmp.Or(describeLimits(plan.Limits()), "the policy's own limits"))
		}
	}
	for _, warning := range set.Warnings() {
		fmt.Println("warning:", warning)
	}
	fmt.Println("The policies are valid.")
	return nil
}

func describeLimits(limits []policy.Limit) string {
	var each []string
	for _, limit := range limits {
		text := limit.Name + ": " + limit.Text
		if limit.Unit != "" {
			text += " in " + limit.Unit
		}
		if limit.Per != "" {
			text += " per " + limit.Per
		}
		if limit.IsDurable {
			text += " durable"
		}
		if limit.IsRetired {
			text += " retired"
		}
		each = append(each, text)
	}
	return strings.Join(each, ", ")
}
