package lua

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// Program is compiled Lua, which any number of machines can run at once.
type Program struct {
	main *function
	size int
}

// Size returns about how many bytes the program takes.
func (p *Program) Size() int { return p.size }

// Compile reads a program. Its time and memory grow in line with the source.
func (e *Environment) Compile(source []byte) (p *Program, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s:%v", e.chunkName, cause)
		}
	}()
	chunk, err := parse.Parse(bytes.NewReader(forParser(source)), e.chunkName)
	if err != nil {
		return nil, e.describeSyntaxError(err, source)
	}
	// How a local is kept depends on code that comes after it, so a first pass finds that out.
	c := compiler{uses: map[int]*usage{}}
	for pass := range 2 {
		c = compiler{Environment: e, uses: c.uses, isLastPass: pass == 1, visible: map[string]*variable{}}
		main, _ := c.function(&ast.FunctionExpr{ParList: &ast.ParList{HasVargs: true}, Stmts: chunk})
		p = &Program{&function{prototype: main}, len(source) + bytesPerNode*(1+c.nodes)}
	}
	return p, nil
}

const bytesPerNode = 96

func (e *Environment) describeSyntaxError(err error, source []byte) error {
	syntax, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", e.chunkName, err)
	}
	line, near := syntax.Pos.Line, syntax.Token
	if line == parse.EOF {
		line, near = 1+bytes.Count(source, []byte{'\n'}), "<eof>"
	}
	return fmt.Errorf("%s:%d: %s near %s", e.chunkName, line, syntax.Message, usertext.Quote([]byte(near)))
}

// compiler turns a syntax tree into closures.
type compiler struct {
	*Environment
	// uses is what is known of each local, by the order of declaration.
	uses       map[int]*usage
	isLastPass bool
	declared   int
	visible    map[string]*variable

	current *scope
	depth   int
	// nodes counts all so far, and unpaid those whose steps no block has taken on.
	nodes, unpaid int
}

// scope is a function that is being compiled.
type scope struct {
	*prototype
	outer  *scope
	locals []*variable // by slot
	// captured is the outer locals that it uses, and captureIndex each one's place there.
	captured     []*variable
	captureIndex map[*variable]int
	depth, loops int
	readsVarargs bool
}

func (c *compiler) fail(node ast.PositionHolder, problem string) {
	panic(fmt.Sprintf("%d: %s", node.Line(), problem))
}

// descend comes before each node. It keeps our recursion within bounds, and the program's.
func (c *compiler) descend(node ast.PositionHolder) {
	c.depth, c.nodes, c.unpaid = c.depth+1, c.nodes+1, c.unpaid+1
	if c.depth > MaxNesting {
		c.fail(node, "chunk has too many syntax levels")
	}
	c.current.height = max(c.current.height, c.depth-c.current.depth)
}

func (c *compiler) ascend() { c.depth-- }

// function returns a prototype, and the outer locals that a closure of it needs.
func (c *compiler) function(f *ast.FunctionExpr, implicit ...string) (*prototype, []*variable) {
	s := &scope{prototype: &prototype{hasVarargs: f.ParList.HasVargs}, outer: c.current, depth: c.depth, captureIndex: map[*variable]int{}}
	c.current = s
	var start []statement
	for _, name := range append(implicit, f.ParList.Names...) {
		if v := c.declare(name); v.needsCell() {
			start = append(start, v.declaration(readSlot(v.slot)))
		}
	}
	s.parameters = len(s.locals)
	var arg *variable
	if s.hasVarargs && s.outer != nil {
		arg = c.declare("arg")
	}
	body := c.block(f.Stmts)
	if arg != nil && arg.isRead { // Lua 5.0's way to the extra arguments
		value := varargsTable
		if s.readsVarargs {
			value = constant(Nil)
		}
		start = append(start, arg.declaration(value))
	}
	s.body = body
	if start != nil {
		s.body = sequence(append(start, body), len(start))
	}
	c.forgetFrom(0)
	c.current = s.outer
	return s.prototype, s.captured
}

func varargsTable(m *Machine) Value {
	t := m.NewTable(m.base-m.varargs, 1)
	copy(t.array, m.stack[m.varargs:m.base])
	m.rawSet(t, Constant("n"), integer(len(t.array)))
	return t.Value()
}

// closure compiles a function where it stands as a value.
func (c *compiler) closure(f *ast.FunctionExpr, implicit ...string) expression {
	p, captured := c.function(f, implicit...)
	sources := make([]expression, len(captured))
	for i, v := range captured {
		sources[i] = c.holder(f, v)
	}
	c.nodes, c.unpaid = c.nodes+len(sources), c.unpaid+len(sources)
	return func(m *Machine) Value {
		made := m.newClosure(p)
		made.captured = m.newValues(len(sources))
		for i, source := range sources {
			made.captured[i] = source(m)
		}
		return made.value()
	}
}
