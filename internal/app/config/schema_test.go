package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"fleetdeck/internal/base/yamldoc"
	. "fleetdeck/internal/dev/testbed"
)

const schemaPath = "../../../docs/fleetdeck.schema.json"

// schemaOf mirrors decode.
func schemaOf(t reflect.Type) map[string]any {
	text := map[string]any{"type": []string{"string", "number", "boolean"}}
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return map[string]any{"type": "string", "pattern": `^([0-9.]+(ms|s|m|h))+$`}
	case t == reflect.TypeFor[list]():
		return map[string]any{"anyOf": []any{text, map[string]any{"type": "array", "items": text}}}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case t.Kind() == reflect.Bool:
		return map[string]any{"type": "boolean"}
	case t.Kind() == reflect.String:
		return text
	case t.Kind() == reflect.Slice:
		return map[string]any{"type": []string{"array", "null"}, "items": schemaOf(t.Elem())}
	case t.Kind() == reflect.Map:
		return map[string]any{"type": []string{"object", "null"}, "additionalProperties": schemaOf(t.Elem())}
	}
	properties, needed := map[string]any{}, []string{}
	for key, field := range keysOf(t) {
		property := schemaOf(field.Type)
		if property["description"], properties[key] = field.Tag.Get("doc"), property; required(field) {
			needed = append(needed, key)
		}
	}
	slices.Sort(needed)
	return map[string]any{"type": "object", "additionalProperties": false, "properties": properties, "required": needed}
}

func TestTheSchemaIsThatOfTheCode(t *testing.T) {
	schema := schemaOf(reflect.TypeFor[file]())
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "fleetdeck.yaml"
	text, err := json.MarshalIndent(schema, "", "  ")
	Check(t, err)
	Golden(t, schemaPath, string(text)+"\n")
}

func TestTheSchemaAndTheLoaderAgree(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	Check(t, err)
	texts := map[string]bool{"bundles: [{name: a, path: a, mach: b}]": false, "hubs: [{namespace: a}]": false, "hubs: [{context: a, member: maybe}]": false}
	examples, err := filepath.Glob("../../../examples/*fleetdeck.yaml")
	Check(t, err)
	for _, path := range examples {
		text, err := os.ReadFile(path)
		Check(t, err)
		texts[string(text)] = true
	}
	Check(t, Equal(len(examples) > 1, "true"))
	for text, valid := range texts {
		for document := range yamldoc.Parse("", []byte(text)) {
			if _, complaint := load(t, text); (complaint == "") != valid || (schema.Validate(document.Value) == nil) != valid {
				t.Errorf("%s\nthe loader says %q, the schema %v", text, complaint, schema.Validate(document.Value))
			}
		}
	}
}
