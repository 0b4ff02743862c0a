//go:build linux

package main

import "context"

// buildResult is one rlserver's share of a table.
type buildResult struct {
	rows       [][]float64
	isBaseline bool
}

// tableOfBuilds measures the same workloads on our build and, in the same rounds, on
// the baseline if there is one.
func (b *bench) tableOfBuilds(ctx context.Context, title string, workloadsOn func(program) []workload, measure measurement, columns []column) ([]buildResult, error) {
	workloads := workloadsOn(b.ours)
	each := len(workloads)
	if b.Baseline != "" {
		workloads = append(workloads, workloadsOn(program{name: "baseline", path: b.Baseline})...)
	}
	rows, err := b.table(ctx, title, workloads, measure, columns)
	if err != nil {
		return nil, err
	}
	results := []buildResult{{rows: rows[:each]}}
	if b.Baseline != "" {
		results = append(results, buildResult{rows: rows[each:], isBaseline: true})
	}
	return results, nil
}

func (r buildResult) ratio(name string, value float64) {
	if r.isBaseline {
		name = "baseline: " + name
	}
	ratio(name, value)
}

// atMost holds only our build to the target.
func (r buildResult) atMost(name string, value, bound float64) {
	if r.isBaseline {
		r.ratio(name, value)
	} else {
		atMost(name, value, bound)
	}
}
