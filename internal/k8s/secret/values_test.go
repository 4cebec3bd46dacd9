package secret_test

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/secret"
)

func valuesOf(texts ...string) *secret.Values {
	values := &secret.Values{}
	for _, text := range texts {
		values.Add(text)
	}
	return values
}

func asBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func asJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// spellings are the ways in which programs print a value.
var spellings = map[string]func(string) string{
	"as it is":        func(text string) string { return text },
	"upper case":      strings.ToUpper,
	"Go":              strconv.Quote,
	"Go in ASCII":     strconv.QuoteToASCII,
	"JSON":            asJSON,
	"JSON in JSON":    func(text string) string { return asJSON(asJSON(text)) },
	"YAML":            func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" },
	"query":           url.QueryEscape,
	"path":            url.PathEscape,
	"HTML":            html.EscapeString,
	"base64":          asBase64,
	"base64 twice":    func(text string) string { return asBase64(asBase64(text)) },
	"base64 for URLs": func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) },
	"basic auth":      func(text string) string { return asBase64("user:" + text) },
	"base32":          func(text string) string { return base32.StdEncoding.EncodeToString([]byte(text)) },
	"hex":             func(text string) string { return hex.EncodeToString([]byte(text)) },
	"bytes":           func(text string) string { return fmt.Sprintf("%d", []byte(text)) },
	"typed bytes":     func(text string) string { return strings.TrimPrefix(fmt.Sprintf("%#v", []byte(text)), "[]byte") },
}

func TestAValueIsTakenOutInEachSpelling(t *testing.T) {
	for _, value := range []string{"hunter2", "Zq8Xv9Kw0Jp1", `p<a"s\s'w/o r&d?`, "grüße-straße", "first line\nsecond one"} {
		for name, spell := range spellings {
			got := valuesOf(value).Scrub("denied: " + spell(value) + " is weak")
			left := strings.TrimSuffix(strings.TrimPrefix(got, "denied: "), " is weak")
			if strings.Trim(left, `"'\[]{}`) != secret.Hidden {
				t.Errorf("%q %s: %s", value, name, got)
			}
		}
	}
}

func TestWhatIsHiddenAndWhatStays(t *testing.T) {
	for _, test := range []struct{ name, value, message, want string }{
		{"a part", "Zq8Xv9Kw0Jp1-and-more", "bad prefix Xv9Kw0Jp here", "bad prefix (hidden) here"},
		{"shortened", "Zq8Xv9Kw0Jp1", "cannot read Zq8Xv9K... as int", "cannot read (hidden)... as int"},
		{"a word of it", "postgres://app:s3cr3t@db/shop", "password s3cr3t is weak", "password (hidden) is weak"},
		{"a quoted part", "https://db:x7/a", `invalid port ":x7" after host`, `invalid port "(hidden)" after host`},
		{"a short line", "first line\nx7", "no key x7 here", "no key (hidden) here"},
		{"grouped digits", "739184", "got 739,184, want 9", "got (hidden), want 9"},
		{"beside a like letter", "one Zq8Xv9Kw0Jp1 two", "the value Zq8Xv9Kw0Jp1 that", "the value (hidden) that"},
		{"decoded", asBase64("hunter2"), "hunter2 is weak", "(hidden) is weak"},
		{"short, within a word", "on", "one condition is on", "one condition is (hidden)"},
		{"a line number", "12", "c/templates/a.yaml:12:3: 12 is even", "c/templates/a.yaml:12:3: (hidden) is even"},
		{"common words", "echo the request was denied >&2", "webhook denied the request", "webhook denied the request"},
		{"a common word as the value", "password", "password is weak", "(hidden) is weak"},
		{"an address that is not known", "x", "get https://me:pw@host/a", "get https://(hidden)@host/a"},
	} {
		t.Run(test.name, func(t *testing.T) { Check(t, Equal(valuesOf(test.value).Scrub(test.message), test.want)) })
	}
}

func TestWhatADiffShowsStaysInAMessage(t *testing.T) {
	deployment := object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: postgres}}")
	got := valuesOf("postgres", "hunter2").Scrub(`deployment "postgres" uses hunter2`, deployment)
	Check(t, Equal(got, `deployment "postgres" uses (hidden)`))
}

func TestAllDataThatIsQuotedIsHiddenThoughItIsNotKnown(t *testing.T) {
	known := object(t, "{apiVersion: v1, kind: Secret, metadata: {name: db}}")
	for message, want := range map[string]string{
		`old {"data":{"a":"b3RoZXI="},"kind":"Secret"}`: `old {"data":(hidden),"kind":"Secret"}`,
		`old map[data:map[a:[1 2]] kind:Secret]`:        `old map[data:(hidden) kind:Secret]`,
		`old Data:map[string][]byte{a: [1 2],},Type:`:   `old Data:(hidden),Type:`,
	} {
		Check(t, Equal(secret.Scrub(message, known), want))
	}
}

func TestAddressesLoseTheirCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:pw@charts.example/a":        "https://charts.example/a",
		"https://token@charts.example":          "https://charts.example",
		"https://me:p/w%@x@charts.example/a":    "https://charts.example/a",
		"me:pw@charts.example/a":                "charts.example/a",
		"https://git.example/a?token=x&ref=v1":  "https://git.example/a?ref=v1",
		"oci://registry.example:5000/a@sha256:": "oci://registry.example:5000/a@sha256:",
		"https://charts.example/@team/a":        "https://charts.example/@team/a",
		"stable/shop":                           "stable/shop",
	} {
		Check(t, Equal(secret.WithoutCredentials(address), want))
	}
}

func FuzzScrub(f *testing.F) {
	f.Add("", "", "denied")
	f.Add("a\"\n", "\\u00e4%", "'...")
	f.Add("\xff\xfe", "&#1;", `\ud83d\ude00 [1 2 999]`)
	f.Add("a:\n          b: ", "", "{\n  \t... // 3 identical fields")
	f.Fuzz(func(t *testing.T, before, after, message string) {
		const marker = "Zq8Xv9Kw0Jp1"
		value := before + marker + after
		values := valuesOf(value)
		about := object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
		for name, spell := range spellings {
			got := values.Scrub(message+" "+spell(value)+" "+message, about)
			if strings.Contains(got, spell(value)) || strings.Contains(strings.ToLower(got), strings.ToLower(marker)) {
				t.Errorf("%s: %q", name, got)
			}
		}
	})
}
