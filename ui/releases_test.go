package ui

import (
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/releases"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/helmreleases"
)

func sampleRelease(namespace, name, version string) releases.Instance {
	chart := helm.ChartName{Name: name, Version: version, AppVersion: "v" + version}
	return releases.Instance{
		Release:  helm.ID{Namespace: namespace, Name: name},
		Revision: 7,
		State:    releases.State{Chart: chart, Status: helm.Deployed},
	}
}

// sampleReleases has staging ahead with one release. One member has a failed release, and one a damaged record.
// There are also some releases that are alike everywhere.
func sampleReleases(snapshot *fleet.Snapshot, alike int) *releases.Survey {
	var holdings []releases.Holding
	for _, member := range snapshot.Members {
		holding := releases.Holding{Member: member.Name, IsComplete: true}
		ingress := sampleRelease("ingress", "nginx", "4.12.0")
		certificates := sampleRelease("certs", "cert-manager", "1.16.2")
		certificates.Controller = "Flux"
		cache := sampleRelease("shop", "redis", "20.1.0")
		switch {
		case member.Labels["env"] == "staging":
			ingress = sampleRelease("ingress", "nginx", "4.13.0")
		case member.Name == "prod-us-1":
			certificates.Status = helm.Failed
		case member.Name == "prod-eu-1":
			cache.Chart = helm.ChartName{}
			cache.Problem = helm.ErrNotARecord.Error()
			holding.Notices = []string{"release shop/redis: " + cache.Problem}
		}
		ingress.Bundle = "ingress"
		holding.Instances = []releases.Instance{ingress, certificates}
		if member.Labels["env"] == "prod" {
			holding.Instances = append(holding.Instances, cache)
		}
		for i := range alike {
			holding.Instances = append(holding.Instances, sampleRelease("tools", fmt.Sprint("agent-", i+1), "0.3.1"))
		}
		holdings = append(holdings, holding)
	}
	return releases.NewSurvey(holdings, len(holdings))
}

func releasesModel(t testing.TB, size, alike int) (*model, *helmreleases.View) {
	m := staticModel(t, labelledFleet(t, size), &reconcile.Plan{Settled: true}, sampleTime)
	m.Update(tea.WindowSizeMsg{Width: 120, Height: 30})
	press(m, "6")
	view, _ := m.navigation.top().(*helmreleases.View)
	view.Show(sampleReleases(m.state.Fleet, alike))
	return m, view
}

func TestReleasesFrames(t *testing.T) {
	for _, size := range fleetSizes {
		m, _ := releasesModel(t, size, 1)
		requireFrame(t, fmt.Sprint("releases-", size), m, 80, 24)
		press(m, "j")
		requireFrame(t, fmt.Sprint("releases-", size), m, 120, 24)
		press(m, "enter")
		requireFrame(t, fmt.Sprint("releases-members-", size), m, 80, 24)
	}
}

func TestReleasesAreNarrowedToThoseThatStandOutAndNameTheirMembers(t *testing.T) {
	m, _ := releasesModel(t, 40, 1)
	shown := func(keys string) string {
		press(m, keys)
		return plainText(m.View())
	}
	Check(t, Lacks(shown("d"), "tools/agent-1"))
	Check(t, Contains(shown("d"), "tools/agent-1"))
	Check(t, Contains(shown("/ 4 . 1 3 enter"), "›ingress/nginx"))
	Check(t, Contains(shown("w"), "nginx 4.13.0 (app v4.13.0), deployed, kept by bundle ingress: 10 clusters", "staging-us-3"))
	press(m, "esc esc / p r o d - e u - 1 enter")
	Check(t, Contains(shown("enter enter"), "shop/redis on prod-eu-1", "Unreadable:  its record"))
	Check(t, Contains(shown("!"), "notice: prod-eu-1: release shop/redis: its record is not in the format"))
}

func TestSettingsThatUseTheKeyOfReleasesKeepWorking(t *testing.T) {
	m := sampleModel(t)
	keys, err := keymap.New(map[keymap.Action][]string{keymap.GoHistory: {"6"}})
	Check(t, err)
	m.state.Keys = keys
	press(m, "6")
	Check(t, Equal(m.navigation.top().Scope(), "History"))
	press(m, "tab")
	Check(t, Equal(m.navigation.top().Scope(), "Releases"))
}

func BenchmarkReleasesKeyToFrame(b *testing.B) {
	const members, alike = 200, 50
	b.Run("j k", func(b *testing.B) {
		m, _ := releasesModel(b, members, alike)
		keys := strings.Fields("j k")
		for i := 0; b.Loop(); i++ {
			press(m, keys[i%2])
		}
	})
	b.Run("fresh snapshots", func(b *testing.B) {
		m, view := releasesModel(b, members, alike)
		survey := sampleReleases(m.state.Fleet, alike)
		for b.Loop() {
			view.Show(new(*survey))
			press(m, "j")
		}
	})
}
