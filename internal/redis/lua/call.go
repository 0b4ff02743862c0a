package lua

// function is Lua's, if it has a prototype, and otherwise a library's.
type function struct {
	prototype *prototype
	// captured has the outer locals that it uses: cells, or the values of those that never change.
	captured []Value

	native   Function
	shortcut *shortcut
	name     string
	mark     uint32
	isKept   bool
}

// isShared reports whether the function may belong to no run.
func (f *function) isShared() bool { return len(f.captured) == 0 || f.isKept }

// prototype is a compiled function.
type prototype struct {
	body              statement
	parameters, slots int
	hasVarargs        bool
	height            int
}

func (m *Machine) newClosure(p *prototype) *function {
	m.charge(functionSize)
	f := &m.functions.take(1)[0]
	f.prototype = p
	return f
}

// callForAll calls the function at a place in the stack on the values above it. Its results
// replace them all.
func (m *Machine) callForAll(at int) {
	first := m.invoke(at)
	m.stack = append(m.stack[:at], m.stack[first:]...)
}

// callForOne is callForAll that leaves nothing on the stack, and returns the first result.
func (m *Machine) callForOne(at int) (result Value) {
	if first := m.invoke(at); first < len(m.stack) {
		result = m.stack[first]
	}
	m.stack = m.stack[:at]
	return result
}

// apply calls a function for its first result.
func (m *Machine) apply(f Value, args ...Value) Value {
	at, line := len(m.stack), m.line
	m.stack = append(append(m.stack, f), args...)
	result := m.callForOne(at)
	m.line = line
	return result
}

// invoke makes a call, and returns where its results begin. They end the stack.
func (m *Machine) invoke(at int) (first int) {
	const callHeight = 4
	m.height += callHeight
	m.Spend(ItemSteps + len(m.stack) - at)
	if m.height > maxHeight || len(m.stack) > maxStackSlots {
		m.Stop(ErrStack)
	}
	for isTailCall := true; isTailCall; {
		f := m.stack[at].function()
		if f == nil {
			f = m.resolveCall(at, "")
		}
		if f.prototype != nil {
			first, isTailCall = m.enter(f, at)
		} else {
			results := f.native(Call{m, at + 1, len(m.stack) - at - 1})
			first, isTailCall = len(m.stack)-results, false
		}
	}
	m.height -= callHeight
	return first
}

// enter runs a Lua function. If that ends in a tail call, the call takes its place on the stack.
func (m *Machine) enter(f *function, at int) (first int, isTailCall bool) {
	p, caller, base := f.prototype, m.frame, at+1
	if len(m.callLines) == maxCalls || len(m.stack) > maxStackSlots {
		m.Stop(ErrStack)
	}
	m.Spend(p.slots + len(m.stack) - at)
	m.varargs = base + p.parameters
	if p.hasVarargs && len(m.stack) > m.varargs {
		base = len(m.stack)
		m.stack = append(m.stack, m.stack[at+1:m.varargs]...)
	} else {
		m.varargs = base
	}
	m.setTop(base + p.slots)
	m.base, m.captured, m.callLines, m.height = base, f.captured, append(m.callLines, m.line), m.height+p.height

	isTailCall = p.body(m) == tailCalling

	m.frame, m.callLines, m.height = caller, m.callLines[:len(m.callLines)-1], m.height-p.height
	// Blocks pay on entry, so a deep recursion could otherwise do all its work unpolled, on the way back.
	const shallowCalls = 16
	if len(m.callLines) > shallowCalls {
		m.PollSooner()
	}
	if isTailCall {
		m.stack, m.line = append(m.stack[:at], m.stack[base+p.slots:]...), -m.line
	}
	return base + p.slots, isTailCall
}

// resolveCall is for a call of what is no function. It puts the __call metamethod under it.
func (m *Machine) resolveCall(at int, description string) *function {
	callee := m.stack[at]
	method := m.metamethod(callee, metaCall)
	if !method.is(KindFunction) {
		m.refuse("call", callee, description)
	}
	m.push(Nil)
	copy(m.stack[at+1:], m.stack[at:])
	m.stack[at] = method
	return method.function()
}
