package secret

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"fleetdeck/internal/base/yamldoc"
)

// maxMarks is from how many marks on an object is hidden whole, so that its annotation stays small.
const maxMarks = 500

// entry is a scalar, as text, with the key that it stands under.
type entry struct{ key, text string }

// Decrypted has the values that were encrypted in some files, and finds where they land in objects. The zero value and
// nil are empty. Add to it first; from the first search on it must not change, and is safe from many goroutines.
type Decrypted struct {
	texts map[string]bool
	// common are booleans and small numbers. So many fields have the same that they are found only under their own key.
	common map[entry]bool
	// files are whole texts whose values are among the others.
	files map[string]bool
	// plain is what the same inputs have in the open.
	plain map[entry]bool

	needlesOnce sync.Once
	// needles are the values, and their lines, as they are looked for within a longer text.
	needles []string
}

// IsEmpty reports whether nothing has been decrypted.
func (d *Decrypted) IsEmpty() bool { return d == nil || len(d.texts)+len(d.common) == 0 }

func addTo[K comparable](set *map[K]bool, element K) {
	if *set == nil {
		*set = map[K]bool{}
	}
	(*set)[element] = true
}

func entryOf(key string, scalar any) entry { return entry{key: key, text: fmt.Sprint(scalar)} }

// AddText adds one value.
func (d *Decrypted) AddText(text string) {
	if strings.TrimSpace(text) != "" {
		addTo(&d.texts, text)
	}
}

// AddFile adds the whole text of a file whose values are added too.
func (d *Decrypted) AddFile(text string) { addTo(&d.files, text) }

// AddDocument adds the scalars of a decrypted document that its encrypted form does not show.
// What names an object is always shown, and so is left out.
func (d *Decrypted) AddDocument(encrypted, decrypted any) {
	shown := &Decrypted{}
	shown.AddPlain(encrypted)
	if object, isMapping := decrypted.(map[string]any); isMapping && object["kind"] != nil {
		metadata, _ := object["metadata"].(map[string]any)
		shown.AddPlain(map[string]any{"apiVersion": object["apiVersion"], "kind": object["kind"], "type": object["type"]})
		shown.AddPlain(map[string]any{"name": metadata["name"], "namespace": metadata["namespace"]})
	}
	for key, scalar := range everything.scalars(decrypted) {
		if found := entryOf(key, scalar); shown.plain[found] {
			addTo(&d.plain, found)
		} else {
			d.addScalar(key, scalar)
		}
	}
}

// AddAll adds what another set has.
func (d *Decrypted) AddAll(other *Decrypted) {
	for text := range other.texts {
		addTo(&d.texts, text)
	}
	for found := range other.common {
		addTo(&d.common, found)
	}
	for found := range other.plain {
		addTo(&d.plain, found)
	}
}

// AddMarked adds what the marks of an object hide, and the rest of it as plain.
func (d *Decrypted) AddMarked(object map[string]any) {
	for key, scalar := range MarksOf(object).scalars(object) {
		d.addScalar(key, scalar)
	}
	d.AddPlain(Mask(object))
}

// AddPlain adds a document that was never encrypted. A field that has the same key and value is not hidden.
func (d *Decrypted) AddPlain(tree any) {
	for key, scalar := range everything.scalars(tree) {
		addTo(&d.plain, entryOf(key, scalar))
	}
}

func (d *Decrypted) addScalar(key string, scalar any) {
	found := entryOf(key, scalar)
	_, isText := scalar.(string)
	_, isBoolean := scalar.(bool)
	if isBoolean || !isText && len(found.text) < minWord {
		addTo(&d.common, found)
		return
	}
	d.AddText(found.text)
	if number, isWhole := scalar.(int64); isWhole {
		d.AddText(fmt.Sprint(float64(number))) // Helm reads every number as a float
	}
	// These two keys of a kustomization or a patch hold values within a text.
	if _, value, isPair := strings.Cut(found.text, "="); isPair && key == "literals" {
		d.AddText(value)
	}
	if key == "patch" {
		for document := range yamldoc.Parse("", []byte(found.text)) {
			d.AddDocument(nil, document.Value)
		}
	}
}

// AddTo makes each value sensitive in messages.
func (d *Decrypted) AddTo(values *Values) {
	if d == nil {
		return
	}
	for text := range d.texts {
		values.Add(text)
	}
}

// HasReference reports whether a text is a decrypted file, or holds a decrypted value that reads as a variable.
func (d *Decrypted) HasReference(text string) bool {
	if d.IsEmpty() {
		return false
	}
	if d.files[text] {
		return true
	}
	for value := range d.texts {
		if strings.Contains(value, "${") && strings.Contains(text, strings.TrimSpace(value)) {
			return true
		}
	}
	return false
}

// Mark returns an object with MarksAnnotation for each field that holds a decrypted value,
// or the object itself if there is none. Marks that it has already stay.
func (d *Decrypted) Mark(object map[string]any) map[string]any {
	if d.IsEmpty() {
		return object
	}
	search := markSearch{decrypted: d, isSecret: Is(object)}
	search.visit(object, nil, nil)
	if len(search.found) == 0 {
		return object
	}
	if len(search.found) > maxMarks {
		search.widen()
	}
	return withMarks(object, slices.Concat(MarksOf(object), search.found))
}

// isIn reports whether a scalar is a decrypted value, or holds one.
func (d *Decrypted) isIn(key string, scalar any) bool {
	found := entryOf(key, scalar)
	if d.plain[found] {
		return false
	}
	if d.texts[found.text] || d.files[found.text] || d.common[found] {
		return true
	}
	d.needlesOnce.Do(d.makeNeedles)
	for _, reading := range readingsOf(found.text) {
		evened := evenOut(reading)
		isInText := func(needle string) bool { return strings.Contains(evened, needle) }
		if d.texts[reading] || slices.ContainsFunc(d.needles, isInText) {
			return true
		}
	}
	return false
}

// makeNeedles leaves out a value that is in the open too, such as a user that is named after its namespace.
func (d *Decrypted) makeNeedles() {
	isPlain := map[string]bool{}
	for found := range d.plain {
		isPlain[found.text] = true
	}
	for _, text := range withDecoded(slices.Collect(maps.Keys(d.texts))) {
		whole := evenOut(text)
		if len(whole) < minWord || isPlain[text] || !utf8.ValidString(text) {
			continue
		}
		d.needles = append(d.needles, whole)
		for line := range strings.Lines(text) {
			if part := evenOut(line); len(part) >= minPart {
				d.needles = append(d.needles, part)
			}
		}
	}
	slices.Sort(d.needles)
	d.needles = slices.Compact(d.needles)
}

// evenOut takes from a text what indenting, folding or a change of case would alter.
func evenOut(text string) string { return strings.Join(strings.Fields(fold(text)), " ") }

// base64Run matches enough base64 for a value that is looked for within a text.
var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{6,}`)

// readingsOf returns a text, and what templates commonly write as it or as a part of it: escaped, or in base64.
func readingsOf(text string) []string {
	readings := withDecoded([]string{text})
	for _, outer := range slices.Clone(readings) {
		for _, escape := range escapes {
			if plain, _ := unescape(outer, escape); plain != outer {
				readings = append(readings, plain)
			}
		}
		for _, run := range base64Run.FindAllString(outer, -1) {
			readings = append(readings, decodeBase64(run)...)
		}
	}
	return readings
}
