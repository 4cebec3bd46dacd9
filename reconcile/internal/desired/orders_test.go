package desired

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheOrderOfBundles(t *testing.T) {
	// Each bundle is written as its name, a colon, and the one-letter names that it depends on.
	for bundles, want := range map[string]string{
		"a: b:":           "a 0 []; b 0 []",
		"a:b b:c c:":      "a 2 [b c]; b 1 [c]; c 0 []",
		"a:bd b:c c: d:c": "a 2 [b c d]; b 1 [c]; c 0 []; d 1 [c]",
		"a:b b:a c:":      "a dependsOn goes in a circle: a → b → a; b dependsOn goes in a circle: a → b → a; c 0 []",
		"a:b b:b":         "a dependsOn goes in a circle: b → b; b dependsOn goes in a circle: b → b",
		"a:x":             `a bundle a: dependsOn names "x", but there is no such bundle`,
	} {
		var all []*Bundle
		for text := range strings.FieldsSeq(bundles) {
			name, dependsOn, _ := strings.Cut(text, ":")
			all = append(all, &Bundle{Name: name, DependsOn: strings.Split(dependsOn, "")})
		}
		orders := OrderBundles(all)
		var got []string
		for _, bundle := range all {
			if order, err := orders.Of(bundle); err != nil {
				got = append(got, bundle.Name+" "+err.Error())
			} else {
				got = append(got, fmt.Sprint(bundle.Name, " ", order.Tier, " ", order.After))
			}
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s:\ngot  %q\nwant %q", bundles, strings.Join(got, "; "), want)
		}
	}
}
