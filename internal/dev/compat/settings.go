package compat

import (
	"fmt"
	"go/types"
	"reflect"
	"strings"

	"fleetdeck/keymap"
	"fleetdeck/ui"
)

// Each file of settings is read by passing a pointer to a struct to this function.
const (
	configPackage   = modulePath + "/internal/app/config"
	settingsDecoder = "decodeFile"
)

// settingsLoaders names the function that reads each file.
var settingsLoaders = map[string]string{"fleetdeck.yaml": "Load", "config.yaml": "LoadPersonal"}

// settingsEntries describes every key of the settings, as in "fleetdeck.yaml .bundles[].name",
// and the actions and themes that the personal settings can name.
func settingsEntries(code *module) ([]entry, error) {
	source, err := code.load(configPackage)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for file, name := range settingsLoaders {
		loader := source.function(name)
		if loader == nil {
			return nil, fmt.Errorf("%s has no function %s to find the keys of %s by", configPackage, name, file)
		}
		for _, decoded := range source.lastArguments(source.reachable(loader), settingsDecoder) {
			entries = append(entries, settingsChildren(file+" ", decoded)...)
		}
	}
	for _, binding := range (keymap.Map{}).Bindings() {
		entries = append(entries, entry{name: "config.yaml .keys." + string(binding.Action), properties: []string{"action"}})
	}
	for _, theme := range ui.Themes() {
		entries = append(entries, entry{name: "config.yaml .theme=" + theme, properties: []string{"theme"}})
	}
	return entries, nil
}

// settingsValue describes a value and all that is inside it.
func settingsValue(path string, t types.Type, properties ...string) []entry {
	value := entry{name: path, properties: append(acceptedForms(t), properties...)}
	return append(settingsChildren(path, t), value)
}

func settingsChildren(path string, t types.Type) []entry {
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return settingsChildren(path, t.Elem())
	case *types.Slice:
		return settingsValue(path+"[]", t.Elem())
	case *types.Map:
		return settingsValue(path+".*", t.Elem())
	case *types.Struct:
		return settingsFields(path, t)
	}
	return nil
}

func settingsFields(path string, section *types.Struct) []entry {
	var entries []entry
	for i := range section.NumFields() {
		field := section.Field(i)
		key, option, _ := strings.Cut(reflect.StructTag(section.Tag(i)).Get("key"), ",")
		switch {
		case field.Embedded():
			entries = append(entries, settingsChildren(path, field.Type())...)
		case option == "required":
			entries = append(entries, settingsValue(path+"."+key, field.Type())...)
		case key != "":
			entries = append(entries, settingsValue(path+"."+key, field.Type(), "optional")...)
		}
	}
	return entries
}

// acceptedForms names what a file may have for a value of a type.
func acceptedForms(t types.Type) []string {
	if t.String() == "time.Duration" {
		return []string{"duration"}
	}
	if t.String() == configPackage+".valuesSection" { // the decoder takes its path alone too
		return []string{"string", "mapping"}
	}
	switch underlying := t.Underlying().(type) {
	case *types.Pointer:
		return acceptedForms(underlying.Elem())
	case *types.Basic:
		return []string{basicType(underlying)}
	case *types.Slice:
		if _, isNamed := t.(*types.Named); isNamed { // the decoder's named slices also take a single string
			return []string{"string", "list"}
		}
		return []string{"list"}
	}
	return []string{"mapping"}
}
