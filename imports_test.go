package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// mayImport lists, for each layer, the layers below it. Packages under internal/
// that are no layer are small tools, and may import only each other.
var mayImport = map[string][]string{
	"":                   {"internal/cli"},
	"internal/cli":       {"ui", "keymap", "internal/config", "internal/report", "internal/inspect", "reconcile", "reconcile/manifest", "reconcile/history", "fleet", "discovery"},
	"internal/config":    {"keymap", "reconcile", "reconcile/manifest", "fleet", "discovery"},
	"ui":                 {"keymap", "internal/report", "internal/inspect", "reconcile", "reconcile/history", "fleet", "discovery"},
	"internal/report":    {"fleet", "reconcile", "reconcile/history"},
	"internal/inspect":   {"fleet", "discovery"},
	"reconcile":          {"reconcile/manifest", "reconcile/history", "fleet", "discovery"},
	"fleet":              {"discovery"},
	"reconcile/manifest": {},
	"reconcile/history":  {},
	"discovery":          {},
	"keymap":             {},
}

func layerOf(path string) (layer string, found bool) {
	path = strings.TrimPrefix(strings.TrimPrefix(path, "fleetdeck"), "/")
	if strings.HasPrefix(path, "ui/") {
		path = "ui"
	}
	_, found = mayImport[path]
	return path, found
}

func TestImportsPointOneWay(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(output)) {
		parts := strings.Split(line, ";")
		if !strings.HasPrefix(parts[0], "fleetdeck") {
			continue
		}
		checked++
		from, _ := layerOf(parts[0])
		if strings.HasPrefix(from, "internal/sandbox") || from == "internal/testbed" {
			t.Errorf("the product depends on %s", from)
		}
		for _, imported := range strings.Fields(parts[1]) {
			if to, isLayer := layerOf(imported); strings.HasPrefix(imported, "fleetdeck") && isLayer && to != from && !slices.Contains(mayImport[from], to) {
				t.Errorf("%s must not import %s", parts[0], imported)
			}
		}
		if slices.Contains([]string{"fleet", "discovery", "reconcile"}, from) && (strings.Contains(parts[2], "charmbracelet") || strings.Contains(parts[2], "cobra")) {
			t.Errorf("%s is a library, and must not depend on Charm or cobra", from)
		}
	}
	if checked < 10 {
		t.Errorf("only %d packages were checked", checked)
	}
}
