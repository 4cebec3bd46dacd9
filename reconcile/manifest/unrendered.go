package manifest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/sops"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// This file recognises manifests that another tool must first render or decrypt. A server would accept many of them as they are.

const (
	sopsAdvice      = "to have it decrypted, give the bundle sops: true, or pass --sops"
	sopsMessage     = "this is encrypted with SOPS, and is never applied; " + sopsAdvice
	templateMessage = "this is still a template, and is never applied; render it first, or in fleetdeck.yaml " +
		"use helm for a chart, and substitute for ${name}"
)

// isEncrypted reports whether a document is, or a Secret holds, a file that SOPS has encrypted.
func isEncrypted(content map[string]any) bool {
	if sops.HasMetadata(content) {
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
			decoded, _ := base64.StdEncoding.DecodeString(text)
			if strings.HasPrefix(text, sops.ValuePrefix) || bytes.Contains(decoded, []byte(sops.ValuePrefix)) {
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

// refuseYtt returns an error for a ytt template. Its directives are comments, so it parses as plain YAML.
func refuseYtt(file string, text []byte) error {
	if !bytes.Contains(text, []byte("#@")) { // much faster than the pattern
		return nil
	}
	match := yttDirective.FindIndex(text)
	if match == nil {
		return nil
	}
	line := 1 + bytes.Count(text[:match[0]], []byte("\n"))
	return fmt.Errorf("%s:%d: %s", file, line, templateMessage)
}

// explainIfTemplate replaces the message of a syntax error, if the document looks like a template.
func explainIfTemplate(fault *yamldoc.Error) error {
	if templateSyntax.Match(fault.Text) {
		fault.Message = templateMessage
	}
	return fault
}

// refuseUnrendered returns an error for an object that parses but is encrypted, or still a template. Much else may
// hold braces, such as alert rules and scripts, so it looks only where Kubernetes' own kinds have no use for them.
func refuseUnrendered(document yamldoc.Document, object *unstructured.Unstructured) error {
	group := object.GroupVersionKind().Group
	mayBeCustom := strings.Contains(group, ".") && group != "networking.k8s.io"
	switch {
	case isEncrypted(object.Object):
		return document.Errorf(sopsMessage)
	case placeholder.MatchString(object.GetName() + object.GetNamespace()):
		return document.Child("metadata").Errorf(templateMessage)
	case mayBeCustom:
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

// findTemplate looks for a string that is a template in the value of a key. It returns the steps to it, the last one first.
func findTemplate(value any, key string) (path []string, found bool) {
	switch value := value.(type) {
	case string:
		return nil, isTemplate(value, key)
	case []any:
		for i, item := range value {
			if path, found := findTemplate(item, key); found {
				return append(path, strconv.Itoa(i)), true
			}
		}
	case map[string]any:
		for name, child := range value {
			childKey := name
			if key == "data" || key == "stringData" { // there, "image" is just a name
				childKey = ""
			}
			if path, found := findTemplate(child, childKey); found {
				return append(path, name), true
			}
		}
	}
	return nil, false
}

func isTemplate(value, key string) bool {
	if !strings.Contains(value, "{") { // much faster than the patterns
		return false
	}
	isImagePlaceholder := key == "image" && placeholder.MatchString(value)
	return isImagePlaceholder || helmAction.MatchString(value)
}
