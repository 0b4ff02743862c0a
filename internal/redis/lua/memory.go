package lua

// What things take, in bytes.
const (
	valueSize    = 16
	nodeSize     = 40
	tableSize    = 72
	functionSize = 80
)

// slab hands out items that all go back at once. When it runs out, they come from the heap.
type slab[T byte | Value | node | Table | function] struct {
	items []T
	used  int
}

func (s *slab[T]) take(n int) []T {
	if n > len(s.items)-s.used {
		return make([]T, n)
	}
	s.used += n
	return s.items[s.used-n : s.used : s.used]
}

func (s *slab[T]) reset() {
	clear(s.items[:s.used])
	s.used = 0
}

// memory is what a run allocates from. A short run needs no more than the slabs, and so
// leaves no garbage.
type memory struct {
	bytes     slab[byte]
	values    slab[Value]
	nodes     slab[node]
	tables    slab[Table]
	functions slab[function]

	// held is at least what the run can reach. It is measured when it passes measureAt.
	held, measureAt int
	// building is the bytes of unfinished strings, which a measurement cannot find.
	building int
	mark     uint32
}

func newMemory() memory {
	return memory{
		bytes: slab[byte]{items: make([]byte, 8<<10)}, values: slab[Value]{items: make([]Value, 512)}, nodes: slab[node]{items: make([]node, 128)},
		tables: slab[Table]{items: make([]Table, 64)}, functions: slab[function]{items: make([]function, 32)}, measureAt: measureEvery,
	}
}

func (m *memory) reset() {
	m.bytes.reset()
	m.values.reset()
	m.nodes.reset()
	m.tables.reset()
	m.functions.reset()
	m.held, m.measureAt, m.building = 0, measureEvery, 0
}

// measureEvery is the least that a run allocates between measurements.
const measureEvery = 4 << 20

// Held returns at least what the run can reach, and at most twice that and a few megabytes.
func (m *Machine) Held() int { return m.held }

// charge comes before an allocation.
func (m *Machine) charge(size int) {
	m.held += size
	if m.held > m.measureAt {
		m.held = m.measure() + size
		if m.held > maxMemory {
			m.Stop(ErrMemory)
		}
		m.measureAt = min(m.held+max(measureEvery, m.held), max(maxMemory, m.held+maxMemory/32))
	}
	m.Spend(ItemSteps + size/BytesPerStep)
}

func (m *Machine) newValues(n int) []Value {
	m.charge(n * valueSize)
	return m.values.take(n)
}

func (m *Machine) newCell(content Value) Value {
	cell := &m.newValues(1)[0]
	*cell = content
	return cellAt(cell)
}

// newBytes returns room for a string that the script makes.
func (m *Machine) newBytes(size int) []byte {
	if size > MaxStringSize {
		m.Stop(ErrStringSize)
	}
	m.charge(size)
	return m.bytes.take(size)
}

// NewString returns a copy of some bytes.
func (m *Machine) NewString(text []byte) Value { return copyString(m, text) }

// copyString is for parts of strings too, which would otherwise keep the whole alive unseen.
func copyString[T string | []byte](m *Machine, text T) Value {
	m.charge(len(text))
	room := m.bytes.take(len(text))
	copy(room, text)
	return stringOver(room)
}

// measure returns the size of all that the run can reach. So whatever is held while other
// Lua code runs must be on the stack.
func (m *Machine) measure() int {
	clear(m.stack[len(m.stack):cap(m.stack)])
	m.mark++
	c := census{mark: m.mark, size: m.building + cap(m.stack)*valueSize, strings: map[uintptr]bool{}}
	c.visit(m.stack...)
	c.size += m.grown + len(m.changes)*changeSize
	for _, made := range m.changes {
		c.visit(made.key, m.current(made))
	}
	c.countParts(m.globals.Value())
	for len(c.pending) > 0 {
		last := c.pending[len(c.pending)-1]
		c.pending = c.pending[:len(c.pending)-1]
		before := c.visits
		c.countParts(last)
		m.Spend(ItemSteps + c.visits - before)
	}
	return c.size
}

// census adds up what is reachable.
type census struct {
	mark         uint32
	size, visits int
	strings      map[uintptr]bool // the long ones. A short one counts each time it is met.
	pending      []Value
}

func (c *census) visit(values ...Value) {
	const longString = 64
	c.visits += len(values)
	for _, v := range values {
		if content := v.cell(); content != nil {
			c.size, v = c.size+valueSize, *content
		}
		switch t, f, length := v.Table(), v.function(), len(v.Text()); {
		case t != nil && !t.isReadOnly && !t.isKept && t.mark != c.mark:
			t.mark, c.pending = c.mark, append(c.pending, v)
		case f != nil && f.isShared():
			c.size += functionSize
		case f != nil && f.mark != c.mark:
			f.mark, c.pending = c.mark, append(c.pending, v)
		case length < longString:
			c.size += length
		case !c.strings[v.address()]:
			c.size, c.strings[v.address()] = c.size+length, true
		}
	}
}

func (c *census) countParts(v Value) {
	if f := v.function(); f != nil {
		c.size += functionSize + len(f.captured)*valueSize
		c.visit(f.captured...)
		return
	}
	t := v.Table()
	c.size += tableSize + len(t.array)*valueSize + len(t.nodes)*nodeSize
	c.visit(t.array...)
	for i := range t.nodes {
		c.visit(t.nodes[i].key, t.nodes[i].value)
	}
	if t.meta != nil {
		c.visit(t.meta.Value())
	}
}
