package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/base/yamldoc"
)

// position is embedded in a section so that later errors can name its line. The decoder fills it in.
type position struct{ At yamldoc.Document }

// hasKey reports whether the section has a key, even one without a value.
func (p position) hasKey(key string) bool {
	mapping, _ := p.At.Value.(map[string]any)
	_, found := mapping[key]
	return found
}

// stringOrList is a list that may also be written as one string.
type stringOrList []string

// valuesList is a list that may also be written as one item, and an item as its path alone.
type valuesList []valuesSection

// scalar is a text, a number or a boolean that keeps its type.
type scalar variables.Value

// tree is a mapping with any content.
type tree map[string]any

// decodeFile fills a struct from a file, and reports every key and value that does not fit.
// A field's "key" tag names it in the file, and ends in ",required" if it must be there.
// internal/dev/compat finds the keys that must be kept by the calls of this function.
func decodeFile[T any](path string, text []byte, into *T) (empty bool, err error) {
	var errs []error
	empty = true
	for document, syntaxErr := range yamldoc.Parse(path, text) {
		switch {
		case syntaxErr != nil:
			errs = append(errs, syntaxErr)
		case !empty:
			errs = append(errs, document.Errorf("a second document; the settings must be one"))
		default:
			empty = false
			errs = append(errs, value{Document: document, name: "the file"}.decode(reflect.ValueOf(into).Elem())...)
		}
	}
	return empty, errors.Join(errs...)
}

// value is a part of a file, with what errors call it.
type value struct {
	yamldoc.Document
	name string
}

func (v value) field(key string) value { return value{Document: v.Child(key), name: key} }

func (v value) isList() bool {
	_, isList := v.Value.([]any)
	return isList
}

func (v value) mustBe(what string) []error { return []error{v.Errorf("%s must be %s", v.name, what)} }

// decode stores the value in a Go value, as that one's type asks, and returns all that does not fit.
func (v value) decode(into reflect.Value) []error {
	kind := into.Kind()
	isCollection := kind == reflect.Slice || kind == reflect.Map
	switch {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return v.decode(into.Elem())
	case isCollection && v.Value == nil:
		into.SetZero()
		return nil
	case into.Type() == reflect.TypeFor[time.Duration]():
		return v.decodeDuration(into)
	case into.Type() == reflect.TypeFor[scalar]():
		return v.decodeScalar(into)
	case into.Type() == reflect.TypeFor[valuesSection]() && v.Text() != "":
		into.Set(reflect.ValueOf(valuesSection{position: position{At: v.Document}, Path: v.Text()}))
		return nil
	case kind == reflect.Bool:
		return v.decodeBool(into)
	case kind == reflect.Int:
		return v.decodeCount(into)
	case kind == reflect.String:
		return v.decodeString(into)
	case kind == reflect.Slice:
		return v.decodeList(into)
	}
	mapping, isMapping := v.Value.(map[string]any)
	if !isMapping {
		return v.mustBe("a mapping")
	}
	if into.Type() == reflect.TypeFor[tree]() {
		into.Set(reflect.ValueOf(tree(mapping)))
		return nil
	}
	keys := slices.Sorted(maps.Keys(mapping))
	if kind == reflect.Map {
		return v.decodeMap(keys, into)
	}
	return v.decodeSection(keys, into)
}

func (v value) decodeDuration(into reflect.Value) []error {
	duration, err := time.ParseDuration(v.Text())
	if err != nil || duration < 0 {
		return v.mustBe("a duration such as 30s or 5m")
	}
	into.SetInt(int64(duration))
	return nil
}

func (v value) decodeScalar(into reflect.Value) []error {
	decoded, isScalar := variables.ValueOf(v.Document)
	if !isScalar {
		return v.mustBe("one text, number or boolean")
	}
	into.Set(reflect.ValueOf(scalar(decoded)))
	return nil
}

func (v value) decodeBool(into reflect.Value) []error {
	truth, isBool := v.Value.(bool)
	if !isBool {
		return v.mustBe("true or false")
	}
	into.SetBool(truth)
	return nil
}

func (v value) decodeCount(into reflect.Value) []error {
	count, err := strconv.Atoi(v.Text())
	if err != nil || count < 0 {
		return v.mustBe("a whole number, 0 or more")
	}
	into.SetInt(int64(count))
	return nil
}

// decodeString takes any scalar as it was written, so that 1.10 does not become 1.1.
func (v value) decodeString(into reflect.Value) []error {
	switch v.Value.(type) {
	case nil, []any, map[string]any:
		return v.mustBe("text")
	}
	into.SetString(v.Text())
	return nil
}

func (v value) decodeList(into reflect.Value) []error {
	var items []yamldoc.Document
	switch {
	case v.isList():
		items = v.Items()
	case into.Type() == reflect.TypeFor[stringOrList](), into.Type() == reflect.TypeFor[valuesList]():
		items = []yamldoc.Document{v.Document}
	default:
		return v.mustBe("a list")
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	var errs []error
	for i, item := range items {
		errs = append(errs, value{Document: item, name: "each of " + v.name}.decode(into.Index(i))...)
	}
	return errs
}

func (v value) decodeMap(keys []string, into reflect.Value) []error {
	into.Set(reflect.MakeMap(into.Type()))
	var errs []error
	for _, key := range keys {
		element := reflect.New(into.Type().Elem()).Elem()
		errs = append(errs, v.field(key).decode(element)...)
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), element)
	}
	return errs
}

// decodeSection fills a struct. It reports a missing key only if nothing else is wrong, as that key may just be misspelt.
func (v value) decodeSection(keys []string, into reflect.Value) []error {
	if at := into.FieldByName("At"); at.IsValid() {
		at.Set(reflect.ValueOf(v.Document))
	}
	fields := fieldsByKey(into.Type())
	known := slices.Sorted(maps.Keys(fields))
	var errs []error
	for _, key := range keys {
		if field, isKnown := fields[key]; isKnown {
			errs = append(errs, v.field(key).decode(into.FieldByIndex(field.Index))...)
		} else {
			errs = append(errs, v.Child(key).Errorf("unknown key %q; the nearest known key is %q", key, nearest(key, known)))
		}
	}
	if len(errs) > 0 {
		return errs
	}
	for _, key := range known {
		if isRequired(fields[key]) && !slices.Contains(keys, key) {
			return []error{v.Errorf("%s is missing", key)}
		}
	}
	return nil
}

// fieldsByKey returns the fields of a section that have a "key" tag, with those of the structs that it embeds.
func fieldsByKey(section reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(section) {
		if key, _, _ := strings.Cut(field.Tag.Get("key"), ","); key != "" {
			fields[key] = field
		}
	}
	return fields
}

func isRequired(field reflect.StructField) bool {
	return strings.HasSuffix(field.Tag.Get("key"), ",required")
}
