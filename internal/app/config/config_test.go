package config

import (
	"path/filepath"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// load returns the settings with HERE for their folder, and the errors without the name of the file.
func load(t *testing.T, text string) (Settings, string) {
	t.Helper()
	folder := t.TempDir()
	settings, err := Load(Write(t, filepath.Join(folder, "fleetdeck.yaml"), text))
	if err != nil {
		return settings, strings.ReplaceAll(err.Error(), filepath.Join(folder, "fleetdeck.yaml"), "")
	}
	for _, bundle := range settings.Bundles {
		for i, path := range bundle.Manifests.Paths {
			bundle.Manifests.Paths[i] = strings.Replace(path, folder, "HERE", 1)
		}
	}
	return settings, ""
}

func TestEachMistakeNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"bundles:\n- name: a\n  path: a\n  namepsace: b\n  prune_selector: x": "" +
			`:4: unknown key "namepsace"; the nearest known key is "namespace"` + "\n" +
			`:5: unknown key "prune_selector"; the nearest known key is "pruneSelector"`,
		"bundles:\n- path: a": ":2: name is missing",
		"bundles: {name: a}":  ":1: bundles must be a list",
		"bundles:\n- {name: a, path: a}\n- {name: a, path: b}":     `:3: each bundle needs a name of its own`,
		"bundles:\n- {name: Shop, path: a}":                        `:2: the bundle's name "Shop" must be`,
		"bundles:\n- name: a\n  path: a\n  match: []":              ":4: match is empty",
		"bundles:\n- name: a\n  path: a\n  match:":                 ":4: match is empty",
		"bundles:\n- name: a\n  path: a\n  selector: 'a in'":       `:4: selector "a in"`,
		"bundles:\n- {name: a, path: a, ignore: [{paths: 'a[['}]}": `:2: ignore: "a[[" is not a path`,
		"clusters:\n- match: a\n  match: b":                        `:3: key "match" is given twice`,
		"clusters: []\n---\nbundles: []":                           ":3: a second document",
	} {
		_, got := load(t, text)
		Check(t, Contains(got, want))
	}
}

func TestEachMistakeInAHealthRuleNamesItsLine(t *testing.T) {
	const start = "health:\n- apiVersion: example.com/v1\n  kind: Database\n"
	valid := start + "  healthy: spec.a\n"
	for text, want := range map[string]string{
		start:                               ":2: healthy is missing",
		start + "  healthy: ''":             ":4: healthy: the expression is empty",
		start + "  healthy: status.a ==":    ":4: healthy: at column 12 of the expression: Syntax error",
		start + "  healthy: status.a == Up": ":4: healthy: at column 13 of the expression: undeclared reference to 'Up'",
		start + "  healthy: size(spec)":     ":4: healthy: the expression must be true or false, and is of type int",

		valid + "  failed: |\n    spec.b ||\n    b": ":5: failed: at line 2, column 1 of the expression",
		valid + "  faild: spec.b":                   `:5: unknown key "faild"; the nearest known key is "failed"`,

		"health:\n- {apiVersion: example.com, kind: A, healthy: spec.a}": ":2: apiVersion must be as in a manifest",

		"health:\n" + strings.Repeat("- {apiVersion: v1, kind: A, healthy: spec.a}\n", 2): "has a health rule already",
	} {
		_, got := load(t, text)
		Check(t, Contains(got, want))
	}
}

func TestValuesStayAsWrittenAndPathsAreRelativeToTheFile(t *testing.T) {
	const text = "clusters:\n- {match: 1.10, labels: {tier: 1.10, country: no}}\nbundles:\n- {name: a, path: '.\\shop\\base'}\n"
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
		settings, complaint := load(t, saved)
		Check(t, Equal(complaint, ""))
		Check(t, Equal(settings.Rules[0].Labels, "map[country:no tier:1.10]"))
		Check(t, Equal(settings.Bundles[0].Manifests.Paths, "[HERE/shop/base]"))
	}
}

func TestAFileWithoutSettingsLoads(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "---\n"} {
		settings, complaint := load(t, text)
		Check(t, Equal(complaint, ""))
		Check(t, Equal(settings.Empty, "true"))
	}
}
