package render

import (
	"fmt"
	"time"

	"github.com/rlserver/rlserver/internal/tools/replay"
)

// percent places things in a chart. With no units but percentages, a chart fits any
// screen and its labels keep their size.
func percent(part, whole int64) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(1, whole)))
}

// leastShare is how many of the thinnest bars fit in a chart's height. Nothing that
// happened is drawn thinner, or one denial among a million requests would not show.
const leastShare = 40

// timeChart is a column for each point of a timeline.
type timeChart struct {
	Top     int64 // of the scale
	Width   string
	Columns []timeColumn
	Ticks   []string
}

type timeColumn struct {
	Title string
	X     string
	Bars  []timeBar
}

// timeBar is one of the parts that a column is stacked from.
type timeBar struct {
	Class     string
	count     int64
	Y, Height string
}

func denialBars(p replay.Point) []timeBar {
	return []timeBar{{Class: "denied", count: p.Denied - p.DeniedByBan}, {Class: "banned", count: p.DeniedByBan}}
}

// requestChart has the denials on top of what was allowed.
func requestChart(line replay.Timeline) timeChart {
	return newTimeChart(line, func(p replay.Point) []timeBar {
		return append([]timeBar{{Class: "allowed", count: p.Allowed}}, denialBars(p)...)
	})
}

// denialChart has the denials alone, on a scale of their own.
func denialChart(line replay.Timeline) timeChart { return newTimeChart(line, denialBars) }

func newTimeChart(line replay.Timeline, barsOf func(replay.Point) []timeBar) timeChart {
	var most int64
	for _, p := range line.Points {
		var total int64
		for _, bar := range barsOf(p) {
			total += bar.count
		}
		most = max(most, total)
	}
	n, step := int64(len(line.Points)), time.Duration(line.StepMs)*time.Millisecond
	span := time.Duration(n) * step
	label := func(offset time.Duration) string { return line.Start.Add(offset).Format(timeLayout(step, span)) }

	// A column takes eight tenths of its place.
	chart := timeChart{Top: roundScale(most), Width: percent(8, 10*n), Ticks: []string{label(0), label(span / 2), label(span)}}
	for i, p := range line.Points {
		title := fmt.Sprintf("%s: %s allowed, %s denied", label(time.Duration(i)*step), count(p.Allowed), count(p.Denied))
		if p.DeniedByBan > 0 {
			title += fmt.Sprintf(" (%s by a ban)", count(p.DeniedByBan))
		}
		chart.Columns = append(chart.Columns, timeColumn{Title: title, X: percent(10*int64(i)+1, 10*n), Bars: stack(barsOf(p), chart.Top)})
	}
	return chart
}

// stack places the bars that count something, from the bottom up.
func stack(bars []timeBar, top int64) (placed []timeBar) {
	whole, below := top*leastShare, int64(0)
	for _, bar := range bars {
		if bar.count > 0 {
			height := max(bar.count*leastShare, top)
			below += height
			bar.Y, bar.Height = percent(whole-below, whole), percent(height, whole)
			placed = append(placed, bar)
		}
	}
	return placed
}

// Middle is the scale's value halfway up.
func (c timeChart) Middle() int64 { return c.Top / 2 }

func timeLayout(step, span time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case step >= day:
		return time.DateOnly
	case span > day:
		return "Jan 2 15:04"
	case step >= time.Minute:
		return "15:04"
	}
	return time.TimeOnly
}

// roundScale returns a round, even number that is at least n.
func roundScale(n int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, digits := range []int64{2, 4, 6, 8, 10, 12, 16} {
			if digits*power >= n {
				return digits * power
			}
		}
	}
}

// sizeBar is a size that a limit could have, beside the one that it has.
type sizeBar struct {
	Label string
	meter
}

// meter is a bar, with a mark at a limit's size.
type meter struct {
	Value int64
	// Within is the width of the part before the mark.
	Width, Within, Mark string
}

func newMeter(value, size, scale int64) meter {
	return meter{Value: value, Width: percent(value, scale), Within: percent(min(value, size), scale), Mark: percent(size, scale)}
}

func sizeBars(l replay.Limit) []sizeBar {
	sizes := l.SmallestSize
	bar := func(label string, value int64) sizeBar {
		return sizeBar{label, newMeter(value, l.Size, max(l.Size, sizes.All))}
	}
	return []sizeBar{bar("99%", sizes.P99), bar("99.9%", sizes.P999), bar("All", sizes.All)}
}

// windowMeter draws the most that an algorithm admitted, on one scale with the others.
func windowMeter(c *replay.Comparison, o replay.Outcome) meter {
	scale := c.Size
	for _, other := range c.Algorithms {
		scale = max(scale, other.MostInWindow)
	}
	return newMeter(o.MostInWindow, c.Size, scale)
}
