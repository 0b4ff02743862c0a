package ledger

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// maxDay is where a day's total stops growing, so that no sum of days overflows.
const maxDay = 10_000_000_000_000_000

// Quota is what a subject may spend, by its rule and its grants.
type Quota struct {
	Calendar algorithms.Calendar
	Next     Change
	// Allowance is for the present window, and Renewal for the next.
	Allowance, Renewal int64
	// Credits are in the order of their ends. One that is left out is forgotten, so those that have ended are among them.
	Credits []Credit
	// Now is the time that they are judged at, unless the call's is later.
	Now algorithms.Micros
}

func (l *Ledger) limit() int64 { return l.quota.Allowance + l.windowUse.credited + l.creditAt(l.now) }

func (l *Ledger) noteLimit() { l.period.limit, l.period.allowance = l.limit(), l.quota.Allowance }

// allowance is that of the head's window. One that has closed may have had another plan, and grants of its own.
func (l *Ledger) allowance() int64 {
	if l.window.End <= l.now {
		return l.period.allowance
	}
	return l.quota.Allowance
}

func (l *Ledger) allowanceLeft() int64 { return max(0, l.allowance()-l.windowUse.fromAllowance()) }

func (l *Ledger) remaining() int64 { return l.allowanceLeft() + l.creditAt(l.now) }

// Spent returns what counts against the limit in the window.
func (l *Ledger) Spent() int64 { return l.windowUse.charged - l.windowUse.forgiven }

// Window returns the one that is in force.
func (l *Ledger) Window() Span { return l.window }

// ChargedAt returns a time within the day that the latest charge was booked on.
func (l *Ledger) ChargedAt() algorithms.Micros { return l.chargedAt }

// Correction is what a call has done to a ledger. Billed is negative for a refund.
type Correction struct{ SpentBefore, Billed int64 }

// LastCorrection is for just after Decide has changed the ledger.
func (l *Ledger) LastCorrection() Correction { return l.correction }

// Decide answers a call as a fixed window would, at the time that the ledger was opened for.
func (l *Ledger) Decide(call algorithms.Call, d *algorithms.Decision) {
	*d = algorithms.Decision{Granted: 1}
	cost := call.Cost.Floor()
	if call.Mode == algorithms.AtLeast { // what a reset forgave counts, or it would be billed twice
		cost = max(0, cost-l.windowUse.charged)
	}
	if !call.Peek && cost > 0 {
		l.correction = Correction{SpentBefore: l.Spent()}
	}
	switch {
	case call.Mode == algorithms.Spend && cost > l.remaining():
		d.Granted, d.WaitMs = 0, algorithms.Never
		if cost <= l.quota.Renewal+l.creditAt(l.window.End) {
			d.WaitMs = l.untilWindowEnds()
		}
	case cost == 0 || call.Peek:
	case call.Mode == algorithms.Refund:
		calledAt := max(0, l.now-call.Age)
		d.Changed = l.refund(cost, calledAt, calledAt)
	default:
		l.charge(cost)
		d.Changed = true
	}
	l.conclude(d)
}

// Raise charges more for an earlier call: on the call's day, unless that is final.
func (l *Ledger) Raise(amount int64, calledAt algorithms.Micros, d *algorithms.Decision) {
	if l.isLive(l.now) {
		calledAt = min(calledAt, l.now)
	}
	l.turnTo(calledAt)
	if l.isDayFinal() {
		l.turnToNow()
	}
	l.charge(amount)
	l.turnToNow()
	*d = algorithms.Decision{Granted: 1, Changed: true}
	l.conclude(d)
}

// Withhold counts up to an amount against the allowance, and bills none of it. It leaves credit, which was paid for.
func (l *Ledger) Withhold(amount int64, d *algorithms.Decision) {
	amount = min(amount, l.allowanceLeft())
	l.count(use{charged: amount})
	*d = algorithms.Decision{Granted: 1, Changed: amount > 0}
	l.conclude(d)
}

// Lower takes back part of what an earlier call was charged at one time.
func (l *Ledger) Lower(amount int64, chargedAt, calledAt algorithms.Micros, d *algorithms.Decision) {
	*d = algorithms.Decision{Granted: 1, Changed: l.refund(amount, chargedAt, calledAt)}
	l.conclude(d)
}

func (l *Ledger) conclude(d *algorithms.Decision) {
	d.Limit, d.Remaining = l.limit(), l.remaining()
	if l.Spent() > 0 {
		d.ResetMs = l.untilWindowEnds()
	}
	if d.Changed && l.mayRewrite(l.period.Span) { // history sees no credit, and so has another limit
		l.noteLimit()
	}
	if d.Changed && !l.isReplay {
		l.changedAt = l.now
	}
}

func (l *Ledger) untilWindowEnds() (ms int64) {
	return (l.window.End - l.now).CeilMs()
}

func (l *Ledger) isDayFinal() bool { return l.day.End+SettleTime <= l.finalBy }

// charge books an amount on the head's day. What neither the allowance nor credit covers is a debt to the window.
func (l *Ledger) charge(amount int64) {
	amount = min(amount, maxDay-l.day.charged)
	beyond := max(0, amount-l.allowanceLeft())
	credited := l.drawCredit(beyond, l.day.End)
	l.overdraw(beyond - credited)
	l.count(use{charged: amount, credited: credited})
	l.bill(amount)
	l.chargedAt = min(max(l.now, l.day.Start), l.day.End-1)
	if !l.isReplay && !l.isLive(l.now) {
		l.liveSince = max(l.day.Start, algorithms.Second)
	}
}

func (l *Ledger) count(u use) {
	l.day.add(u)
	l.windowUse.add(u)
}

func (l *Ledger) bill(amount int64) {
	l.day.billed += amount
	l.periodBilled += amount
	l.correction.Billed += amount
}

// refund takes back up to an amount from the day of a charge, and then from its period's other days, the last
// first. The bill falls on the day of the call, or if that is final, today. It reports whether it found any.
func (l *Ledger) refund(amount int64, chargedAt, calledAt algorithms.Micros) bool {
	left, late := amount, int64(0)
	for l.turnTo(chargedAt); ; {
		n := min(left, l.day.charged)
		l.takeBack(n, chargedAt <= l.resetAt)
		if l.day.holds(calledAt) && !l.isDayFinal() || l.isFormat2 { // a meter's totals cannot be negative
			l.bill(-n)
		} else {
			late += n
		}
		left -= n
		if left == 0 || !l.turnToLastCharged() {
			break
		}
	}
	l.turnToNow()
	l.bill(-late)
	return left < amount
}

// mayRewrite keeps a call that loads history away from a span with charges that were made without AT.
func (l *Ledger) mayRewrite(s Span) bool {
	return !l.isPast || l.liveSince == 0 || s.End <= l.liveSince
}

func (l *Ledger) turnToLastCharged() (found bool) {
	for _, d := range slices.Backward(l.history.daysOf(l.period.Span)) {
		if d.charged > 0 && l.mayRewrite(d.Span) {
			l.turnTo(d.End - 1)
			return true
		}
	}
	return false
}

// takeBack undoes charges of the head's day in the opposite order to that of spending: debt, credit, allowance.
// What a reset forgave frees nothing a second time.
func (l *Ledger) takeBack(amount int64, isForgiven bool) {
	var debt int64
	if !isForgiven && l.creditAt(l.now) == 0 {
		debt = min(amount, l.day.fromAllowance(), max(0, l.windowUse.fromAllowance()-l.allowance()))
	}
	l.overdraw(-debt)
	credited := min(amount-debt, l.day.credited)
	l.returnCredit(credited)
	forgiven := max(0, amount-credited-l.day.fromAllowance())
	if isForgiven {
		forgiven = min(amount-credited, l.day.forgiven)
	}
	l.count(use{-amount, -credited, -forgiven})
}
