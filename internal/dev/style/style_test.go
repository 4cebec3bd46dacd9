package style

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for _, test := range []struct {
		name    string
		sources []string
		want    string
	}{
		{"a declaration in a condition", []string{"func f() { if err := g(); err != nil {} }"}, ""},
		{"an assignment in a condition", []string{"func f() { if a = g(); a {} }"}, "an effect inside a condition"},
		{"a call in a switch", []string{"func f() { switch g(); {} }"}, "an effect inside a condition"},
		{"two results of a call", []string{"func f() { a, b = g() }"}, ""},
		{"a swap", []string{"func f() { a[0], b = b, a[0] }"}, ""},
		{"two assignments", []string{"func f() { a, b = 1, 2 }"}, "several assignments"},
		{"a method beside its type", []string{"type T int; func (T) f() {}", "func g() {}"}, ""},
		{"a method elsewhere", []string{"type T[E any] int", "func (t *T[E]) f() {}"}, "belongs with its type, in 0.go"},
	} {
		t.Run(test.name, func(t *testing.T) {
			positions := token.NewFileSet()
			var files []*ast.File
			for i, source := range test.sources {
				file, err := parser.ParseFile(positions, fmt.Sprint(i, ".go"), "package p; "+source, 0)
				if err != nil {
					t.Fatal(err)
				}
				files = append(files, file)
			}
			got := strings.Join(Check(positions, files), "\n")
			if !strings.Contains(got, test.want) || test.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestTheTreeKeepsTheRules(t *testing.T) {
	positions := token.NewFileSet()
	packages := map[string][]*ast.File{}
	err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		name := filepath.Join(filepath.Dir(path), file.Name.Name)
		packages[name] = append(packages[name], file)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(packages) < 30 {
		t.Fatalf("only %d packages were found", len(packages))
	}
	for _, files := range packages {
		for _, breach := range Check(positions, files) {
			t.Error(breach)
		}
	}
}
