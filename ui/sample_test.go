package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
	"fleetdeck/ui/internal/runs"
	"fleetdeck/ui/internal/workloads"
)

// The members of the sample fleet.
const (
	sampleEU      = "arn:aws:eks:eu-west-1:123456789012:cluster/shop-production-blue-with-a-long-name"
	sampleUS      = "arn:aws:eks:us-east-2:123456789012:cluster/shop-production-blue-with-a-long-name"
	sampleAP      = "prod-ap"
	sampleStaging = "staging"
	sampleTokyo   = "東京-本番"
)

var (
	sampleTime = time.Date(2026, 3, 4, 10, 30, 0, 0, time.Local)
	sampleWeb  = reconcile.Ref{Kind: "Deployment", Namespace: "shop", Name: "web"}
)

// sampleModel returns a model with made-up snapshots, so that its frames are the same on every machine.
func sampleModel(t *testing.T) *model {
	m := staticModel(t, sampleFleet(t), samplePlan(), sampleTime)
	m.state.Run = &reconcile.Run{}
	m.state.Progress = sampleProgress()
	return m
}

func sampleFleet(t *testing.T) *fleet.Snapshot {
	ready := func(name string, minorVersion int, latency time.Duration, kindCount int) *fleet.Member {
		return &fleet.Member{
			Name:      name,
			Source:    "/home/me/.kube/config",
			Server:    "https://cluster.example",
			State:     fleet.Ready,
			Version:   fmt.Sprintf("v1.%d.3", minorVersion),
			Latency:   latency,
			Catalog:   sampleCatalog(t, kindCount),
			Labels:    map[string]string{"env": "prod"},
			Protected: name == sampleEU || name == sampleUS,
			Hub:       name == sampleStaging,
		}
	}
	return &fleet.Snapshot{Members: []*fleet.Member{
		ready(sampleEU, 30, 20*time.Millisecond, 12),
		ready(sampleUS, 31, 51*time.Millisecond, 11),
		{
			Name:   sampleAP,
			Source: "hub staging, Secret clusters/ap",
			State:  fleet.Unreachable,
			Cause:  "connection refused",
			Since:  sampleTime.Add(-2 * time.Minute),
		},
		ready(sampleStaging, 33, 113*time.Millisecond, 9),
		ready(sampleTokyo, 34, 144*time.Millisecond, 8),
	}}
}

func samplePlan() *reconcile.Plan {
	return &reconcile.Plan{
		Bundles: []string{"shop"},
		Settled: true,
		Members: map[string]reconcile.Standing{
			sampleEU:      {Changes: 3, Protected: true},
			sampleUS:      {Changes: 2, Protected: true},
			sampleAP:      {Changes: 1},
			sampleStaging: {},
			sampleTokyo:   {},
		},
		Changes: []*reconcile.Change{{
			ID:       "1",
			Bundle:   "shop",
			Ref:      sampleWeb,
			Action:   reconcile.Update,
			Members:  []string{sampleEU, sampleUS},
			Warnings: []string{"the image has no digest"},
			Fields: []reconcile.Field{{
				Path:  Image,
				From:  json.RawMessage(`"registry.example/web:1.8.2"`),
				To:    json.RawMessage(`"registry.example/web:1.9.0"`),
				Owner: "kubectl-set",
			}},
		}, {
			ID:      "2",
			Bundle:  "shop",
			Ref:     reconcile.Ref{Kind: "Service", Namespace: "shop", Name: "legacy"},
			Action:  reconcile.Delete,
			Members: []string{sampleEU, sampleUS},
			Reason:  "has left the manifests",
		}, {
			ID:      "3",
			Bundle:  "shop",
			Ref:     reconcile.Ref{Kind: "CollaSet", Namespace: "shop", Name: "cache"},
			Action:  reconcile.Blocked,
			Members: []string{sampleEU},
			Reason:  "kind not served there",
		}},
	}
}

func sampleProgress() *reconcile.Progress {
	return &reconcile.Progress{
		Run:      "20260304-102800-k3xq",
		Finished: true,
		Halted:   sampleStaging,
		Errors:   []reconcile.Problem{{Message: "halted at staging: not healthy within 5m0s: Deployment shop/web: 1 of 2 ready"}},
		Stops: []reconcile.Stop{
			{Wave: "canary", Member: sampleStaging, Phase: reconcile.Troubled},
			{Wave: "production", Member: sampleEU, Phase: reconcile.Untouched},
			{Wave: "production", Member: sampleUS, Phase: reconcile.Untouched},
		},
		Results: []reconcile.Result{
			{Member: sampleStaging, Ref: sampleWeb, Outcome: reconcile.Done},
			{Member: sampleEU, Ref: sampleWeb, Outcome: reconcile.Skipped},
			{Member: sampleUS, Ref: sampleWeb, Outcome: reconcile.Skipped},
		},
	}
}

// showSampleData fills the top screen, if it is one that reads its own data.
func showSampleData(m *model) {
	switch top := m.navigation.top().(type) {
	case *workloads.View:
		top.Show(sampleWorkloads())
	case *runs.View:
		top.Show(sampleHistory())
	}
}

func sampleWorkloads() *inspect.Workloads {
	oldImage := []string{"registry.example/web:1.8.2"}
	newImage := []string{"registry.example/web:1.9.0"}
	healthy := discovery.Workload{Desired: 3, Ready: 3, Health: discovery.Healthy, Images: oldImage}
	updating := discovery.Workload{Desired: 2, Ready: 1, Health: discovery.Progressing, Reason: "1 of 2 ready", Images: newImage}
	return &inspect.Workloads{Rows: []inspect.Row{{
		Ref:      inspect.Ref{GroupVersionKind: schema.GroupVersionKind{Kind: "Deployment"}, Namespace: "shop", Name: "web"},
		Workload: discovery.Workload{Desired: 8, Ready: 7, Health: discovery.Progressing, Images: oldImage},
		Instances: []inspect.Instance{
			{Member: "a", Workload: healthy},
			{Member: "b", Workload: healthy},
			{Member: sampleStaging, Workload: updating, HasOtherImages: true},
		},
	}, {
		Ref:       inspect.Ref{GroupVersionKind: schema.GroupVersionKind{Kind: "StatefulSet"}, Namespace: "shop", Name: "orders"},
		Workload:  healthy,
		Instances: []inspect.Instance{{Member: "a"}},
	}}}
}

func sampleHistory() *reconcile.Past {
	return &reconcile.Past{Runs: []history.Run{{
		ID:      "20260304-102800-k3xq",
		Started: sampleTime,
		User:    "ci@runner",
		Bundles: []string{"shop"},
		Members: []string{sampleStaging},
		Outcome: "halted",
	}, {
		ID:      "20260303-091500-b7mm",
		Started: sampleTime.AddDate(0, 0, -1),
		User:    "ci@runner",
		Bundles: []string{"shop"},
		Members: []string{sampleAP, sampleStaging, sampleTokyo},
		Outcome: "done",
	}}}
}

// sampleCatalog returns a catalog of made-up kinds.
func sampleCatalog(t testing.TB, kindCount int) *discovery.Catalog {
	catalog, err := discovery.Fetch(t.Context(), sampleDiscovery{kindCount: kindCount}, nil)
	Check(t, err)
	return catalog
}

// sampleDiscovery answers discovery requests with made-up kinds. It only supplies data to draw, and is no test of discovery.
type sampleDiscovery struct{ kindCount int }

func (d sampleDiscovery) RoundTrip(request *http.Request) (*http.Response, error) {
	body := `{"kind":"APIGroupList"}`
	switch request.URL.Path {
	case "/api":
		body = `{"kind":"APIVersions","versions":["v1"]}`
	case "/api/v1":
		const resource = `{"name":"kind%[1]ds","kind":"Kind%03[1]d","namespaced":true,"verbs":["get","list","watch"]}`
		resources := make([]string, d.kindCount)
		for i := range resources {
			resources[i] = fmt.Sprintf(resource, i)
		}
		body = `{"resources":[` + strings.Join(resources, ",") + `]}`
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}
