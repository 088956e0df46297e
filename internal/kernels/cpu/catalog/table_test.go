package catalog

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"testing"
)

func TestTableHasEveryTaskType(t *testing.T) {
	var listed []string
	for op := range Families {
		listed = append(listed, op.Name())
	}
	for _, f := range families {
		if (f.fits == nil) != (f.cycles == nil) || f.fits == nil && f.portableCycles == nil {
			t.Errorf("the row of %s lacks a column", f.name)
		}
	}
	slices.Sort(listed)
	if declared := declaredTaskTypes(t); !slices.Equal(listed, declared) {
		t.Errorf("the table has %v, and package task %v", listed, declared)
	}
}

// declaredTaskTypes reads package task for the types that have an Op's methods.
func declaredTaskTypes(t *testing.T) (names []string) {
	files, err := filepath.Glob("../../task/*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range files {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil && f.Name.Name == "sources" {
				names = append(names, types.ExprString(f.Recv.List[0].Type))
			}
		}
	}
	slices.Sort(names)
	return names
}
