// Package style checks the rules of style that no linter has. It holds only tests.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The first clause of an if or a switch only declares what its condition tests.
// Anything else is easily read as a part of the condition, or overlooked.
func TestFirstClausesDeclareWhatIsTested(t *testing.T) {
	module := os.DirFS("../../..")
	_, err := fs.Stat(module, "go.mod")
	require.NoError(t, err, "the walk must start at the module's root")

	// Walking the files, and not the packages, covers every build tag.
	err = fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." && ignoredByGo(entry.Name()) {
			return fs.SkipDir
		}
		if entry.IsDir() || path.Ext(name) != ".go" {
			return nil
		}
		src, err := fs.ReadFile(module, name)
		if err != nil {
			return err
		}
		for _, line := range badFirstClauses(t, name, string(src)) {
			t.Errorf("%s:%d: move the first clause to a line of its own: it declares nothing that the condition tests", name, line)
		}
		return nil
	})
	require.NoError(t, err)
}

func TestBadFirstClauses(t *testing.T) {
	for _, tc := range []struct {
		name, code string
		want       []int
	}{
		{"no first clause", "if ok {}; switch {}; switch v.(type) {}", nil},
		{"tested declaration", "if err := f(); err != nil {}", nil},
		{"one of two tested", "if v, ok := m[k]; ok { use(v) }", nil},
		{"tested field", "if c := f(); c.closed {}", nil},
		{"tested in a closure", "if n := f(); has(func() bool { return n > 0 }) {}", nil},
		{"tested tag", "switch n := f(); n {}", nil},
		{"tested in a case", "switch n := f(); { case ok: case n > 0: }", nil},
		{"tested type", "switch v := f(); w := v.(type) {}", nil},
		{"for loop", "for i = 0; ok; i++ {}", nil},

		{"call", "if f(); ok {}", []int{1}},
		{"assignment", "if err = f(); err != nil {}", []int{1}},
		{"compound assignment", "if n += 2; n > 0 {}", []int{1}},
		{"increment", "if n++; n > 0 {}", []int{1}},
		{"send", "if c <- 1; ok {}", []int{1}},
		{"receive", "if <-c; ok {}", []int{1}},
		{"used only in the body", "if v := f(); ok { use(v) }", []int{1}},
		{"used only in a later condition", "if v := f(); ok {} else if v {}", []int{1}},
		{"field of the same name", "if err := f(); c.err != nil { use(err) }", []int{1}},
		{"else if", "if ok {\n} else if f(); ok {}", []int{2}},
		{"nested", "if f(); ok {\ngo func() { if g(); ok {} }() }", []int{1, 2}},
		{"call in a switch", "switch f(); { case ok: }", []int{1}},
		{"assignment in a switch", "switch n = f(); n {}", []int{1}},
		{"used only in a case's body", "switch v := f(); { case ok: use(v) }", []int{1}},
		{"call in a type switch", "switch f(); v.(type) {}", []int{1}},
		{"untested in a type switch", "switch w := f(); v.(type) { default: use(w) }", []int{1}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.want, badFirstClauses(t, "p.go", "package p; func _() { "+tc.code+" }"))
		})
	}
}

func ignoredByGo(dir string) bool {
	return dir == "testdata" || dir == "vendor" || strings.HasPrefix(dir, ".") || strings.HasPrefix(dir, "_")
}

// badFirstClauses returns the lines of src that break the rule.
func badFirstClauses(t *testing.T, name, src string) []int {
	t.Helper()
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, src, parser.SkipObjectResolution)
	require.NoError(t, err)

	var lines []int
	for node := range ast.Preorder(file) {
		clause, conditions := header(node)
		if clause != nil && !declaresFor(clause, conditions) {
			lines = append(lines, fset.Position(clause.Pos()).Line)
		}
	}
	return lines
}

// header returns the first clause of an if or a switch, and what the statement tests.
func header(node ast.Node) (clause ast.Stmt, conditions []ast.Node) {
	switch s := node.(type) {
	case *ast.IfStmt:
		return s.Init, []ast.Node{s.Cond}
	case *ast.TypeSwitchStmt:
		return s.Init, []ast.Node{s.Assign}
	case *ast.SwitchStmt:
		if s.Tag != nil {
			conditions = append(conditions, s.Tag)
		}
		for _, c := range s.Body.List {
			for _, expr := range c.(*ast.CaseClause).List {
				conditions = append(conditions, expr)
			}
		}
		return s.Init, conditions
	}
	return nil, nil
}

// declaresFor reports whether clause declares a variable that a condition uses.
// One is enough, so that `if v, ok := m[k]; ok` passes.
func declaresFor(clause ast.Stmt, conditions []ast.Node) bool {
	decl, ok := clause.(*ast.AssignStmt)
	if !ok || decl.Tok != token.DEFINE {
		return false
	}
	return slices.ContainsFunc(decl.Lhs, func(variable ast.Expr) bool {
		id, ok := variable.(*ast.Ident)
		return ok && slices.ContainsFunc(conditions, func(c ast.Node) bool { return uses(c, id.Name) })
	})
}

// uses reports whether name occurs in node, other than as the field in x.name.
func uses(node ast.Node, name string) bool {
	found := false
	ast.Inspect(node, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			found = found || uses(n.X, name)
			return false
		case *ast.Ident:
			found = found || n.Name == name
		}
		return !found
	})
	return found
}
