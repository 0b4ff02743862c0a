package main

import (
	"fmt"
	"strings"

	"github.com/rlserver/rlserver/internal/policy"
)

type check struct {
	File string `arg:"" help:"The policies, in YAML."`
}

// Run prints what the file holds, or its first mistake.
func (c *check) Run() error {
	set, err := policy.Load(c.File)
	if err != nil {
		return err
	}
	for _, p := range set.All() {
		var limits []string
		for _, limit := range p.Limits {
			limits = append(limits, limit.Name+": "+limit.Text)
		}
		fmt.Printf("%s (%s)\n", p.Name, strings.Join(limits, ", "))
	}
	fmt.Println("The policies are valid.")
	return nil
}
