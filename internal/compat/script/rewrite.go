package script

import (
	"fmt"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// maxTableItems is below the size at which gopher-lua miscompiles a constructor.
const maxTableItems = 25_000

// rewriter changes a syntax tree, in place, so that gopher-lua runs it as Lua 5.1
// would, and so that it cannot assign to a global.
//
// The names that it brings in have characters that no script can write.
type rewriter struct {
	localFunctions map[declaration]bool

	locals   map[string]int // how many of each name are in scope
	declared []string
	depth    int
	err      error
}

func (r *rewriter) fail(node ast.PositionHolder, problem string) {
	if r.err == nil {
		r.err = fmt.Errorf("line %d: %s", node.Line(), problem)
	}
}

// descend keeps our recursion, and the compiler's, within bounds.
func (r *rewriter) descend(node ast.PositionHolder) bool {
	if r.depth++; r.depth > maxSyntaxDepth {
		r.fail(node, "chunk has too many syntax levels")
	}
	return r.err == nil
}

func (r *rewriter) ascend() { r.depth-- }

func (r *rewriter) declare(names ...string) {
	for _, name := range names {
		r.locals[name]++
	}
	r.declared = append(r.declared, names...)
}

// scoped runs rewrite in a new scope that begins with these names.
func (r *rewriter) scoped(names []string, rewrite func()) {
	outer := len(r.declared)
	r.declare(names...)
	rewrite()
	for _, name := range r.declared[outer:] {
		r.locals[name]--
	}
	r.declared = r.declared[:outer]
}

func (r *rewriter) block(statements []ast.Stmt, names ...string) {
	r.scoped(names, func() { r.statements(statements) })
}

func (r *rewriter) statements(statements []ast.Stmt) {
	for i, s := range statements {
		statements[i] = r.statement(s)
	}
}

func (r *rewriter) statement(statement ast.Stmt) ast.Stmt {
	defer r.ascend()
	if !r.descend(statement) {
		return statement
	}
	switch s := statement.(type) {
	case *ast.AssignStmt:
		return r.assignment(s)
	case *ast.LocalAssignStmt:
		r.localAssignment(s)
	case *ast.FuncCallStmt:
		s.Expr = r.expression(s.Expr)
	case *ast.DoBlockStmt:
		r.block(s.Stmts)
	case *ast.WhileStmt:
		s.Condition = r.expression(s.Condition)
		r.block(s.Stmts)
	case *ast.RepeatStmt:
		r.scoped(nil, func() {
			r.statements(s.Stmts)
			s.Condition = r.expression(s.Condition)
		})
	case *ast.IfStmt:
		s.Condition = r.expression(s.Condition)
		r.block(s.Then)
		r.block(s.Else)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = r.loopBound(s.Init), r.loopBound(s.Limit), r.loopBound(s.Step)
		r.block(s.Stmts, s.Name)
	case *ast.GenericForStmt:
		r.expressions(s.Exprs)
		r.block(s.Stmts, s.Names...)
	case *ast.FuncDefStmt:
		if s.Name.Func != nil {
			s.Name.Func = r.target(s.Name.Func)
			r.function(s.Func)
		} else {
			s.Name.Receiver = r.expression(s.Name.Receiver)
			r.function(s.Func, "self")
		}
	case *ast.ReturnStmt:
		r.expressions(s.Exprs)
	case *ast.BreakStmt:
	default:
		r.fail(s, "Lua 5.1 has no goto")
	}
	return statement
}

// loopBound lets a string serve as a number, as it does in Lua.
func (r *rewriter) loopBound(bound ast.Expr) ast.Expr {
	if bound == nil {
		return nil
	}
	return helperCall(helperBound, bound, r.expression(bound))
}

// assignment goes through temporaries where gopher-lua would go wrong: it assigns
// each of several locals before it has read the values for the next, and can
// leave a local unchanged by "x = a and b".
func (r *rewriter) assignment(s *ast.AssignStmt) ast.Stmt {
	for i, target := range s.Lhs {
		s.Lhs[i] = r.target(target)
	}
	r.expressions(s.Rhs)
	if _, isLogical := s.Rhs[0].(*ast.LogicalOpExpr); len(s.Lhs) == 1 && len(s.Rhs) == 1 && !isLogical {
		return s
	}

	places, values := at(s, &ast.LocalAssignStmt{}), at(s, &ast.LocalAssignStmt{Exprs: s.Rhs})
	temporary := func(in *ast.LocalAssignStmt) ast.Expr {
		name := fmt.Sprintf("(%d)", len(places.Names)+len(values.Names))
		in.Names = append(in.Names, name)
		return at(s, &ast.IdentExpr{Value: name})
	}
	var assignments []ast.Stmt
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			places.Exprs = append(places.Exprs, single(field.Object), single(field.Key))
			field.Object, field.Key = temporary(places), temporary(places)
		}
		assignments = append(assignments, at(s, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{temporary(values)}}))
	}
	slices.Reverse(assignments)
	return at(s, &ast.DoBlockStmt{Stmts: append([]ast.Stmt{places, values}, assignments...)})
}

func (r *rewriter) localAssignment(s *ast.LocalAssignStmt) {
	if len(s.Names) == 1 && len(s.Exprs) == 1 {
		if _, isFunction := s.Exprs[0].(*ast.FunctionExpr); isFunction && r.localFunctions[declaration{s.Names[0], s.Line()}] {
			r.declare(s.Names...)
			r.expressions(s.Exprs)
			return
		} else if isFunction {
			// A second value keeps the compiler from taking it for "local function".
			s.Exprs = append(s.Exprs, at(s, &ast.NilExpr{}))
		}
	}
	r.expressions(s.Exprs)
	r.declare(s.Names...)
}

// target rewrites what is assigned to. A global becomes a field of the read-only _G.
func (r *rewriter) target(target ast.Expr) ast.Expr {
	switch t := target.(type) {
	case *ast.IdentExpr:
		if r.locals[t.Value] == 0 {
			return at(t, &ast.AttrGetExpr{Object: at(t, &ast.IdentExpr{Value: helperGlobals}), Key: at(t, &ast.StringExpr{Value: t.Value})})
		}
	case *ast.AttrGetExpr:
		t.Object, t.Key = r.expression(t.Object), r.expression(t.Key)
	}
	return target
}

func (r *rewriter) function(f *ast.FunctionExpr, implicit ...string) {
	if f.ParList.HasVargs {
		implicit = append(implicit, "arg")
	}
	r.block(f.Stmts, append(implicit, f.ParList.Names...)...)
}

func (r *rewriter) expressions(list []ast.Expr) {
	for i, e := range list {
		list[i] = r.expression(e)
	}
}

// expression takes nil too.
func (r *rewriter) expression(expression ast.Expr) ast.Expr {
	if expression == nil {
		return nil
	}
	defer r.ascend()
	if !r.descend(expression) {
		return expression
	}
	switch e := expression.(type) {
	case *ast.NumberExpr: // which gopher-lua would read as Go does, with octal
		n, ok := parseNumber(e.Value)
		if !ok {
			r.fail(e, "malformed number")
		}
		e.Value = strconv.FormatFloat(n, 'e', -1, 64)
	case *ast.AttrGetExpr:
		return r.field(e)
	case *ast.TableExpr:
		return r.table(e)
	case *ast.FuncCallExpr:
		e.Func, e.Receiver = r.expression(e.Func), r.expression(e.Receiver)
		r.expressions(e.Args)
	case *ast.FunctionExpr:
		r.function(e)
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expression(e.Lhs), r.expression(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expression(e.Lhs), r.expression(e.Rhs)
	case *ast.ArithmeticOpExpr:
		if e.Lhs, e.Rhs = r.expression(e.Lhs), r.expression(e.Rhs); e.Operator == "%" {
			return helperCall(helperModulo, e, e.Lhs, e.Rhs)
		}
	case *ast.StringConcatOpExpr:
		return r.concatenation(e)
	case *ast.UnaryLenOpExpr:
		return helperCall(helperLength, e, r.expression(e.Expr))
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expression(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expression(e.Expr)
	}
	return expression
}

// field turns math.floor and its like into one global, which saves the way
// through the library's read-only table.
func (r *rewriter) field(e *ast.AttrGetExpr) ast.Expr {
	library, isName := e.Object.(*ast.IdentExpr)
	key, isConstant := e.Key.(*ast.StringExpr)
	if isName && isConstant && r.locals[library.Value] == 0 && libraries()[library.Value][key.Value] != nil {
		return at(e, &ast.IdentExpr{Value: library.Value + "." + key.Value})
	}
	e.Object, e.Key = r.expression(e.Object), r.expression(e.Key)
	return e
}

func (r *rewriter) concatenation(e *ast.StringConcatOpExpr) ast.Expr {
	const mostInOneCall = 64 // each takes a register
	parts := []ast.Expr{e.Lhs, e.Rhs}
	for len(parts) < mostInOneCall {
		rest, ok := parts[len(parts)-1].(*ast.StringConcatOpExpr)
		if !ok {
			break
		}
		parts = append(parts[:len(parts)-1], rest.Lhs, rest.Rhs)
	}
	r.expressions(parts)
	return helperCall(helperConcat, e, parts...)
}

// table avoids three constructors that gopher-lua miscompiles: a keyed call at
// the end, keyed fields after a full batch of items, and a call after one.
func (r *rewriter) table(e *ast.TableExpr) ast.Expr {
	var keyed, items []*ast.Field
	for i, f := range e.Fields {
		if f.Key, f.Value = r.expression(f.Key), r.expression(f.Value); f.Key != nil || i < len(e.Fields)-1 {
			f.Value = single(f.Value)
		}
		if f.Key != nil {
			keyed = append(keyed, f)
		} else {
			items = append(items, f)
		}
	}
	if len(items) > maxTableItems {
		r.fail(e, "a table constructor has at most 25000 items")
	}
	if len(items) < lua.FieldsPerFlush {
		return e
	}
	last := len(items) - 1
	e.Fields = slices.Concat(keyed, items[:last])
	call := helperCall(helperAppend, e, e, at(e, &ast.NumberExpr{Value: strconv.Itoa(last)}))
	call.Args = append(call.Args, items[last].Value)
	return call
}

// at gives a new node the position of the one that it stands for.
func at[N ast.PositionHolder](old ast.PositionHolder, node N) N {
	node.SetLine(old.Line())
	node.SetLastLine(old.LastLine())
	return node
}

// single makes an expression give one value, as parentheses do.
func single(expression ast.Expr) ast.Expr {
	switch e := expression.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
	return expression
}

func helperCall(helper string, old ast.Expr, args ...ast.Expr) *ast.FuncCallExpr {
	single(args[len(args)-1])
	return at(old, &ast.FuncCallExpr{Func: at(old, &ast.IdentExpr{Value: helper}), Args: args, AdjustRet: true})
}
