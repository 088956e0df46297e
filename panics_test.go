package layoutopt_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

func TestAPanicIsAnError(t *testing.T) {
	t.Setenv(panics.Variable, "")
	p := compile(t, load(t, block), layoutopt.WithThreads(2))
	in, out := noise(p, 1), p.NewOutputs()
	var missing *graph.Value
	err := p.Observe(t.Context(), in, out, func(v *graph.Value, _ *layoutopt.Tensor) { *v = *missing })
	wantError(t, err, "TestAPanicIsAnError.func1 (panics_test.go:")
	checkAgainstEval(t, p, load(t, block), in)
}

func TestExportedFunctionsCatchPanics(t *testing.T) {
	check(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "internal" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && mustCatch(file.Name.Name, f) && !catches(f.Body.List[0]) {
				t.Errorf("%s: %s must begin with defer panics.Catch(&err)", path, f.Name)
			}
		}
		return nil
	}))
}

func mustCatch(inPackage string, f *ast.FuncDecl) bool {
	results := f.Type.Results
	if !f.Name.IsExported() || results == nil || types.ExprString(results.List[len(results.List)-1].Type) != "error" {
		return false
	}
	if f.Recv == nil {
		return true
	}
	makesError := slices.Contains([]string{"Errorf", "Unwrap"}, f.Name.Name)
	// Package graph calls an operator's methods, and catches for them.
	isOperator := inPackage == "opr" && slices.Contains([]string{"Infer", "Eval", "EvalDynamic"}, f.Name.Name)
	return ast.IsExported(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")) && !makesError && !isOperator
}

// catches reports whether a function's first statement defers Catch, or hands over to another public function.
func catches(first ast.Stmt) bool {
	switch s := first.(type) {
	case *ast.DeferStmt:
		return types.ExprString(s.Call.Fun) == "panics.Catch"
	case *ast.ReturnStmt:
		call, ok := s.Results[0].(*ast.CallExpr)
		return ok && ast.IsExported(strings.TrimPrefix(types.ExprString(call.Fun), "model."))
	}
	return false
}
