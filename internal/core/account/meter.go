package account

import (
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/ledger"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// meter is a ledger among a subject's records. One that is used again keeps its memory.
type meter struct {
	ledger.Ledger
	name, pageName []byte
	from           source
	to             sink
}

// load takes the head's record, which may be absent.
func (m *meter) load(from source, name []byte, entry *shards.Entry, value []byte, calendar algorithms.Calendar) error {
	m.from, m.name = from, name
	head := ledger.Head{State: entry.State, IsFormat2: entry.Kind == meterKind}
	if entry.Kind != 0 {
		head.Value = value
	}
	return m.Load(head, m, calendar)
}

// loadOf finds a subject's ledger for a limit and a per value.
func (m *meter) loadOf(records Records, h *Holder, limit *policy.Limit, value []byte) error {
	name := h.name(ledgers, limit, value)
	entry, stored := records.GetHidden(name)
	err := m.load(records, name, &entry, stored, limit.Rule.Calendar)
	m.UseFormat(!records.IsUpgraded())
	return err
}

// encode writes the pages that have changed, and returns the head's record.
func (m *meter) encode(to sink) (entry shards.Entry, value []byte, err error) {
	m.to = to
	head, err := m.Save()
	entry = pinned(ledgerKind)
	if head.IsFormat2 {
		entry.Kind = meterKind
	}
	entry.State = head.State
	return entry, head.Value, err
}

func (m *meter) save(to sink) error {
	entry, value, err := m.encode(to)
	if err == nil {
		to.PutHidden(m.name, entry, value)
	}
	return err
}

func (m *meter) delete(to sink) {
	m.to = to
	m.DeletePages()
	to.PutHidden(m.name, shards.Entry{}, nil)
}

// nameOfPage puts the page's number before the text of the head's name.
func (m *meter) nameOfPage(i int) []byte {
	name := append(ledgers.BeginName(m.pageName[:0], shards.FamilyTag(m.name)), pageMark...)
	name = append(strconv.AppendInt(name, int64(i), 10), ':')
	m.pageName = shards.EndName(append(name, shards.FamilyText(m.name)...))
	return m.pageName
}

// Page implements ledger.Pages.
func (m *meter) Page(i int) []byte {
	_, page := m.from.GetHidden(m.nameOfPage(i))
	return page
}

// SetPage implements ledger.Pages.
func (m *meter) SetPage(i int, page []byte) {
	var entry shards.Entry
	if page != nil {
		entry = pinned(pageKind)
	}
	m.to.PutHidden(m.nameOfPage(i), entry, page)
}
