package ui

import (
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/upgrade"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// sampleEvidence gives the members of v1.24 old CronJobs, and those of staging an old FlowSchema in a bundle.
// One member has a release of its own, and one does not let its Secrets be listed.
func sampleEvidence(snapshot *fleet.Snapshot, cronJobs int) *upgrade.Survey {
	cronJob := schema.FromAPIVersionAndKind("batch/v1beta1", "CronJob")
	var readings []upgrade.MemberReading
	for _, member := range snapshot.Members {
		reading := &upgrade.Reading{}
		if strings.HasPrefix(member.Version, "v1.24") {
			for i := range cronJobs {
				reading.Uses = append(reading.Uses, upgrade.Use{
					API: cronJob, Namespace: "shop", Name: fmt.Sprint("report-", i+1), RemovedIn: 25,
					Evidence: upgrade.InManagedFields, By: "kubectl-client-side-apply",
				})
			}
			reading.Uses = append(reading.Uses, upgrade.Use{API: cronJob, RemovedIn: 25, Evidence: upgrade.Requested})
		}
		if member.Labels["env"] == "staging" {
			reading.Uses = append(reading.Uses, upgrade.Use{
				API:  schema.FromAPIVersionAndKind("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema"),
				Name: "batch-lane", RemovedIn: 32, Evidence: upgrade.InBundle, By: "platform",
			})
		}
		switch member.Name {
		case "prod-us-1":
			reading.Uses = append(reading.Uses, upgrade.Use{
				API:       schema.FromAPIVersionAndKind("policy/v1beta1", "PodDisruptionBudget"),
				Namespace: "shop", Name: "cache", RemovedIn: 25,
				Evidence: upgrade.InRelease, By: "cache", ReleaseNamespace: "shop",
			})
		case "prod-eu-1":
			reading.Gaps = []upgrade.Gap{{Subject: "Helm's Secrets", Cause: "listing them across the cluster is forbidden"}}
		}
		read := *member
		read.Catalog = nil // those of the sample have too few kinds to tell whether a replacement is served
		readings = append(readings, upgrade.MemberReading{Member: &read, Reading: reading})
	}
	survey := upgrade.NewSurvey(readings)
	survey.HasBundles = true
	return survey
}

func deprecationsModel(t testing.TB, size, cronJobs int) *model {
	m := staticModel(t, labelledFleet(t, size), &reconcile.Plan{Settled: true}, sampleTime)
	m.Update(tea.WindowSizeMsg{Width: 120, Height: 30})
	press(m, "D")
	m.actions.deprecations.Show(sampleEvidence(m.state.Fleet, cronJobs))
	return m
}

func TestDeprecationsFrames(t *testing.T) {
	for _, size := range fleetSizes {
		m := deprecationsModel(t, size, 2)
		requireFrame(t, fmt.Sprint("deprecations-", size), m, 80, 24)
		press(m, "j")
		requireFrame(t, fmt.Sprint("deprecations-", size), m, 120, 30)
	}
}

func TestTheOperatorChoosesTheVersionToUpgradeTo(t *testing.T) {
	m := deprecationsModel(t, 40, 2)
	shown := func() string { return plainText(m.View()) }
	Check(t, Contains(shown(), "Upgrade to 1.35", "FlowSchema batch-lane"))
	press(m, "[ [ [")
	Check(t, Contains(shown(), "Upgrade to 1.32", "FlowSchema batch-lane"))
	press(m, "[")
	Check(t, Lacks(shown(), "FlowSchema"))
	press(m, "t 1 . 2 4 enter")
	Check(t, Contains(shown(), "Upgrade to 1.24  ? 1 not fully read  ✓ 39 ready", "forbidden"))
	press(m, "t x enter")
	Check(t, Contains(shown(), "Upgrade to 1.24", `"x" is not a version`))
	press(m, "] esc D")
	m.actions.deprecations.Show(sampleEvidence(m.state.Fleet, 2))
	Check(t, Contains(shown(), "Upgrade to 1.25", "CronJob shop/report-1"))
}

func TestAFindingIsFoundByItsMemberAndNamesThemAll(t *testing.T) {
	m := deprecationsModel(t, 40, 2)
	press(m, "/ s t a g i n g - e u - 2 enter")
	Check(t, Lacks(plainText(m.View()), "PodDisruptionBudget"))
	for _, key := range []string{"w", "enter"} {
		press(m, key)
		Check(t, Contains(plainText(m.View()), "FlowSchema batch-lane, by bundle platform", "staging-ap-1", "staging-us-3"))
		press(m, "esc")
	}
}

func BenchmarkDeprecationsKeyToFrame(b *testing.B) {
	const cronJobs = 200
	for _, keys := range []string{"j k", "[ ]"} {
		b.Run(keys, func(b *testing.B) {
			m := deprecationsModel(b, 1000, cronJobs)
			m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
			keys := strings.Fields(keys)
			for i := 0; b.Loop(); i++ {
				press(m, keys[i%2])
			}
		})
	}
	b.Run("fresh snapshots", func(b *testing.B) {
		m := deprecationsModel(b, 1000, cronJobs)
		survey := sampleEvidence(m.state.Fleet, cronJobs)
		for b.Loop() {
			m.state.Fleet = new(*m.state.Fleet)
			m.state.Version++
			m.actions.deprecations.Show(new(*survey))
			press(m, "j")
		}
	})
}

func TestANarrowListKeepsTheNamesAndStaysAtTheTopAsFindingsArrive(t *testing.T) {
	m := deprecationsModel(t, 40, 0)
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	Check(t, Contains(plainText(m.View()), "›✗ PodDisruptionBudget shop/cache "))
	m.actions.deprecations.Show(sampleEvidence(m.state.Fleet, 30))
	press(m, "t 1 . 3 enter")
	Check(t, Contains(plainText(m.View()), "›✗ CronJob shop/report-1 ", "row 1 of 34", "if you mean 1.30"))
	press(m, "G")
	Check(t, Contains(plainText(m.View()), "row 34 of 34", "PodDisruptionBudget shop/cache ", "listing them"))
}
