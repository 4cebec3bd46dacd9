package manifest

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// These tell the files that another tool has to go over first. A server would take many of them as they are.

const (
	sopsMessage     = "this is encrypted with SOPS, and is never applied; decrypt it first, as in `sops -d FILE | fleetdeck plan -f -`"
	templateMessage = "this is still a template, and is never applied; render it first, or for a chart use helm in fleetdeck.yaml"
)

func encrypted(content map[string]any) bool {
	if marks, _ := content["sops"].(map[string]any); marks["mac"] != nil || marks["version"] != nil {
		return true
	}
	if !secret.Is(content) {
		return false
	}
	// A generator can put an encrypted file into a Secret.
	for _, section := range []string{"data", "stringData"} {
		values, _ := content[section].(map[string]any)
		for _, value := range values {
			text, _ := value.(string)
			if decoded, _ := base64.StdEncoding.DecodeString(text); strings.HasPrefix(text, "ENC[AES256_GCM,") || bytes.Contains(decoded, []byte("ENC[AES256_GCM,")) {
				return true
			}
		}
	}
	return false
}

var (
	templateSyntax = regexp.MustCompile(`(?m)^\s*(-\s+)?([\w./-]+:\s+)?(\{\{|\{%|<%)`)
	yttDirective   = regexp.MustCompile(`(?m)^#@ ?(load\(|data/values|overlay/|def |if |for )|^\s*[\w./-]+: #@ `)
	helmAction     = regexp.MustCompile(`^[^\n]*\{\{-?\s*(\.Values\.|\.Release\.|\.Chart\.|include ")[^\n]*$`)
	placeholder    = regexp.MustCompile(`\$\{\w+|\{\{`)
)

// nameTemplate says so if that is why a document does not parse.
func nameTemplate(fault *yamldoc.Error) error {
	if templateSyntax.Match(fault.Text) {
		fault.Message = templateMessage
	}
	return fault
}

// unready finds a template that parses. Much else may hold braces, such as alert
// rules and scripts, so it looks only where Kubernetes' own kinds have no use for them.
func unready(document yamldoc.Document, object *unstructured.Unstructured) error {
	group := object.GroupVersionKind().Group
	switch {
	case encrypted(object.Object):
		return document.Errorf(sopsMessage)
	case placeholder.MatchString(object.GetName() + object.GetNamespace()):
		return document.Child("metadata").Errorf(templateMessage)
	case strings.Contains(group, ".") && group != "networking.k8s.io":
		return nil
	}
	path, found := findTemplate(object.Object, "")
	if !found {
		return nil
	}
	for _, step := range slices.Backward(path) {
		document = document.Child(step)
	}
	return document.Errorf(templateMessage)
}

// findTemplate returns a path from its end.
func findTemplate(value any, key string) (path []string, found bool) {
	switch value := value.(type) {
	case string:
		return nil, strings.Contains(value, "{") && (helmAction.MatchString(value) || key == "image" && placeholder.MatchString(value))
	case []any:
		for i, item := range value {
			if path, found := findTemplate(item, key); found {
				return append(path, strconv.Itoa(i)), true
			}
		}
	case map[string]any:
		for name, child := range value {
			meaning := name
			if key == "data" || key == "stringData" { // there, "image" is just a name
				meaning = ""
			}
			if path, found := findTemplate(child, meaning); found {
				return append(path, name), true
			}
		}
	}
	return nil, false
}
