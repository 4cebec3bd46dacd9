package config

import (
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

func TestAnUnknownDependencyAndACircleNameTheirLine(t *testing.T) {
	bundle := func(name, dependsOn string) string {
		return "- name: " + name + "\n  path: a\n  dependsOn: " + dependsOn + "\n"
	}
	for want, bundles := range map[string][]string{
		"": {bundle("a", "[b, c]"), bundle("b", "c"), bundle("c", "[]")},
		`:7: bundle b: dependsOn names "d", but there is no such bundle`: {bundle("a", "b"), bundle("b", "d")},
		":4: dependsOn goes in a circle: a → a":                          {bundle("a", "a")},
		":7: dependsOn goes in a circle: b → c → b":                      {bundle("a", "b"), bundle("b", "c"), bundle("c", "b")},
	} {
		_, got := load(t, "bundles:\n"+strings.Join(bundles, ""))
		Check(t, Equal(got, want))
	}
}
