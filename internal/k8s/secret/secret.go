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

// Hidden stands in for a value.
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

// copiesObject knows the annotations in which tools keep a copy of the object or its token.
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
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, form := range forms {
		const shortest = 4 // anything shorter is hidden only as a whole word
		if len(form) >= shortest {
			message = strings.ReplaceAll(message, form, "\x00")
		} else if word, err := regexp.Compile(`\b` + regexp.QuoteMeta(form) + `\b`); form != "" && err == nil {
			message = word.ReplaceAllLiteralString(message, "\x00")
		}
	}
	return strings.ReplaceAll(message, "\x00", Hidden)
}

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
