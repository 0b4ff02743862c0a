//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/sys/unix"

	"github.com/rlserver/rlserver/bench/internal/results"
)

type column struct{ title, format string }

// table measures the workloads, and prints, keeps and returns their medians.
func (b *bench) table(ctx context.Context, title string, workloads []workload, measure measurement, columns []column) ([][]float64, error) {
	fmt.Printf("\n%s\n", title)
	medians, err := b.medians(ctx, workloads, measure)
	if err != nil {
		return nil, err
	}
	return medians, b.report(title, workloads, medians, columns)
}

func (b *bench) report(title string, workloads []workload, medians [][]float64, columns []column) error {
	kept := results.Table{Title: title}
	var text strings.Builder
	text.WriteString("\t\t")
	for _, c := range columns {
		text.WriteString("\t" + c.title)
	}
	for i, w := range workloads {
		fmt.Fprintf(&text, "\n\t%s\t%s", w.program.name, w.name)
		figures := map[string]float64{}
		for figure, c := range columns {
			if c == speedColumns[allocations] && w.program.path != b.ours.path {
				text.WriteString("\t-")
			} else {
				fmt.Fprintf(&text, "\t"+c.format, medians[i][figure])
				figures[c.title] = medians[i][figure]
			}
		}
		kept.Rows = append(kept.Rows, results.Row{Server: w.program.name, Workload: w.name, Figures: figures})
	}
	b.tables = append(b.tables, kept)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(out, text.String()); err != nil {
		return err
	}
	return out.Flush()
}

func ratio(name string, value float64) { fmt.Printf("  %-50s %.3g\n", name, value) }

func atLeast(name string, value, bound float64) {
	target(name, value, "at least", bound, value >= bound)
}

func atMost(name string, value, bound float64) { target(name, value, "at most", bound, value <= bound) }

func target(name string, value float64, relation string, bound float64, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	fmt.Printf("  %-50s %-9.3g target %s %g: %s\n", name, value, relation, bound, verdict)
}

// showProgress keeps one line up to date on a terminal, and logs lines elsewhere.
func showProgress(text string) {
	if _, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ); err == nil {
		fmt.Fprint(os.Stderr, "\r\x1b[K", text)
	} else if text != "" {
		fmt.Fprintln(os.Stderr, text)
	}
}
