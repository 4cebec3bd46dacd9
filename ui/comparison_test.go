package ui

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/compare"
	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/browse"
)

var comparedWeb = inspect.Ref{
	GroupVersionKind: schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"},
	Namespace:        "shop",
	Name:             "web",
}

// comparisonModel opens the comparison of a Deployment whose manifest on each member is given. That is "" where it is
// missing, and an error's text after "error: ".
func comparisonModel(t testing.TB, size int, manifestOn func(*fleet.Member) string) (*model, *compare.Result) {
	snapshot := labelledFleet(t, size)
	comparison := compare.New(snapshot.Members, comparedWeb)
	for _, member := range snapshot.Members {
		manifest := manifestOn(member)
		if cause, isError := strings.CutPrefix(manifest, "error: "); isError {
			comparison.Add(member.Name, nil, errors.New(cause))
			continue
		}
		var live *unstructured.Unstructured
		Check(t, yaml.Unmarshal([]byte(manifest), &live))
		comparison.Add(member.Name, live, nil)
	}
	m := staticModel(t, snapshot, &reconcile.Plan{}, sampleTime)
	view := browse.Comparison(comparedWeb)
	m.navigation.stack = append(m.navigation.stack, view)
	view.Show(comparison.Get())
	return m, comparison.Get()
}

// withFewOddMembers has a hotfix on one member. In a larger fleet, staging differs too, one member lacks it and one is down.
func withFewOddMembers(member *fleet.Member) string {
	switch {
	case member.Name == "prod-us-1":
		return Deployment("web", "registry.example/web:1.8.3-hotfix")
	case member.Name == "prod-eu-7":
		return ""
	case member.Name == "prod-ap-2":
		return "error: unreachable: connection refused"
	case member.Labels["env"] == "staging" && member.Name != "staging-eu-1":
		return Deployment("web", "registry.example/web:1.9.0", "env: [{name: DEBUG, value: 'true'}]")
	}
	return Deployment("web", "registry.example/web:1.8.2")
}

// withOwnHostNames has a variant for each member, two of which also differ in another field.
func withOwnHostNames(member *fleet.Member) string {
	container := []string{fmt.Sprintf("env: [{name: HOST, value: %s.example.com}]", member.Name)}
	switch member.Name {
	case "prod-ap-1":
		container = append(container, "args: [--verbose]")
	case "prod-us-3":
		return Deployment("web", "web:1-hotfix", container...)
	}
	return Deployment("web", "web:1", container...)
}

func TestComparisonFrames(t *testing.T) {
	for _, size := range fleetSizes {
		m, _ := comparisonModel(t, size, withFewOddMembers)
		requireFrame(t, fmt.Sprint("comparison-", size), m, 80, 24)
		Check(t, Contains(plainText(m.View()), "prod-us-1"))
	}
	m, _ := comparisonModel(t, 40, withOwnHostNames)
	requireFrame(t, "comparison-all-differ-40", m, 120, 30)
	Check(t, Contains(plainText(m.View()), "args, env[name=HOST]", "prod-us-3", "env[name=HOST], image"))
}

func TestAComparisonIsFilteredOpenedAndNamed(t *testing.T) {
	m, _ := comparisonModel(t, 40, withFewOddMembers)
	for _, step := range []struct {
		keys  string
		shows []string
	}{
		{"g", []string{"›✓ 1", "variant 1, without what servers fill in", "replicas: 2"}},
		{"/ hotfix enter", []string{"›≠ 3", "+ variant 3: prod-us-1", "web:1.8.3-hotfix"}},
		{"enter", []string{"Deployment shop/web: - variant 1, + variant 3: prod-us-1", "web:1.8.3-hotfix"}},
		{"esc w", []string{"Missing: 1 cluster", "prod-eu-7", "Not read: unreachable", "prod-ap-2", "Variant 3: 1 cluster"}},
		{"esc v", []string{"Deployment shop/web on prod-us-1"}},
		{"esc esc / staging-us-2 enter v", []string{"Show Deployment shop/web on", "staging-ap-1"}},
		{"esc / nothing enter", []string{"Nothing matches"}},
	} {
		press(m, step.keys)
		Check(t, Contains(plainText(m.View()), step.shows...))
	}
}

func TestAComparisonFitsEveryTerminal(t *testing.T) {
	for _, manifestOn := range []func(*fleet.Member) string{
		withFewOddMembers,
		withOwnHostNames,
		func(member *fleet.Member) string { return "error: \x1b]0;x\a " + member.Name },
	} {
		m, _ := comparisonModel(t, 40, manifestOn)
		for height := range 24 {
			for _, width := range []int{20, 80} {
				m.Update(tea.WindowSizeMsg{Width: width, Height: height})
				press(m, []string{"G", "g", "pgdown"}[height%3])
				Check(t, checkFrame(m.View(), width, height))
			}
		}
	}
}

// BenchmarkComparisonKeyToFrame has 1,000 members. In the "news" cases a fresh result and fleet arrive before each key.
func BenchmarkComparisonKeyToFrame(b *testing.B) {
	for name, manifestOn := range map[string]func(*fleet.Member) string{"few": withFewOddMembers, "all": withOwnHostNames} {
		for _, news := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s-differ/news=%t", name, news), func(b *testing.B) {
				m, result := comparisonModel(b, 1000, manifestOn)
				view, _ := m.navigation.top().(*browse.ComparisonView)
				m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
				for i := 0; b.Loop(); i++ {
					if news {
						m.state.Version++
						m.state.Fleet = new(*m.state.Fleet)
						view.Show(new(*result))
					}
					press(m, []string{"j", "k"}[i%2])
				}
			})
		}
	}
}
