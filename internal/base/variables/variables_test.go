package variables_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/base/yamldoc"
	. "fleetdeck/internal/dev/testbed"
)

var values = variables.Set{
	"region":                        {Text: "eu"},
	"replicas":                      {Text: "6", Typed: true},
	"version":                       {Text: "1.10", Typed: true},
	"on":                            {Text: "true", Typed: true},
	"label":                         {Text: "6"},
	"empty":                         {},
	"hostile":                       {Text: "a\nb: [c] # ${region}"},
	"topology.kubernetes.io/region": {Text: "west"},
}

// filled gives a YAML mapping as JSON with its variables replaced, or the first error with its steps.
func filled(t *testing.T, text string) string {
	t.Helper()
	for document, fault := range yamldoc.Parse("", []byte(text)) {
		if fault != nil {
			t.Fatal(fault)
		}
		tree, faults := variables.NewTemplate(document.Value.(map[string]any), variables.Rules{}).Fill(values)
		if len(faults) > 0 {
			return fmt.Sprint(faults[0].Steps, " ", faults[0])
		}
		encoded, err := json.Marshal(tree)
		Check(t, err)
		return string(encoded)
	}
	return ""
}

func TestTheThreeFormsAreReplacedAndAllElseStays(t *testing.T) {
	for text, want := range map[string]string{
		"shop.${region}.example":           "shop.eu.example",
		"${missing:=a b}-${region:=us}":    "a b-eu",
		"${empty:=x}${empty}${missing:=}":  "x",
		"$${region} $${missing:=x}":        "${region} ${missing:=x}",
		"${topology.kubernetes.io/region}": "west",
		"${a:=${region}-${b:=x}}}":         "eu-x}",
		"${region:=${missing}}":            "eu",
		"v${version}":                      "v1.10",
		"$$ $region $(region) ${} ${1}":    "$$ $region $(region) ${} ${1}",
		"${a:-b} ${#a} ${a b} ${region":    "${a:-b} ${#a} ${a b} ${region",
	} {
		got, fault := values.Text(text)
		Check(t, Equal(fmt.Sprint(got, " ", fault == nil), want+" true"))
	}
}

func TestAWholeScalarTakesTheTypeOfItsVariable(t *testing.T) {
	for text, want := range map[string]string{
		"a: ${replicas}":       `{"a":6}`,
		`a: "${on}"`:           `{"a":true}`,
		"a: ${label}":          `{"a":"6"}`,
		"a: x${replicas}":      `{"a":"x6"}`,
		"a: ${b:=${replicas}}": `{"a":6}`,
		"a: ${missing:=3}":     `{"a":3}`,
		`a: ${missing:="3"}`:   `{"a":"3"}`,
		"a: ${missing:=null}":  `{"a":"null"}`,
		"a: $${replicas}":      `{"a":"${replicas}"}`,
		"${replicas}: [b]":     `{"6":["b"]}`,
	} {
		Check(t, Equal(filled(t, text), want))
	}
}

func TestAValueNeverAddsStructureAndIsNotReadAgain(t *testing.T) {
	Check(t, Equal(filled(t, "a: ${hostile}"), `{"a":"a\nb: [c] # ${region}"}`))
	Check(t, Contains(filled(t, "eu: 1\n${region}: 2"), `has the key "eu" twice`))
}

func TestAnUnknownNameIsAnErrorWithItsPlace(t *testing.T) {
	Check(t, Contains(filled(t, "a:\n- b: x${missing}"), "[a 0 b] variable ${missing} is not set"))
	Check(t, Contains(filled(t, "a: ${b:=${missing}}"), "variable ${missing} is not set"))
	Check(t, Contains(filled(t, "a: ${b:=${c:=${region}}}"), "may be nested only once"))
	Check(t, Equal(variables.NamesIn("${a:=x${b}} $${c:=${d}}"), "[a b]"))
}

func TestAValueStaysBelowItsFolder(t *testing.T) {
	for _, value := range []string{"..", "../x", "a/../../b", "/etc", `..\x`, ".", "", "a//b", "a\x00"} {
		_, fault := variables.Set{"a": {Text: value}}.Path("clusters/${a}/shop")
		Check(t, Contains(fault, "must name something below its folder"))
	}
	path, _ := variables.Set{"a": {Text: "arn:aws:eks:eu:1:cluster/x"}}.Path("clusters/${a}")
	Check(t, Equal(path, "clusters/arn:aws:eks:eu:1:cluster/x"))
}

func TestAValueIsNoOption(t *testing.T) {
	_, fault := variables.Set{"a": {Text: "--post-renderer=x"}}.Word("${a}")
	Check(t, Contains(fault, "it starts with -"))
}

func TestAnEscapedTextStandsForItself(t *testing.T) {
	for _, text := range []string{"a/${region}/b", "$${region}", "${a:=b}", "${a:=${b}}", "${1}", "$$"} {
		got, _ := values.Text(variables.Escape(text))
		Check(t, Equal(got, text))
	}
}
