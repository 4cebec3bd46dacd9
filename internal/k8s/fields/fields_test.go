package fields_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fleetdeck/internal/base/yamldoc"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/secret"
)

func object(text string) map[string]any {
	for document := range yamldoc.Parse("", []byte(text)) {
		return document.Value.(map[string]any)
	}
	return nil
}

func TestDifferencesAreNamedByPath(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{m: {}}`, `{m: {annotations: {a.b/c: x}}}`, `  m.annotations:|+   a.b/c: x`},
		{
			`{env: [{name: A, value: "1"}, {name: B}]}`,
			`{env: [{name: A, value: "2"}]}`,
			`- env[name=B]:|-   name: B|  env[name=A]:|-   value: "1"|+   value: "2"`,
		},
		{`{env: [{name: A}, {name: B}]}`, `{env: [{name: B}, {name: A}]}`, `  env:|+ - name=B|  - name=A|- - name=B`},
		{
			`{ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP}]}`,
			`{ports: [{port: 53, protocol: TCP}]}`,
			`- ports[port=53,protocol=UDP]:|-   port: 53|-   protocol: UDP`,
		},
		{`{a: "1"}`, `{a: 1}`, `- a: "1"|+ a: 1`},
		{`{a: x}`, `{a: "x\n"}`, `- a: x|+ a: "x\n"`},
		{`{v: {}}`, `{v: {emptyDir: {}}}`, `  v:|+   emptyDir: {}`},
		{`{a: "1\n2\n"}`, `{a: "1\n3\n"}`, `  a: ||    1|-   2|+   3`},
		{`{a: "1\n2\n"}`, `{a: x}`, `- a: ||-   1|-   2|+ a: x`},
		{`{}`, `{"a: b\e": "\e[2J"}`, `+ "a: b\x1b": "\x1b[2J"`},
		{`{a: x}`, `{a: "x\u200b"}`, `- a: x|+ a: "x\u200b"`},
		{
			`{rules: [{a: 1, b: 1}, {a: 2, b: 1}]}`, `{rules: [{a: 1, b: 1}, {a: 3, b: 1}, {a: 2, b: 1}]}`,
			`  rules:|  ... 1 unchanged item|+ - a: 3|+   b: 1|  ... 1 unchanged item`,
		},
		{
			`{}`, `{a: {b: {c: {d: 1, e: {f: 2}}, g.h: {i: 3}}}}`,
			`  a.b:|    c:|+     d: 1|      e:|+       f: 2|    "g.h":|+     i: 3`,
		},
		{`{a.b: {c: 1}}`, `{a: {b: {c: 1}}}`, `  a.b:|+   c: 1|  "a.b":|-   c: 1`},
		{`{a.b: [{name: x y}]}`, `{}`, `- ["a.b"][name="x y"]:|-   name: x y`},
	} {
		var lines []string
		for _, line := range diffOf(c.before, c.after) {
			lines = append(lines, line.String())
		}
		Check(t, Equal(strings.Join(lines, "|"), c.want))
	}
}

func diffOf(before, after string) []fields.Line {
	var shown []fields.Shown
	for _, difference := range fields.Compare(object(before), object(after)) {
		shown = append(shown, difference.Show(secret.Cover{}))
	}
	return fields.Diff(shown)
}

func TestTheChangedWordsArePickedOut(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{s: {image: "web:1.8.2"}}`, `{s: {image: "web:1.9.2"}}`, `[1.8.2 1.9.2]`},
		{`{a: größe is one}`, `{a: größe was never one}`, `[is was never]`},
		{`{a: "same\none two\n"}`, `{a: "same\nthree four\n"}`, `[]`},
	} {
		var picked []string
		for _, line := range diffOf(c.before, c.after) {
			for _, part := range line.Picked {
				picked = append(picked, line.Text[part.Start:part.End])
			}
		}
		Check(t, Equal(picked, c.want))
	}
}

func TestAPathReadsBackAsItIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := fields.Named(rapid.SliceOfN(rapid.String(), 1, 3).Draw(t, "names")...)
		keys := []fields.Key{{Name: "name", Value: rapid.String().Draw(t, "key")}}
		path = append(path, fields.Step{InList: true, Keys: keys}, fields.Step{InList: true, Index: 2})
		if parsed, err := fields.Parse(path.String()); err != nil || !reflect.DeepEqual(parsed, path) {
			t.Fatalf("%s reads back as %#v, %v", path, parsed, err)
		}
	})
}

// The diff library changes its method for long diffs; both texts must still be in its output, whole.
func TestALongLineDiffHoldsBothTexts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		anyLine := rapid.Custom(func(t *rapid.T) string { return fmt.Sprintln(rapid.IntRange(0, 40).Draw(t, "line")) })
		lines := rapid.SliceOfN(anyLine, 60, 300)
		from := strings.Join(lines.Draw(t, "from"), "")
		to := strings.Join(lines.Draw(t, "to"), "")
		var gotFrom, gotTo string
		for _, line := range fields.TextDiff(from, to, 1000) {
			if line.Mark != '+' {
				gotFrom += line.Text + "\n"
			}
			if line.Mark != '-' {
				gotTo += line.Text + "\n"
			}
		}
		if gotFrom != from || gotTo != to {
			t.Fatal("the diff does not give back the texts")
		}
	})
}
