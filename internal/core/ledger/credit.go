package ledger

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// Credit is an amount that outlasts the window. It is spent once the allowance is.
type Credit struct {
	ID     uint64
	Amount int64
	Until  algorithms.Micros
}

// draw is what has been spent of a credit.
type draw struct {
	credit uint64
	amount int64
	// dayEnd is that of the last day on which any was, in seconds.
	dayEnd algorithms.Micros
}

// drawOn returns nil if none of the credit has been spent.
func (l *Ledger) drawOn(credit uint64) *draw {
	if i := slices.IndexFunc(l.draws, func(d draw) bool { return d.credit == credit }); i >= 0 {
		return &l.draws[i]
	}
	return nil
}

// Drawn returns how much of a credit has been spent.
func (l *Ledger) Drawn(credit uint64) int64 {
	if d := l.drawOn(credit); d != nil {
		return d.amount
	}
	return 0
}

func (l *Ledger) dropDraws(known []Credit) {
	l.draws = slices.DeleteFunc(l.draws, func(d draw) bool {
		return !slices.ContainsFunc(known, func(c Credit) bool { return c.ID == d.credit })
	})
}

// leftOf returns what can still be spent of a credit at a time. History that is loaded gets none.
func (l *Ledger) leftOf(c Credit, at algorithms.Micros) int64 {
	if l.isPast || c.Until <= max(at, l.quota.Now) {
		return 0
	}
	return c.Amount - l.Drawn(c.ID)
}

func (l *Ledger) creditAt(at algorithms.Micros) (left int64) {
	for _, c := range l.quota.Credits {
		left += l.leftOf(c, at)
	}
	return left
}

// drawCredit spends up to an amount on the day that has an end, and returns how much.
func (l *Ledger) drawCredit(amount int64, dayEnd algorithms.Micros) (drawn int64) {
	for _, c := range l.quota.Credits {
		n := min(amount-drawn, l.leftOf(c, l.now))
		if n <= 0 {
			continue
		}
		if l.drawOn(c.ID) == nil {
			l.draws = append(l.draws, draw{credit: c.ID})
		}
		d := l.drawOn(c.ID)
		d.amount, d.dayEnd = d.amount+n, max(d.dayEnd, dayEnd/algorithms.Second)
		drawn += n
	}
	return drawn
}

// returnCredit undoes draws for the head's day, the last first. A credit that was not drawn on since gets nothing.
func (l *Ledger) returnCredit(amount int64) {
	for _, c := range slices.Backward(l.quota.Credits) {
		if d := l.drawOn(c.ID); d != nil && d.dayEnd*algorithms.Second > l.day.Start {
			n := min(amount, d.amount)
			d.amount, amount = d.amount-n, amount-n
		}
	}
}

// overdraft is what was charged in one window beyond the allowance and the credit that there were at the time.
// What an earlier plan allowed is no part of it.
type overdraft struct {
	amount    int64
	windowEnd algorithms.Micros
}

// overdraw adds to that of the present window, or takes from it.
func (l *Ledger) overdraw(amount int64) {
	if l.isPast || l.window.End <= l.now {
		return
	}
	if l.overdraft.windowEnd != l.window.End {
		l.overdraft = overdraft{windowEnd: l.window.End}
	}
	l.overdraft.amount = max(0, l.overdraft.amount+amount)
}

// payOverdraft has credit pay up to an amount of it, the last day first.
func (l *Ledger) payOverdraft(amount int64) {
	l.overdraw(0)
	amount = min(amount, l.overdraft.amount, l.windowUse.fromAllowance()-l.quota.Allowance)
	if amount <= 0 {
		return
	}
	window := l.window
	l.fileHead()
	days := l.history.daysOf(window)
	for i := len(days) - 1; i >= 0 && amount > 0; i-- {
		paid := l.drawCredit(min(amount, days[i].fromAllowance()), days[i].End)
		days[i].credited += paid
		l.overdraft.amount -= paid
		amount -= paid
	}
	l.turnToNow()
}
