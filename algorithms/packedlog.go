package algorithms

import "encoding/binary"

// packedLog has a word for each entry, oldest first: its time above its amount.
type packedLog Packed

// An entry of a larger amount, or from after the year 2112, needs a tree.
const (
	entrySize       = 8
	amountBits      = 12
	maxPackedAmount = 1<<amountBits - 1
)

func (l *packedLog) end() int { return len(l.Bytes) / entrySize }

func (l *packedLog) at(i int) (t Micros, amount int64) {
	word := binary.LittleEndian.Uint64(l.Bytes[i*entrySize:])
	return Micros(word >> amountBits), int64(word & maxPackedAmount)
}

// put replaces an entry, or adds one at the end.
func (l *packedLog) put(i int, t Micros, amount int64, j *Journal) {
	var word [entrySize]byte
	binary.LittleEndian.PutUint64(word[:], uint64(t)<<amountBits|uint64(amount))
	j.Replace(&l.Bytes, i*entrySize, min((i+1)*entrySize, len(l.Bytes)), word[:])
}

// fits reports whether there is room for one more entry.
func (l *packedLog) fits(t Micros, amount int64) bool {
	return len(l.Bytes) < MaxPackedSize && uint64(t)>>(64-amountBits) == 0 && uint64(amount) <= maxPackedAmount
}

func (l *packedLog) firstAfter(t Micros) int {
	for i := range l.end() {
		if entered, _ := l.at(i); entered > t {
			return i
		}
	}
	return l.end()
}

func (l *packedLog) sumFrom(start int) (sum int64) {
	for rest := l.Bytes[start*entrySize:]; len(rest) >= entrySize; rest = rest[entrySize:] {
		sum += int64(binary.LittleEndian.Uint64(rest) & maxPackedAmount)
	}
	return sum
}

func (l *packedLog) timeOfLastAbove(count int64) Micros {
	for i := l.end() - 1; ; i-- {
		t, amount := l.at(i)
		if amount > count {
			return t
		}
		count -= amount
	}
}

func (l *packedLog) record(t Micros, amount int64, j *Journal) Object {
	i, total := l.end(), amount
	if i > 0 {
		if newest, had := l.at(i - 1); newest == t {
			i, total = i-1, had+amount
		}
	}
	if !l.fits(t, total) {
		return l.tree().record(t, amount, nil)
	}
	if amount > 0 {
		l.put(i, t, total, j)
	}
	return (*Packed)(l)
}

func (l *packedLog) takeFrom(start int, n int64, j *Journal) (taken int64) {
	for i := start; i < l.end() && taken < n; i++ {
		t, amount := l.at(i)
		some := min(amount, n-taken)
		l.put(i, t, amount-some, j)
		taken += some
	}
	return taken
}

func (l *packedLog) dropBefore(i int, j *Journal) {
	if i > 0 {
		j.Replace(&l.Bytes, 0, i*entrySize, nil)
	}
}

func (l *packedLog) tree() *logTree {
	tree := new(logTree)
	for i := range l.end() {
		t, amount := l.at(i)
		tree.push(t)
		tree.adjust(i, amount, nil)
	}
	return tree
}
