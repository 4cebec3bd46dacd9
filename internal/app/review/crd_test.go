package review

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestTheOverviewOfACRDNamesWhatObjectsLose(t *testing.T) {
	const keepsAll = `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`
	withSpec := func(schema string) json.RawMessage {
		root := `{"properties":{"spec":` + schema + `}}`
		return json.RawMessage(`{"spec":{"versions":[{"name":"v1","schema":{"openAPIV3Schema":` + root + `}}]}}`)
	}
	for _, c := range []struct{ before, after, want string }{
		{keepsAll, `{"type":"object"}`, "[- v1 spec keeps only the fields in its schema]"},
		{`{"type":"object"}`, keepsAll, "[]"},
		{`{"type":"string"}`, `{"type":"string","enum":["a","b"]}`, `[! v1 spec must now be one of "a", "b"]`},
		{`{"enum":["a","b"]}`, `{"enum":["b"]}`, `[! v1 spec can no longer be "a"]`},
	} {
		var lines []string
		for _, change := range compareDefinitions(withSpec(c.before), withSpec(c.after)) {
			lines = append(lines, fmt.Sprintf("%c %s", effectMarks[change.effect], change.text))
		}
		if got := fmt.Sprint(lines); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
