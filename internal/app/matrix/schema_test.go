package matrix

import (
	"encoding/json"
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	. "fleetdeck/internal/dev/testbed"
)

func schemaOf(t *testing.T, text string) *Schema {
	t.Helper()
	var top node
	Check(t, yaml.Unmarshal([]byte(text), &top))
	normalise(top)
	encoded, err := json.Marshal(top)
	Check(t, err)
	return &Schema{encoded: string(encoded)}
}

func TestSchemasDifferOnlyInWhatDecidesValidity(t *testing.T) {
	for name, test := range map[string]struct{ from, to, want string }{
		"descriptions": {
			from: `{description: a, properties: {x: {items: {description: a}}}, anyOf: [{description: a}]}`,
			to:   `{description: b, properties: {x: {items: {}}}, anyOf: [{title: b}]}`,
		},
		"the order of sets": {from: `{required: [a, b], enum: [1, 2]}`, to: `{required: [b, a], enum: [2, 1]}`},
		"both forms of the server's metadata": {
			from: `{properties: {metadata: {$ref: meta}}}`,
			to:   `{properties: {metadata: {allOf: [{$ref: meta}], description: d}}}`,
		},
		"a field that is named as a keyword": {
			from: `{properties: {description: {type: string}}}`,
			to:   `{}`,
			want: `description: "string" -> ;`,
		},
		"a default that holds such a name": {
			from: `{properties: {x: {default: {description: a}}}}`,
			to:   `{properties: {x: {default: {description: b}}}}`,
			want: `x.default.description: "a" -> "b";`,
		},
		"a new subtree is one entry": {
			from: `{properties: {spec: {type: object}}}`,
			to:   `{properties: {spec: {type: object, properties: {tls: {type: array, items: {properties: {a: {}, b: {}}}}}}}}`,
			want: `spec.tls:  -> "array with 2 fields";`,
		},
		"inside lists and maps": {
			from: `{properties: {l: {items: {additionalProperties: {maximum: 5}}}}}`,
			to:   `{properties: {l: {items: {additionalProperties: {maximum: 9}}}}}`,
			want: `l.*.*.maximum: 5 -> 9;`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			from := schemaOf(t, test.from)
			to := schemaOf(t, test.to)
			got := ""
			for _, field := range from.Differences(to) {
				got += fmt.Sprintf("%s: %s -> %s;", field.Path, string(field.From), string(field.To))
			}
			Check(t, Equal(got, test.want))
			Check(t, Equal(*from == *to, fmt.Sprint(test.want == "")))
		})
	}
}
