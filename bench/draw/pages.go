package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/bench/internal/results"
)

const (
	resultsPath = "bench/results.json"
	pagePath    = "docs/performance.md"
	readmePath  = "README.md"
	chartDir    = "docs/charts"

	startMarker = "<!-- figures: %s -->"
	endMarker   = "<!-- end of figures -->"
)

// draw returns what each page and chart should hold, by its path. A figure that the
// results lack is left blank, and named in the error.
func draw(root string) (files map[string]string, err error) {
	saved, err := results.Load(filepath.Join(root, resultsPath))
	if err != nil {
		return nil, err
	}
	if len(saved) == 0 {
		return nil, fmt.Errorf("found no results: at the top of the repository, run go run ./bench --save %s", resultsPath)
	}
	files = map[string]string{}
	var problems []error
	addChart := func(name string, c chart) string {
		svg, err := c.svg()
		files[path.Join(chartDir, name+".svg")], problems = svg, append(problems, err)
		return name + ".svg"
	}

	page := map[string]string{"machine": machines(saved)}
	for _, q := range questions {
		r := &reader{saved: saved}
		t, c := q.answer(r)
		if len(c.panels) > 0 {
			page[q.name] = fmt.Sprintf("![%s](%s/%s)\n\n", c.title, path.Base(chartDir), addChart(q.name, c))
		}
		page[q.name] += t.markdown() + "\n" + r.settings()
		problems = append(problems, r.problems...)
	}

	r := &reader{saved: saved}
	readme := map[string]string{"headline": headline(r)}
	problems = append(problems, r.problems...)

	for name, blocks := range map[string]map[string]string{pagePath: page, readmePath: readme} {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err == nil {
			files[name], err = fill(string(text), blocks)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
			delete(files, name)
		}
	}
	return files, errors.Join(problems...)
}

// fill puts each block between its markers, and leaves the rest of the page alone.
func fill(page string, blocks map[string]string) (string, error) {
	anyStart, _, _ := strings.Cut(startMarker, "%s")
	for _, name := range slices.Sorted(maps.Keys(blocks)) {
		start := fmt.Sprintf(startMarker, name)
		before, rest, _ := strings.Cut(page, start)
		old, after, isEnded := strings.Cut(rest, endMarker)
		if !isEnded || strings.Contains(old, anyStart) {
			return "", fmt.Errorf("found no %s followed by %s", start, endMarker)
		}
		page = before + start + "\n" + blocks[name] + "\n" + endMarker + after
	}
	if strings.Count(page, anyStart) != len(blocks) {
		return "", errors.New("a marker is repeated, or names no figures")
	}
	return page, nil
}

// machines says where and when the parts were run.
func machines(saved results.File) string {
	var lines []string
	for _, p := range saved {
		lines = append(lines, fmt.Sprintf("- Measured on %s, on %s, with %s and %s.", p.Date, p.Processor, p.Go, p.Peer))
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}
