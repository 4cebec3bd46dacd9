package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"fleetdeck/internal/base/yamldoc"
)

// place is embedded in a section, to put later errors at its line.
type place struct{ At yamldoc.Document }

// list is one text or several.
type list []string

// decodeFile fills a struct from a file, and reports every key and value that does not fit.
// A field's "key" tag names it in the file, and its "doc" tag describes it in the schema.
func decodeFile[T any](path string, text []byte, into *T) (empty bool, err error) {
	var faults []error
	empty = true
	for document, fault := range yamldoc.Parse(path, text) {
		switch {
		case fault != nil:
			faults = append(faults, fault)
		case !empty:
			faults = append(faults, document.Errorf("a second document; the settings must be one"))
		default:
			faults, empty = append(faults, decode(document, "the file", reflect.ValueOf(into).Elem())...), false
		}
	}
	return empty, errors.Join(faults...)
}

func decode(d yamldoc.Document, name string, into reflect.Value) []error {
	mapping, isMapping := d.Value.(map[string]any)
	_, isList := d.Value.([]any)
	wrong := func(what string) []error { return []error{d.Errorf("%s must be %s", name, what)} }
	var faults []error
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(d, name, into.Elem())
	case d.Value == nil && (kind == reflect.Slice || kind == reflect.Map):
		into.SetZero()
	case into.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(d.Text())
		if err != nil || duration < 0 {
			return wrong("a duration such as 30s or 5m")
		}
		into.SetInt(int64(duration))
	case kind == reflect.Bool:
		value, ok := d.Value.(bool)
		if !ok {
			return wrong("true or false")
		}
		into.SetBool(value)
	case kind == reflect.String:
		if isMapping || isList || d.Value == nil {
			return wrong("text")
		}
		into.SetString(d.Text())
	case kind == reflect.Slice:
		items := d.Items()
		if !isList && into.Type() != reflect.TypeFor[list]() {
			return wrong("a list")
		} else if !isList {
			items = []yamldoc.Document{d}
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			faults = append(faults, decode(item, "each of "+name, into.Index(i))...)
		}
	case !isMapping:
		return wrong("a mapping")
	case kind == reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			value := reflect.New(into.Type().Elem()).Elem()
			faults = append(faults, decode(d.Child(key), key, value)...)
			into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), value)
		}
	default:
		return decodeSection(d, mapping, into)
	}
	return faults
}

func decodeSection(d yamldoc.Document, mapping map[string]any, into reflect.Value) (faults []error) {
	if at := into.FieldByName("At"); at.IsValid() {
		at.Set(reflect.ValueOf(d))
	}
	known := keysOf(into.Type())
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		if field, ok := known[key]; ok {
			faults = append(faults, decode(d.Child(key), key, into.FieldByIndex(field.Index))...)
		} else {
			faults = append(faults, d.Child(key).Errorf("unknown key %q; the nearest known key is %q", key, nearest(key, slices.Sorted(maps.Keys(known)))))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(known)) {
		if _, given := mapping[key]; !given && required(known[key]) && len(faults) == 0 {
			faults = append(faults, d.Errorf("%s is missing", key))
		}
	}
	return faults
}

func keysOf(section reflect.Type) map[string]reflect.StructField {
	keys := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(section) {
		if key, _, _ := strings.Cut(field.Tag.Get("key"), ","); key != "" {
			keys[key] = field
		}
	}
	return keys
}

func required(field reflect.StructField) bool {
	return strings.HasSuffix(field.Tag.Get("key"), ",required")
}

func nearest(word string, candidates []string) string {
	return slices.MinFunc(candidates, func(a, b string) int { return distance(word, a) - distance(word, b) })
}

// distance counts the edits between two words, whatever their case.
func distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
