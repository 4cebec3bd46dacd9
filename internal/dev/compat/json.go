package compat

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Every command prints its JSON by passing a struct to this function.
const (
	cliPackage  = modulePath + "/internal/app/cli"
	jsonPrinter = "printJSON"
)

// jsonEntries describes every key that a command can print with -o json, as in "plan .changes[].action".
func jsonEntries(code *module) ([]entry, error) {
	source, err := code.load(cliPackage)
	if err != nil {
		return nil, err
	}
	return printedEntries(source)
}

func printedEntries(source *sourcePackage) ([]entry, error) {
	var entries []entry
	var described []types.Type
	for function, command := range source.commands() {
		for _, printed := range source.lastArguments(source.reachable(function), jsonPrinter) {
			described = append(described, printed)
			entries = append(entries, jsonChildren(command+" ", printed)...)
		}
	}
	for _, printed := range source.lastArguments(slices.Collect(maps.Values(source.functions)), jsonPrinter) {
		if _, isStruct := printed.Underlying().(*types.Struct); !isStruct || !containsType(described, printed) {
			return nil, fmt.Errorf("%s is given a %s; give it a struct, in a function that a command calls", jsonPrinter, printed)
		}
	}
	return entries, nil
}

// jsonValue describes a value and all that is inside it.
func jsonValue(path string, t types.Type, properties ...string) []entry {
	value := entry{name: path, properties: append([]string{jsonType(t)}, properties...)}
	return append(jsonChildren(path, t), value)
}

// jsonChildren describes what is inside a value. In a path, [] stands for any item and * for any key.
func jsonChildren(path string, t types.Type) []entry {
	if kind := jsonType(t); kind != "object" && kind != "array" {
		return nil
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return jsonChildren(path, t.Elem())
	case *types.Slice:
		return jsonValue(path+"[]", t.Elem())
	case *types.Array:
		return jsonValue(path+"[]", t.Elem())
	case *types.Map:
		return jsonValue(path+".*", t.Elem())
	case *types.Struct:
		return jsonFields(path, t)
	}
	return nil
}

func jsonFields(path string, object *types.Struct) []entry {
	var entries []entry
	for i := range object.NumFields() {
		field := object.Field(i)
		key, options, _ := strings.Cut(reflect.StructTag(object.Tag(i)).Get("json"), ",")
		switch {
		case field.Embedded() && key == "":
			entries = append(entries, jsonChildren(path, field.Type())...)
		case field.Exported() && key != "-":
			entries = append(entries, jsonField(path+"."+cmp.Or(key, field.Name()), field.Type(), strings.Split(options, ","))...)
		}
	}
	return entries
}

// jsonField describes a field of a struct, given the options of its tag.
func jsonField(path string, t types.Type, options []string) []entry {
	if slices.Contains(options, "string") {
		t = types.Typ[types.String]
	}
	if slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero") {
		return jsonValue(path, t)
	}
	return jsonValue(path, t, "always present")
}

// jsonType names what encoding/json makes of a type. It is "any" where only the value decides.
func jsonType(t types.Type) string {
	switch {
	case hasMethod(t, "MarshalText"): // time.Time has both methods
		return "string"
	case hasMethod(t, "MarshalJSON"):
		return "any"
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return jsonType(t.Elem())
	case *types.Struct, *types.Map:
		return "object"
	case *types.Array:
		return "array"
	case *types.Slice:
		if types.Identical(t.Elem(), types.Typ[types.Byte]) {
			return "string"
		}
		return "array"
	case *types.Basic:
		return basicType(t)
	}
	return "any"
}

func basicType(t *types.Basic) string {
	switch {
	case t.Info()&types.IsBoolean != 0:
		return "boolean"
	case t.Info()&types.IsInteger != 0:
		return "integer"
	case t.Info()&types.IsFloat != 0:
		return "number"
	}
	return "string"
}

func hasMethod(t types.Type, name string) bool {
	found, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	_, isMethod := found.(*types.Func)
	return isMethod
}
