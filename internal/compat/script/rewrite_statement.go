package script

import (
	"fmt"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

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
		// The test moves into the body, behind what loopBody puts first.
		exit := at(s, &ast.IfStmt{Condition: at(s, &ast.UnaryNotOpExpr{Expr: s.Condition}), Then: []ast.Stmt{at(s, &ast.BreakStmt{})}})
		s.Condition, s.Stmts = at(s, &ast.TrueExpr{}), r.loopBody(s, append([]ast.Stmt{exit}, s.Stmts...), nil, nil)
	case *ast.RepeatStmt:
		s.Stmts = r.loopBody(s, s.Stmts, nil, &s.Condition)
	case *ast.IfStmt:
		s.Condition = r.expression(s.Condition)
		r.block(s.Then)
		r.block(s.Else)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = r.loopBound(s.Init), r.loopBound(s.Limit), r.loopBound(s.Step)
		s.Stmts = r.loopBody(s, s.Stmts, []string{s.Name}, nil)
	case *ast.GenericForStmt:
		r.expressions(s.Exprs)
		if len(s.Exprs) > 1 || !isMultiple(s.Exprs[0]) {
			// Only from one call does gopher-lua fill all three of the loop's slots.
			s.Exprs = []ast.Expr{at(s, &ast.FuncCallExpr{Func: at(s, &ast.IdentExpr{Value: helperValues}), Args: s.Exprs})}
		}
		s.Stmts = r.loopBody(s, s.Stmts, s.Names, nil)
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

// loopBody rewrites a loop's statements, and the condition after "until" if any.
//
// It begins them with a local of its own, for two reasons. gopher-lua misplaces a
// jump back to an instruction that is itself a jump. And its "break" closes the
// upvalues of inner blocks only if a local of the loop's own block is captured too.
func (r *rewriter) loopBody(loop ast.Stmt, body []ast.Stmt, names []string, until *ast.Expr) []ast.Stmt {
	functionsBefore := r.functions
	r.scoped(names, func() {
		r.statements(body)
		if until != nil {
			*until = r.expression(*until)
		}
	})
	const name = "(loop)"
	start := []ast.Stmt{at(loop, &ast.LocalAssignStmt{Names: []string{name}})}
	if r.functions > functionsBefore {
		local := at(loop, &ast.IdentExpr{Value: name})
		captor := at(loop, &ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: []ast.Stmt{at(loop, &ast.ReturnStmt{Exprs: []ast.Expr{local}})}})
		never := at(loop, &ast.IfStmt{Condition: local, Then: []ast.Stmt{at(loop, &ast.ReturnStmt{Exprs: []ast.Expr{captor}})}})
		start = append(start, never)
		r.functions++
	}
	return append(start, body...)
}

// loopBound lets a string serve as a number, as it does in Lua.
func (r *rewriter) loopBound(bound ast.Expr) ast.Expr {
	if bound == nil {
		return nil
	}
	return helperCall(helperBound, bound, r.expression(bound))
}

// assignment goes through temporaries where gopher-lua would go wrong: it assigns
// each of several locals before it has read the values for the next, can leave a
// local unchanged by "x = a and b", and builds "x = (f())" over x's neighbours.
func (r *rewriter) assignment(s *ast.AssignStmt) ast.Stmt {
	for i, target := range s.Lhs {
		s.Lhs[i] = r.target(target)
	}
	r.expressions(s.Rhs)
	if _, isField := s.Lhs[0].(*ast.AttrGetExpr); isField && len(s.Lhs) == 1 && len(s.Rhs) == 1 {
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
		_, isFunction := s.Exprs[0].(*ast.FunctionExpr)
		if isFunction && r.localFunctions[declaration{s.Names[0], s.Line()}] {
			r.declare(s.Names...)
			r.expressions(s.Exprs)
			return
		}
		if isFunction {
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
