package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// canned answers discovery with a number of made-up kinds. It is data to draw, and tests nothing of discovery.
type canned int

func (c canned) RoundTrip(request *http.Request) (*http.Response, error) {
	body := `{"kind":"APIGroupList"}`
	switch request.URL.Path {
	case "/api":
		body = `{"kind":"APIVersions","versions":["v1"]}`
	case "/api/v1":
		resources := make([]string, c)
		for i := range resources {
			resources[i] = fmt.Sprintf(`{"name":"kind%[1]ds","kind":"Kind%03[1]d","namespaced":true,"verbs":["get","list","watch"]}`, i)
		}
		body = `{"resources":[` + strings.Join(resources, ",") + `]}`
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// BenchmarkKeyToFrame has 1,000 members, 300 kinds and 10,000 changes. In the
// "news" cases a fresh snapshot arrives before each key, so every row is rebuilt.
func BenchmarkKeyToFrame(b *testing.B) {
	snapshot, plan := &fleet.Snapshot{}, &reconcile.Plan{Bundles: []string{"shop"}, Settled: true, Members: map[string]reconcile.Standing{}}
	var names []string
	for i := range 1000 {
		catalog, err := discovery.Fetch(b.Context(), canned(300-i%5), nil)
		testbed.Check(b, err)
		names = append(names, fmt.Sprintf("arn:aws:eks:eu-west-1:123456789012:cluster/member-%04d", i))
		snapshot.Members = append(snapshot.Members, &fleet.Member{Name: names[i], State: fleet.Ready, Catalog: catalog, Version: "v1.34.3", Labels: map[string]string{"env": "prod"}})
		plan.Members[names[i]] = reconcile.Standing{Changes: 10_000}
	}
	for i := range 10_000 {
		plan.Changes = append(plan.Changes, &reconcile.Change{
			ID: fmt.Sprint(i), Ref: reconcile.Ref{Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("web-", i)}, Action: reconcile.Update, Members: names,
			Fields: []reconcile.Field{{Path: "spec.replicas", From: json.RawMessage("1"), To: json.RawMessage("2")}},
		})
	}
	for _, view := range [][2]string{{"1", "clusters"}, {"2", "kinds"}, {"3", "changes"}} {
		for _, news := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/news=%t", view[1], news), func(b *testing.B) {
				m := staticModel(b, snapshot, plan, time.Now())
				m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
				m.Update(keyPress(view[0]))
				for i := 0; b.Loop(); i++ {
					if news {
						m.state.Version, m.state.Plan = m.state.Version+1, new(*plan)
					}
					m.Update(keyPress([]string{"j", "k"}[i/200%2]))
					m.View()
				}
			})
		}
	}
}
