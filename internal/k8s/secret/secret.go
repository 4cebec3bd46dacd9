// Package secret keeps the values of Secrets out of what is shown and stored.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"fleetdeck/internal/k8s/kube"
)

// Hidden is shown in place of a value.
const Hidden = "(hidden)"

// Is reports whether an object is a Secret. A mistyped apiVersion is no reason to show its values.
func Is(object map[string]any) bool {
	kind, _ := object["kind"].(string)
	version, _ := object["apiVersion"].(string)
	group, _, _ := strings.Cut(version, "/")
	return strings.EqualFold(kind, "Secret") && !strings.Contains(group, ".")
}

// Covers reports whether the field at path in a Secret may hold a value. Unknown
// fields count, since a misspelt "stringdata" holds the same values as the real one.
func Covers(path ...string) bool {
	switch path[0] {
	case "apiVersion", "kind", "type", "immutable":
		return false
	case "metadata":
		return len(path) > 2 && path[1] == "annotations" && copiesObject(path[2])
	}
	return true
}

// copiesObject reports whether an annotation is one in which a tool keeps a copy of the object or its token.
func copiesObject(key string) bool {
	return strings.Contains(key, "last-applied") || key == "kapp.k14s.io/original" ||
		key == "objectset.rio.cattle.io/applied" || key == "openshift.io/token-secret.value"
}

// Mask returns an object that is safe to show: the object itself, unless it is a Secret.
func Mask(object map[string]any) map[string]any {
	if !Is(object) {
		return object
	}
	masked := runtime.DeepCopyJSON(object)
	eachValue(masked, nil, func(parent map[string]any, key string) { parent[key] = Hidden })
	return masked
}

// eachValue calls visit for every field below node that may hold a secret value.
func eachValue(node map[string]any, path []string, visit func(parent map[string]any, key string)) {
	for key, value := range node {
		here := append(slices.Clip(path), key)
		if child, ok := value.(map[string]any); ok {
			eachValue(child, here, visit)
		} else if Covers(here...) {
			visit(node, key)
		}
	}
}

// Scrub removes the values of any Secrets among objects from a server's message.
func Scrub(message string, objects ...map[string]any) string {
	var forms []string
	for _, object := range objects {
		if !Is(object) {
			continue
		}
		message = kube.ReplaceQuotedValues(message, Hidden)
		eachValue(object, nil, func(parent map[string]any, key string) {
			forms = append(forms, spellings(fmt.Sprint(parent[key]))...)
		})
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // a form may hold a shorter one
	for _, form := range forms {
		message = markOccurrences(message, form)
	}
	return strings.ReplaceAll(message, marker, Hidden)
}

const (
	// marker stands for Hidden until all forms are out, since a later form could match inside that word.
	marker = "\x00"
	// minSubstringLength is the shortest value that is hidden inside a word. A shorter one must be a whole word.
	minSubstringLength = 4
)

func markOccurrences(message, form string) string {
	if form == "" {
		return message
	}
	if len(form) >= minSubstringLength {
		return strings.ReplaceAll(message, form, marker)
	}
	word, err := regexp.Compile(`\b` + regexp.QuoteMeta(form) + `\b`)
	if err != nil { // the form is not UTF-8
		return message
	}
	return word.ReplaceAllLiteralString(message, marker)
}

// spellings lists the forms in which a message may hold a value: as it is, in or out of base64, escaped, or line by line.
func spellings(value string) []string {
	plain := []string{value}
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		plain = append(plain, string(decoded))
	}
	forms := []string{base64.StdEncoding.EncodeToString([]byte(value))}
	for _, text := range plain {
		quoted := strconv.Quote(text)
		asJSON, _ := json.Marshal(text) // a string always encodes
		forms = append(forms, text, quoted[1:len(quoted)-1], string(asJSON[1:len(asJSON)-1]))
		for line := range strings.Lines(text) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	return forms
}
