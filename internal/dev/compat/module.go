package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const modulePath = "fleetdeck"

// listedPackage is what `go list` says of a package.
type listedPackage struct {
	ImportPath string
	Name       string
	Dir        string
	GoFiles    []string
	// Export is the path of the compiler's description of the package.
	Export string
}

// module gives the types of the checkout's packages and of their dependencies.
type module struct {
	positions *token.FileSet
	listed    map[string]listedPackage
	// compiled reads the compiler's output. It is the standard library's, so it suits whichever Go runs the tests.
	compiled types.Importer
}

func loadModule() (*module, error) {
	list := exec.Command("go", "list", "-deps", "-export", "-json=ImportPath,Name,Dir,GoFiles,Export", modulePath+"/...")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	m := &module{positions: token.NewFileSet(), listed: map[string]listedPackage{}}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed listedPackage
		if err := decoder.Decode(&listed); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		m.listed[listed.ImportPath] = listed
	}
	m.compiled = importer.ForCompiler(m.positions, "gc", m.openExport)
	return m, nil
}

func (m *module) openExport(importPath string) (io.ReadCloser, error) {
	listed, found := m.listed[importPath]
	if !found {
		return nil, fmt.Errorf("the module does not depend on %s", importPath)
	}
	return os.Open(listed.Export)
}

// load type-checks a package of the checkout. It reads the source, and not the compiler's output,
// so that `go test` sees which files a result depends on and does not reuse it after an edit.
func (m *module) load(importPath string) (*sourcePackage, error) {
	listed, found := m.listed[importPath]
	if !found {
		return nil, fmt.Errorf("there is no package %s", importPath)
	}
	var files []*ast.File
	for _, name := range listed.GoFiles {
		file, err := parser.ParseFile(m.positions, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return checkSource(importPath, m.positions, files, m.compiled)
}

// publicPackages returns the packages that another module can import.
func (m *module) publicPackages() ([]*types.Package, error) {
	var public []*types.Package
	for _, importPath := range slices.Sorted(maps.Keys(m.listed)) {
		isExample := strings.HasPrefix(importPath, modulePath+"/examples/")
		if !inModule(importPath) || isInternal(importPath) || isExample || m.listed[importPath].Name == "main" {
			continue
		}
		source, err := m.load(importPath)
		if err != nil {
			return nil, err
		}
		public = append(public, source.types)
	}
	return public, nil
}

func inModule(importPath string) bool { return strings.HasPrefix(importPath, modulePath+"/") }

func isInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}
