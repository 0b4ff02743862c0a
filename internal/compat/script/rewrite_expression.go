package script

import (
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// maxTableItems is below the size at which gopher-lua miscompiles a constructor.
const maxTableItems = 25_000

func (r *rewriter) function(f *ast.FunctionExpr, implicit ...string) {
	r.functions++
	if r.functions > maxFunctions {
		r.fail(f, "a script has at most 1000 functions")
	}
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
		e.Lhs, e.Rhs = r.expression(e.Lhs), r.expression(e.Rhs)
		if e.Operator == "%" {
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
		f.Key, f.Value = r.expression(f.Key), r.expression(f.Value)
		if f.Key != nil || i < len(e.Fields)-1 {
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
