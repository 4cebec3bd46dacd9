package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers go from the top down. A package may import packages of the layers below its own.
// A name that ends in a slash covers a folder, whose packages may also import each other.
var layers = [][]string{
	{"internal/dev/"},
	{"."},
	{"internal/app/cli"},
	{"ui", "internal/app/config"},
	{"ui/internal/"},
	{"internal/app/review", "internal/app/upgrade", "internal/app/compare", "internal/app/matrix", "internal/app/releases"},
	{"internal/app/report", "internal/app/logs", "examples/"},
	{"reconcile", "internal/app/inspect"},
	{"reconcile/internal/apply"},
	{"reconcile/internal/diff"},
	{"reconcile/internal/write", "reconcile/internal/planfile"},
	{"reconcile/internal/desired"},
	{"reconcile/internal/observe"},
	{"reconcile/internal/store", "reconcile/internal/watch"},
	{"reconcile/internal/object"},
	{"internal/protection"},
	{"fleet"},
	{"discovery", "reconcile/manifest", "reconcile/history", "keymap"},
	{"reconcile/internal/chartbridge"},
	{"internal/k8s/"},
	{"internal/base/"},
}

// notImportedBy lists, by the start of their paths, packages that others must not import although they lie below them.
var notImportedBy = map[string][]string{
	"ui":                   {"reconcile/manifest"}, // the dashboard gets manifests only through the engine
	"internal/app/report":  {"reconcile/manifest", "keymap"},
	"internal/app/inspect": {"reconcile/", "keymap"},
	"reconcile":            {"keymap"},
	"fleet":                {"reconcile/", "keymap"},
	"examples/":            {"internal/", "keymap"},
}

// forbidden lists what the packages of a layer, and of those below it, must not depend on even indirectly.
var forbidden = map[string][]string{
	"reconcile":      {"github.com/charmbracelet/", "github.com/spf13/cobra"},
	"internal/base/": {"k8s.io/api/", "k8s.io/client-go/"},
}

// layerOf returns the depth of a package's layer and the name that covers it, or -1 if it has no layer.
func layerOf(path string) (depth int, name string) {
	for depth, names := range layers {
		for _, name := range names {
			if path == name || strings.HasSuffix(name, "/") && strings.HasPrefix(path, name) {
				return depth, name
			}
		}
	}
	return -1, ""
}

func mayImport(from, to string) bool {
	for importer, refused := range notImportedBy {
		isRefused := slices.ContainsFunc(refused, func(start string) bool { return strings.HasPrefix(to, start) })
		if isRefused && strings.HasPrefix(from, importer) {
			return false
		}
	}
	fromDepth, fromName := layerOf(from)
	toDepth, toName := layerOf(to)
	return fromDepth < toDepth || fromName == toName
}

// inModule gives an import path from the top of the checkout, if it is one of ours.
func inModule(importPath string) (path string, ours bool) {
	if importPath == "fleetdeck" {
		return ".", true
	}
	return strings.CutPrefix(importPath, "fleetdeck/")
}

func TestTheLayersRefuseImportsUpAndSideways(t *testing.T) {
	for _, test := range []struct {
		from, to string
		want     bool
	}{
		{"reconcile/internal/apply", "reconcile/internal/object", true},
		{"internal/k8s/fields", "internal/k8s/secret", true},
		{"reconcile/internal/diff", "reconcile/internal/apply", false},
		{"reconcile/internal/store", "reconcile/internal/desired", false},
		{"internal/base/async", "internal/k8s/kube", false},
		{"internal/k8s/kube", "fleet", false},
		{"reconcile", "internal/app/report", false},
		{"internal/app/cli", "internal/dev/sandbox", false},
		{"reconcile/manifest", "fleet", false},
		{"keymap", "reconcile", false},
		{"internal/app/inspect", "reconcile", false},
		{"ui/internal/changes", "reconcile/manifest", false},
		{"fleet", "reconcile/history", false},
		{"examples/library", "internal/base/async", false},
		{".", "internal/dev/testbed", false},
	} {
		if got := mayImport(test.from, test.to); got != test.want {
			t.Errorf("may %s import %s: got %t, want %t", test.from, test.to, got, test.want)
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(output)) {
		parts := strings.Split(line, ";")
		from, _ := inModule(parts[0])
		checkImports(t, from, strings.Fields(parts[1]))
		checkDependencies(t, from, strings.Fields(parts[2]))
		checked++
	}
	if checked < 30 {
		t.Errorf("only %d packages were checked", checked)
	}
}

func checkImports(t *testing.T, from string, imports []string) {
	t.Helper()
	if depth, _ := layerOf(from); depth < 0 {
		t.Errorf("%s is in no layer; add it to one", from)
	}
	for _, imported := range imports {
		if to, ours := inModule(imported); ours && !mayImport(from, to) {
			t.Errorf("%s must not import %s", from, to)
		}
	}
}

func checkDependencies(t *testing.T, from string, dependencies []string) {
	t.Helper()
	depth, _ := layerOf(from)
	for topmost, prefixes := range forbidden {
		if topDepth, _ := layerOf(topmost); depth < topDepth {
			continue
		}
		for _, prefix := range prefixes {
			if slices.ContainsFunc(dependencies, func(path string) bool { return strings.HasPrefix(path, prefix) }) {
				t.Errorf("%s must not depend on %s", from, prefix)
			}
		}
	}
}
