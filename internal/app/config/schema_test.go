package config

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"fleetdeck/internal/base/yamldoc"
	. "fleetdeck/internal/dev/testbed"
)

const schemaPath = "../../../docs/fleetdeck.schema.json"

// fieldComments returns the comment of each field in file.go, by a name such as "hubSection.Context".
func fieldComments(t *testing.T) map[string]string {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "file.go", nil, parser.ParseComments)
	Check(t, err)
	comments := map[string]string{}
	for node := range ast.Preorder(file) {
		section, isType := node.(*ast.TypeSpec)
		if !isType {
			continue
		}
		for _, field := range section.Type.(*ast.StructType).Fields.List {
			for _, name := range field.Names {
				comments[section.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
			}
		}
	}
	return comments
}

// declaringType returns the section itself, or the embedded struct that the field comes from.
func declaringType(section reflect.Type, field reflect.StructField) reflect.Type {
	if len(field.Index) == 1 {
		return section
	}
	return section.FieldByIndex(field.Index[:len(field.Index)-1]).Type
}

// schemaOf returns the JSON Schema of what value.decode accepts for a type.
func schemaOf(t reflect.Type, comments map[string]string) map[string]any {
	text := map[string]any{"type": []string{"string", "number", "boolean"}}
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return map[string]any{"type": "string", "pattern": `^([0-9.]+(ms|s|m|h))+$`}
	case t == reflect.TypeFor[stringOrList]():
		return map[string]any{"anyOf": []any{text, map[string]any{"type": "array", "items": text}}}
	case t == reflect.TypeFor[valuesList]():
		item := map[string]any{"anyOf": []any{text, schemaOf(t.Elem(), comments)}}
		return map[string]any{"anyOf": []any{item, map[string]any{"type": "array", "items": item}}}
	case t == reflect.TypeFor[scalar]():
		return text
	case t == reflect.TypeFor[tree]():
		return map[string]any{"type": []string{"object", "null"}}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), comments)
	case t.Kind() == reflect.Bool:
		return map[string]any{"type": "boolean"}
	case t.Kind() == reflect.Int:
		return map[string]any{"type": "integer", "minimum": 0}
	case t.Kind() == reflect.String:
		return text
	case t.Kind() == reflect.Slice:
		return map[string]any{"type": []string{"array", "null"}, "items": schemaOf(t.Elem(), comments)}
	case t.Kind() == reflect.Map:
		return map[string]any{"type": []string{"object", "null"}, "additionalProperties": schemaOf(t.Elem(), comments)}
	}
	properties := map[string]any{}
	required := []string{}
	for key, field := range fieldsByKey(t) {
		property := schemaOf(field.Type, comments)
		property["description"] = comments[declaringType(t, field).Name()+"."+field.Name]
		properties[key] = property
		if isRequired(field) {
			required = append(required, key)
		}
	}
	slices.Sort(required)
	return map[string]any{"type": "object", "additionalProperties": false, "properties": properties, "required": required}
}

func TestTheSchemaIsThatOfTheCode(t *testing.T) {
	schema := schemaOf(reflect.TypeFor[settingsFile](), fieldComments(t))
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["title"] = "fleetdeck.yaml"
	text, err := json.MarshalIndent(schema, "", "  ")
	Check(t, err)
	Golden(t, schemaPath, string(text)+"\n")
}

func TestTheSchemaAndTheLoaderAgree(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	Check(t, err)
	isValid := map[string]bool{
		"bundles: [{name: a, path: a, mach: b}]":         false,
		"bundles: [{name: a, path: a, maxDeletes: -1}]":  false,
		"bundles: [{name: a, path: a, maxDeletes: 1.5}]": false,
		"bundles: [{name: a, path: a, maxDeletes: 0}]":   true,
		"hubs: [{namespace: a}]":                         false,
		"hubs: [{context: a, member: maybe}]":            false,
	}
	for _, name := range []string{"chart.fleetdeck.yaml", "fleet/fleetdeck.yaml"} {
		text, err := os.ReadFile(filepath.Join("../../../examples", name))
		Check(t, err)
		isValid[string(text)] = true
	}
	for text, valid := range isValid {
		for document := range yamldoc.Parse("", []byte(text)) {
			_, complaint := load(t, text)
			schemaErr := schema.Validate(document.Value)
			if (complaint == "") != valid || (schemaErr == nil) != valid {
				t.Errorf("%s\nthe loader says %q, the schema %v", text, complaint, schemaErr)
			}
		}
	}
}
