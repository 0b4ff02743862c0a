package replay

import (
	"encoding/json"
	"time"

	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// Report is what a policy would have done.
type Report struct {
	Policy string    `json:"policy"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Tally
	// Exempt is the requests of subjects that no limit applies to.
	Exempt int64 `json:"exempt"`
	// Bans is how many were started, and DeniedByBan the requests that met one.
	Bans        int64 `json:"bans"`
	DeniedByBan int64 `json:"denied_by_ban"`
	// BanMs is how long a subject's first ban lasts, and its next ones if they differ.
	BanMs []int64 `json:"ban_ms,omitempty"`

	Limits     []Limit   `json:"limits"`
	MostDenied []Subject `json:"most_denied"`

	Log requestlog.Summary `json:"log"`
	// First is the log's first request, by which to check how it was read.
	First FirstRequest `json:"first_request"`
	// Late is the lines that were too far out of order to be replayed.
	Late requestlog.Skipped `json:"late"`
	// Warnings say why the log may have been misread.
	Warnings []string `json:"warnings"`
	// Notes say what to bear in mind about these figures.
	Notes    []string `json:"notes"`
	Timeline Timeline `json:"timeline"`
}

// FirstRequest is a line of the log, as it was read.
type FirstRequest struct {
	Line        int64           `json:"line"`
	Time        time.Time       `json:"time"`
	Subject     requestlog.Text `json:"subject"`
	IsAnonymous bool            `json:"anonymous"`
	Method      requestlog.Text `json:"method,omitempty"`
	Path        requestlog.Text `json:"path,omitempty"`
	Cost        json.Number     `json:"cost"`

	Units map[string]json.Number     `json:"units,omitempty"`
	Pers  map[string]requestlog.Text `json:"per,omitempty"`
	Plan  requestlog.Text            `json:"plan,omitempty"`
}

// Tally counts requests and their subjects. One is affected if it was ever denied.
type Tally struct {
	Requests         int64 `json:"requests"`
	Denied           int64 `json:"denied"`
	Subjects         int64 `json:"subjects"`
	SubjectsAffected int64 `json:"subjects_affected"`
}

// Limit is what one limit did. A denial counts for the limit that binds.
type Limit struct {
	Name string `json:"name"`
	// Scope is empty unless the limit is a plan's, an override, or the one for addresses.
	Scope requestlog.Text `json:"scope,omitempty"`
	Rule  string          `json:"rule"`
	// Size is the rule's limit or capacity, rounded down.
	Size int64 `json:"size"`
	// Unit, unless empty, is what its sizes count in place of the cost. Per names the value that they are for each of.
	Unit string `json:"unit,omitempty"`
	Per  string `json:"per,omitempty"`
	Tally
	SmallestSize Sizes       `json:"smallest_size"`
	Comparison   *Comparison `json:"comparison,omitempty"`
}

// Sizes are the smallest whole sizes at which a limit on its own, with the same window
// or rate, denies nothing to a share of its subjects.
type Sizes struct {
	P99  int64 `json:"p99"`
	P999 int64 `json:"p99_9"`
	All  int64 `json:"all"`
}

// Comparison is every algorithm with the same size and window.
type Comparison struct {
	Size       int64     `json:"size"`
	WindowMs   int64     `json:"window_ms"`
	Algorithms []Outcome `json:"algorithms"`
}

// Outcome is what one algorithm did, with no other limit and no ban beside it.
type Outcome struct {
	Algorithm        string `json:"algorithm"`
	IsInPolicy       bool   `json:"in_policy"`
	Denied           int64  `json:"denied"`
	SubjectsAffected int64  `json:"subjects_affected"`
	// MostInWindow is the most cost that it admitted of one subject in any one window.
	MostInWindow int64 `json:"most_in_window"`
	// Looser is the requests that it allowed and the exact log denied. Stricter is the reverse.
	Looser   int64 `json:"looser"`
	Stricter int64 `json:"stricter"`
	// LongestHoldMs is the longest that an allowed request was told to wait.
	LongestHoldMs int64 `json:"longest_hold_ms"`
}

// Subject is one that was denied.
type Subject struct {
	Name        requestlog.Text `json:"subject"`
	IsAnonymous bool            `json:"anonymous"`
	Requests    int64           `json:"requests"`
	Denied      int64           `json:"denied"`
	// DeniedByBan is part of Denied.
	DeniedByBan int64 `json:"denied_by_ban"`
}

// Timeline is the requests in steps of equal length.
type Timeline struct {
	Start  time.Time `json:"start"`
	StepMs int64     `json:"step_ms"`
	Points []Point   `json:"points"`
}

// Point is the requests in one step.
type Point struct {
	Allowed int64 `json:"allowed"`
	Denied  int64 `json:"denied"`
	// DeniedByBan is part of Denied.
	DeniedByBan int64 `json:"denied_by_ban"`
}
