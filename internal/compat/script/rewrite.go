package script

import (
	"fmt"

	"github.com/yuin/gopher-lua/ast"
)

// rewriter changes a syntax tree, in place, so that gopher-lua runs it as Lua 5.1
// would, and so that it cannot assign to a global.
//
// The names that it brings in have characters that no script can write.
type rewriter struct {
	localFunctions map[declaration]bool

	locals    map[string]int // how many of each name are in scope
	declared  []string
	depth     int
	functions int // so far
	err       error
}

func (r *rewriter) fail(node ast.PositionHolder, problem string) {
	if r.err == nil {
		r.err = fmt.Errorf("line %d: %s", node.Line(), problem)
	}
}

// descend keeps our recursion, and the compiler's, within bounds.
func (r *rewriter) descend(node ast.PositionHolder) bool {
	r.depth++
	if r.depth > maxSyntaxDepth {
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

// isMultiple reports whether an expression can give any number of values.
func isMultiple(expression ast.Expr) bool {
	switch e := expression.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

func helperCall(helper string, old ast.Expr, args ...ast.Expr) *ast.FuncCallExpr {
	single(args[len(args)-1])
	return at(old, &ast.FuncCallExpr{Func: at(old, &ast.IdentExpr{Value: helper}), Args: args, AdjustRet: true})
}
