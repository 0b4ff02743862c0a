package main

import (
	"context"
	"fmt"
	"os"

	"github.com/rlserver/rlserver/internal/core/usagefile"
	"github.com/rlserver/rlserver/internal/tools/archive"
)

type usageCommand struct {
	Policy   string           `env:"-" required:"" placeholder:"NAME" help:"The policy."`
	Limit    string           `env:"-" required:"" placeholder:"NAME" help:"One of its limits that is durable, and has a calendar window."`
	Previous bool             `env:"-" help:"Export the periods that have lately closed, in place of the open ones."`
	From     string           `env:"-" placeholder:"DATE" help:"Export every period that overlaps the days from this one on, such as 2027-01-01."`
	To       string           `env:"-" placeholder:"DATE" help:"The first day that is left out."`
	By       string           `env:"-" enum:"period,day" default:"period" help:"period, or day for a row for each day with use."`
	Subject  *string          `env:"-" placeholder:"NAME" help:"Export only this subject."`
	Format   usagefile.Format `env:"-" enum:"csv,jsonl" default:"csv" help:"csv, or jsonl for JSON Lines."`
	serverAccess
}

func (c *usageCommand) query() archive.UsageQuery {
	q := archive.UsageQuery{Policy: c.Policy, Limit: c.Limit, Options: []string{"BY", c.By}}
	if c.Previous {
		q.Options = append(q.Options, "PREVIOUS")
	}
	if c.From != "" {
		q.Options = append(q.Options, "FROM", c.From)
	}
	if c.To != "" {
		q.Options = append(q.Options, "TO", c.To)
	}
	if c.Subject != nil {
		q.Options = append(q.Options, "SUBJECT", *c.Subject)
	}
	return q
}

// Run writes to standard output.
func (c *usageCommand) Run() error {
	login, err := c.login()
	if err != nil {
		return err
	}
	ctx := context.Background()
	remote, err := archive.Dial(ctx, login, nil)
	if err != nil {
		return err
	}
	defer func() { _ = remote.Close() }()
	if err := remote.ExportUsage(ctx, c.query(), os.Stdout, c.Format); err != nil {
		return fmt.Errorf("the export is not complete: %w", err)
	}
	return nil
}
