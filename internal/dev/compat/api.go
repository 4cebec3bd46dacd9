package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/exp/apidiff"
)

// apiChanges compares the stubs of a release with the current packages.
func apiChanges(stubs fs.FS, current []*types.Package, dependencies types.Importer) (apidiff.Report, error) {
	reader := &stubReader{stubs: stubs, dependencies: dependencies, read: map[string]*types.Package{}}
	released, err := reader.readAll()
	if err != nil {
		return apidiff.Report{}, err
	}
	var report apidiff.Report
	for _, old := range released {
		report.Changes = append(report.Changes, packageChanges(old, current)...)
	}
	return report, nil
}

// packageChanges names the package in each message, which apidiff does not do for one package.
func packageChanges(old *types.Package, current []*types.Package) []apidiff.Change {
	for _, pkg := range current {
		if pkg.Path() != old.Path() {
			continue
		}
		changes := apidiff.Changes(old, pkg).Changes
		for i := range changes {
			changes[i].Message = old.Path() + ": " + changes[i].Message
		}
		return changes
	}
	return []apidiff.Change{{Message: old.Path() + ": removed"}}
}

// stubReader type-checks the stubs of one release. Their imports of each other lead to stubs too.
type stubReader struct {
	stubs        fs.FS
	dependencies types.Importer
	read         map[string]*types.Package
}

func (r *stubReader) readAll() ([]*types.Package, error) {
	var packages []*types.Package
	err := fs.WalkDir(r.stubs, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, stubSuffix) {
			return err
		}
		pkg, err := r.Import(path.Join(modulePath, strings.TrimSuffix(file, stubSuffix)))
		packages = append(packages, pkg)
		return err
	})
	return packages, err
}

// Import implements types.Importer.
func (r *stubReader) Import(importPath string) (*types.Package, error) {
	if !inModule(importPath) {
		return r.dependencies.Import(importPath)
	}
	if pkg, found := r.read[importPath]; found {
		return pkg, nil
	}
	text, err := fs.ReadFile(r.stubs, stubFile(importPath))
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, stubFile(importPath), text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	checker := types.Config{Importer: r, IgnoreFuncBodies: true}
	pkg, err := checker.Check(importPath, positions, []*ast.File{file}, nil)
	if err != nil {
		return nil, err
	}
	r.read[importPath] = pkg
	return pkg, nil
}
