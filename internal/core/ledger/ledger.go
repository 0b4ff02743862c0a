// Package ledger keeps what one subject was let in for under one limit, as a total for each day.
//
// A bill and a quota are both sums of those days. So no change of plan or cycle moves a charge, a
// reset leaves the bill alone, and only a refund lowers it. The package has no clock, lock or I/O.
package ledger

import (
	"errors"

	"github.com/rlserver/rlserver/algorithms"
)

// SettleTime is how long after its end a day's bill can still change.
const SettleTime = 10 * algorithms.Minute

// ErrReplay refuses a call whose AT could disturb a real bill.
var ErrReplay = errors.New("the subject has usage that was charged without AT, so AT must be today, or before that usage and outside its closed periods")

var errPastSettle = errors.New("the subject has usage that was charged without AT, so a settle's AT must be today")

// Span is the time from Start up to End.
type Span struct{ Start, End algorithms.Micros }

func windowAt(c algorithms.Calendar, t algorithms.Micros) (s Span) {
	s.Start, s.End = c.WindowAt(t)
	return s
}

func (s Span) holds(t algorithms.Micros) bool { return s.Start <= t && t < s.End }

func (s Span) overlaps(other Span) bool { return s.Start < other.End && other.Start < s.End }

func (s Span) within(other Span) Span { return Span{max(s.Start, other.Start), min(s.End, other.End)} }

// use is what some calls were charged, after refunds, and the parts of that which are not the allowance's.
type use struct{ charged, credited, forgiven int64 }

func (u use) fromAllowance() int64 { return u.charged - u.credited - u.forgiven }

func (u *use) add(other use) {
	u.charged += other.charged
	u.credited += other.credited
	u.forgiven += other.forgiven
}

// day is one day's calls. What it bills differs from what they were charged by the refunds that came once
// their day was final, and by what was withheld.
type day struct {
	Span
	billed int64
	use
}

func (d *day) isEmpty() bool { return d.billed == 0 && d.charged == 0 }

// period is the days of one bill. It keeps its bounds once it has closed, whatever the rule has become.
type period struct {
	Span
	// limit is the allowance with any credit, and both are as of the period's last change.
	limit, allowance int64
	// shownUntil is the end of the window after it. Until then, it is among the previous periods.
	shownUntil algorithms.Micros
}

// Ledger is one subject's days and periods. Its head, which is all that most calls read and write, is one
// day with the sums around it. The rest is history. One that is used again keeps its memory.
type Ledger struct {
	// Plan is the one that the latest call named, for finding the rule where there is no call.
	Plan []byte
	// IsAnonymous says that the subject is an address.
	IsAnonymous bool

	day          day
	period       period
	periodBilled int64
	window       Span
	windowUse    use
	draws        []draw
	overdraft    overdraft
	history      history

	// changedAt, resetAt and liveSince are the times of the latest change, the latest reset and the
	// first charge. None counts a call with AT, and each is 0 if there was none.
	changedAt, resetAt, liveSince algorithms.Micros

	// The rest is not stored.
	quota Quota
	// now is the call's time, and finalBy the one that days are final by.
	now, finalBy algorithms.Micros
	chargedAt    algorithms.Micros
	correction   Correction
	// isReplay says that the call has AT, and isPast that this is on a day before today.
	isReplay, isPast bool
	isNew            bool
	isFormat2        bool
	encoded          []byte
	selection        []period
}

// IsNew reports whether nothing was stored.
func (l *Ledger) IsNew() bool { return l.isNew }

// ChangedAt returns the time of the latest change without AT.
func (l *Ledger) ChangedAt() algorithms.Micros { return l.changedAt }

// Open readies the ledger for calls at the server's time.
func (l *Ledger) Open(q Quota, now algorithms.Micros) {
	// Clocks differ a little from node to node. A time much further ahead was a wrong clock's, and is not followed.
	if l.changedAt-now <= SettleTime {
		now = max(now, l.changedAt)
	}
	if l.resetAt > now {
		l.resetAt = 0
	}
	l.begin(q, now, now, false)
}

// OpenAt readies it for calls with AT. With ErrReplay, it may still be looked at.
func (l *Ledger) OpenAt(q Quota, at, now algorithms.Micros) error {
	isLive, finalBy := l.isLive(now), at
	if isLive {
		finalBy = max(at, now)
	}
	l.begin(q, at, finalBy, true)
	l.isPast = l.day.End <= now
	isHistory := l.isPast && l.day.End <= l.liveSince
	hasClosedBill := l.liveSince < l.period.End && l.period.End <= now
	if !isLive || l.day.holds(now) || isHistory && !hasClosedBill {
		return nil
	}
	return ErrReplay
}

// CheckSettle refuses a settle with AT on an earlier day, where its correction of a real charge would be booked.
func (l *Ledger) CheckSettle() error {
	if l.isPast && l.liveSince != 0 {
		return errPastSettle
	}
	return nil
}

// isLive reports whether anything has been charged without AT.
func (l *Ledger) isLive(now algorithms.Micros) bool { return l.liveSince != 0 && l.liveSince <= now }

func (l *Ledger) begin(q Quota, now, finalBy algorithms.Micros, isReplay bool) {
	l.quota, l.now, l.finalBy, l.chargedAt = q, now, finalBy, now
	l.isReplay, l.isPast = isReplay, false
	l.dropDraws(q.Credits)
	l.turnToNow()
}

// Realign brings the open period into line with a new quota. It reports false if there is no need to save that.
// The amount of any credit that is new goes first to the window's overdraft.
func (l *Ledger) Realign(q Quota, now algorithms.Micros, newCredit int64) bool {
	wasOpen := l.period.End > now
	l.Open(q, now)
	l.payOverdraft(newCredit)
	l.noteLimit()
	return wasOpen || l.windowUse.charged > 0
}

// Forgive frees the allowance of all that was charged so far, and reports in hadAny whether any of that was in the window
// or after it.
func (l *Ledger) Forgive() (hadAny, hasChanged bool) {
	forgive := func(d *day) {
		hadAny = hadAny || d.fromAllowance() > 0 && d.End > l.window.Start
		hasChanged = hasChanged || d.fromAllowance() > 0
		d.forgiven = d.charged - d.credited
	}
	l.history.loadAll()
	for i := range l.history.days {
		forgive(&l.history.days[i])
	}
	forgive(&l.day)
	l.windowUse.forgiven, l.overdraft = l.windowUse.charged-l.windowUse.credited, overdraft{}
	l.resetAt, l.changedAt = l.now, l.now+1 // so that no later charge has the reset's time
	return hadAny, hasChanged
}

// Prune drops the periods that ended by a time, with their days, and what is known of other credits than
// these. It reports whether that leaves nothing.
func (l *Ledger) Prune(end algorithms.Micros, credits []Credit) (isEmpty bool) {
	if l.window.End > end {
		end = min(end, l.window.Start) // a quota needs all of its window
	}
	l.fileHead()
	l.history.dropUpTo(end)
	l.dropDraws(credits)
	return len(l.history.days)+len(l.draws) == 0
}

// OldestEnd returns about when the first period with any use ended, or will end.
func (l *Ledger) OldestEnd() algorithms.Micros {
	end, ok := l.history.firstEnd()
	if !ok || l.period.End != 0 && l.period.End < end {
		return l.period.End
	}
	return end
}
