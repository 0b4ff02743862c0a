package replay

import (
	"slices"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

const maxPoints = 150

// steps are the lengths that a point can stand for. Each is a multiple of the one before,
// so that points merge exactly. After the last, they double.
var steps = []algorithms.Micros{
	algorithms.Second, 2 * algorithms.Second, 10 * algorithms.Second, 30 * algorithms.Second,
	algorithms.Minute, 2 * algorithms.Minute, 10 * algorithms.Minute, 30 * algorithms.Minute,
	algorithms.Hour, 2 * algorithms.Hour, 6 * algorithms.Hour, 12 * algorithms.Hour, algorithms.Day,
}

// precisions are what a log may have rounded its times to.
var precisions = []algorithms.Micros{algorithms.Minute, algorithms.Second, algorithms.Millisecond, 1}

// timeline counts requests over a span that is not known in advance.
type timeline struct {
	first, last algorithms.Micros
	step        algorithms.Micros
	points      []Point
	precision   int // the first of precisions that every time is a multiple of
}

// add takes times in order, each with a point that counts one request.
func (l *timeline) add(t algorithms.Micros, request Point) {
	if l.points == nil {
		l.first, l.step = t, steps[0]
	}
	l.last = t
	for t%precisions[l.precision] != 0 {
		l.precision++
	}
	for l.index(t) >= maxPoints {
		l.widen()
	}
	l.pointAt(t).add(request)
}

func (p *Point) add(other Point) {
	p.Allowed += other.Allowed
	p.Denied += other.Denied
	p.DeniedByBan += other.DeniedByBan
}

func (l *timeline) index(t algorithms.Micros) int { return int(t/l.step - l.first/l.step) }

func (l *timeline) start() algorithms.Micros { return l.first - l.first%l.step }

func (l *timeline) pointAt(t algorithms.Micros) *Point {
	i := l.index(t)
	for len(l.points) <= i {
		l.points = append(l.points, Point{})
	}
	return &l.points[i]
}

func (l *timeline) widen() {
	old := *l
	l.step, l.points = 2*old.step, nil
	if next := slices.Index(steps, old.step) + 1; 0 < next && next < len(steps) {
		l.step = steps[next]
	}
	for i, p := range old.points {
		l.pointAt(old.start() + algorithms.Micros(i)*old.step).add(p)
	}
}

func (l *timeline) report() Timeline {
	return Timeline{Start: utc(l.start()), StepMs: int64(l.step / algorithms.Millisecond), Points: l.points}
}

func utc(t algorithms.Micros) time.Time { return time.UnixMicro(int64(t)).UTC() }
