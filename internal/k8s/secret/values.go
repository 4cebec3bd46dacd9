package secret

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	"fleetdeck/internal/k8s/kube"
)

// Values is a set of sensitive texts, to be taken out of messages. The zero value is empty.
// Add to it first; from the first Scrub on it must not change, and is safe from many goroutines.
type Values struct {
	sensitive []string
	// public texts stay in a message even where a sensitive one holds them too.
	public []string

	// Most sets never meet a message, so the index is built only when one does.
	indexOnce sync.Once
	index     *index
}

// ValuesOf returns what Scrub would take out of messages about an object, for scrubbing many of them.
func ValuesOf(object map[string]any) *Values {
	values := &Values{}
	values.AddObject(object)
	if !Is(object) {
		values.addPublicTree(CoverOf(object).WithCopies(nil, object).Mask(object))
	}
	return values
}

// Add makes a text sensitive.
func (v *Values) Add(text string) {
	if text != "" {
		v.sensitive = append(v.sensitive, text)
	}
}

// AddPublic names a text that is no secret, such as the name of a file, an object or a key.
func (v *Values) AddPublic(text string) { v.public = append(v.public, text) }

// AddTree makes each string and number in decoded YAML sensitive, and each key that may be a value. The other keys are public.
func (v *Values) AddTree(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, value := range tree {
			v.AddKey(key, value)
			v.AddTree(value)
		}
	case []any:
		for _, item := range tree {
			v.AddTree(item)
		}
	case string:
		v.Add(tree)
	case int64:
		v.Add(fmt.Sprint(tree))
		v.Add(fmt.Sprint(float64(tree))) // Helm reads every number as a float
	case float64:
		v.Add(fmt.Sprint(tree))
		v.Add(strconv.FormatFloat(tree, 'f', -1, 64))
	}
}

// AddKey makes the key of an entry public if it is a name, and else sensitive.
func (v *Values) AddKey(key string, value any) {
	if IsKey(key, value) {
		v.AddPublic(key)
	} else {
		v.Add(key)
	}
}

// AddSecret makes sensitive what Mask hides of a Secret, and its name and keys public.
func (v *Values) AddSecret(object map[string]any) { v.addSecretFields(object, nil) }

// AddObject makes sensitive all that Mask hides of an object.
func (v *Values) AddObject(object map[string]any) {
	if Is(object) {
		v.AddSecret(object)
	}
	for _, scalar := range MarksOf(object).scalars(object) {
		v.AddTree(scalar)
	}
}

func (v *Values) addSecretFields(node map[string]any, path []string) {
	for key, value := range node {
		here := append(slices.Clip(path), key)
		child, isMapping := value.(map[string]any)
		text, isText := value.(string)
		switch {
		case Covers(here...):
			v.AddKey(key, value)
			v.AddTree(value)
		case isMapping:
			v.addSecretFields(child, here)
		case !isText || !IsKey(text, text):
			v.addIfMisplaced(here, value)
		case len(here) <= 2: // not a label or an annotation, which may repeat a value
			v.AddPublic(text)
		}
	}
}

// addIfMisplaced makes sensitive what stands in place of a name, a type or the metadata, and cannot be one.
// A value gets there by a wrong indentation.
func (v *Values) addIfMisplaced(path []string, value any) {
	if len(path) == 1 || path[1] == "name" || path[1] == "namespace" {
		v.AddTree(value)
	}
}

// AddAddress makes the credentials in an address sensitive.
func (v *Values) AddAddress(address string) {
	for _, credential := range credentialsOf(address) {
		v.Add(credential)
	}
	v.AddPublic(WithoutCredentials(address))
}

// addPublicTree makes each key and scalar in decoded YAML public.
func (v *Values) addPublicTree(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, value := range tree {
			v.AddPublic(key)
			v.addPublicTree(value)
		}
	case []any:
		for _, item := range tree {
			v.addPublicTree(item)
		}
	default:
		v.AddPublic(fmt.Sprint(tree))
	}
}

// Scrub puts Hidden in place of each sensitive text in a message, whole or in part, as it is or encoded.
// objects are those that the message is about. What Mask hides of them is sensitive too,
// and all else that those other than Secrets hold is public, since a diff shows it. v may be nil.
func (v *Values) Scrub(message string, objects ...map[string]any) string {
	if message == "" {
		return ""
	}
	own := &Values{}
	for _, object := range objects {
		if Is(object) {
			own.AddSecret(object)
			message = kube.ReplaceQuotedValues(message, Hidden)
			message = kube.ReplaceQuotedData(message, Hidden)
		}
	}
	passwords := findPasswordsOfAddresses(message)
	marks := MarksOf(objects...)
	if v.isEmpty() && own.isEmpty() && marks == nil {
		return hideSpans(message, passwords)
	}
	withCopies := Cover{Marks: marks}.WithCopies(nil, objects...) // a status may quote a value too
	for _, object := range objects {
		for _, scalar := range marks.scalars(object) { // one state may lack the marks of another
			own.AddTree(scalar)
		}
		if !Is(object) {
			own.addPublicTree(withCopies.Mask(object))
		}
	}
	search := finder{own.indexed()}
	if v != nil {
		search = append(search, v.indexed())
	}
	return hideSpans(message, append(passwords, search.find(message, maxEncodings)...))
}

func (v *Values) isEmpty() bool { return v == nil || len(v.sensitive) == 0 }

func (v *Values) indexed() *index {
	v.indexOnce.Do(func() { v.index = newIndex(v.sensitive, v.public) })
	return v.index
}

// Scrub removes the values of any Secrets among objects from a server's message.
func Scrub(message string, objects ...map[string]any) string {
	return new(Values).Scrub(message, objects...)
}
