package helmreleases

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"fleetdeck/internal/app/releases"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/ui/internal/screen"
)

// Both end with the columns that a narrow screen can best do without.
var (
	releaseHeadings  = []string{"RELEASE", "ON", "VERSION", "STATUS", "STANDS OUT ON", "KEPT BY", "CHART"}
	instanceHeadings = []string{screen.ClusterColumn, "VERSION", "STATUS", "REVISION", "KEPT BY", "APP VERSION", "CHART"}
)

// standsOutColumn is the position of STANDS OUT ON.
const standsOutColumn = 4

// releaseRow sums up a release over all members. It names the first of the members that stand out,
// which the view replaces with the roster's wording once the row is on screen.
func releaseRow(release *releases.Row, memberCount int) screen.Row {
	usual := releases.State{Chart: release.Chart}
	return screen.Row{ID: release.Release.String(), Cells: []screen.Text{
		screen.Plain.Text(release.Release.String()),
		screen.Plain.Textf("%d/%d", len(release.Instances), memberCount),
		versionsCell(release),
		statusesCell(release),
		screen.Warn.Text(printable.FirstFew(release.StandingOut(), roster.MaxListed)),
		keepersCell(release),
		screen.Plain.Text(usual.ChartTitle()),
	}}
}

// versionsCell gives the version of most members, with a mark if some have another chart or version.
func versionsCell(release *releases.Row) screen.Text {
	hasOtherChart := func(variant releases.Variant) bool { return variant.HasOtherChartThan(release.Chart) }
	if slices.ContainsFunc(release.Variants, hasOtherChart) {
		return screen.Warn.Text("≠ " + release.Chart.Version)
	}
	return screen.Plain.Text(release.Chart.Version)
}

// statusesCell gives the worst status, and counts the members that have it unless all do.
func statusesCell(release *releases.Row) screen.Text {
	worst := statusOf(slices.MinFunc(release.Variants, func(a, b releases.Variant) int {
		return cmp.Compare(statusOf(a.State).rank, statusOf(b.State).rank)
	}).State)
	count := 0
	for _, variant := range release.Variants {
		if statusOf(variant.State) == worst {
			count += len(variant.Members)
		}
	}
	if count == len(release.Instances) {
		return worst.cell()
	}
	return worst.tone.Textf("%s %d %s", worst.mark, count, worst.word)
}

// keepersCell names the keeper of the first variant whose keeper is known, and counts the other keepers.
func keepersCell(release *releases.Row) screen.Text {
	var keepers []string
	for _, variant := range release.Variants {
		if keeper := variant.Keeper(); keeper != releases.UnknownKeeper {
			keepers = distinct.Append(keepers, keeper)
		}
	}
	switch len(keepers) {
	case 0:
		return screen.Faint.Text(releases.UnknownKeeper)
	case 1:
		return screen.Plain.Text(keepers[0])
	}
	return screen.Plain.Textf("%s +%d", keepers[0], len(keepers)-1)
}

// status is how the state of a release is shown. The worst has the lowest rank.
type status struct {
	rank       int
	tone       screen.Tone
	mark, word string
}

func statusOf(state releases.State) status {
	word := string(state.Status)
	switch {
	case state.Status == helm.Failed:
		return status{rank: 0, tone: screen.Bad, mark: "✗", word: word}
	case state.Status.IsPending() || state.Status == helm.Uninstalling:
		return status{rank: 1, tone: screen.Warn, mark: "…", word: word}
	case state.Status != helm.Deployed:
		return status{rank: 2, tone: screen.Warn, mark: "!", word: word}
	case state.IsUnreadable():
		return status{rank: 3, tone: screen.Warn, mark: "?", word: "unreadable"}
	}
	return status{rank: 4, tone: screen.Good, mark: "✓", word: word}
}

func (s status) cell() screen.Text { return s.tone.Text(s.mark + " " + s.word) }

// instanceRows returns a row for each member that has the release, first those that stand out. Its ID is the member's name.
func instanceRows(release *releases.Row) []screen.Row {
	var standingOut, others []screen.Row
	for _, instance := range release.Instances {
		version := screen.Plain.Text(instance.Chart.Version)
		if instance.HasOtherChartThan(release.Chart) {
			version = screen.Warn.Text("≠ " + version.Text)
		}
		row := screen.Row{ID: instance.Member, Cells: []screen.Text{
			screen.Plain.Text(instance.Member),
			version,
			statusOf(instance.State).cell(),
			screen.Plain.Text(strconv.Itoa(instance.Revision)),
			screen.Plain.Text(instance.Keeper()),
			screen.Plain.Text(instance.Chart.AppVersion),
			screen.Plain.Text(instance.ChartTitle()),
		}}
		if instance.StandsOut() {
			standingOut = append(standingOut, row)
		} else {
			others = append(others, row)
		}
	}
	return append(standingOut, others...)
}

// instanceLines give all that is known of a release on one member, since a table may cut it.
func instanceLines(instance releases.Instance) []screen.Text {
	lines := screen.Plain.Texts([]string{
		"Chart:       " + instance.ChartTitle(),
		"Version:     " + instance.Chart.Version,
		"App version: " + instance.Chart.AppVersion,
		"Status:      " + string(instance.Status),
		"Revision:    " + strconv.Itoa(instance.Revision),
		"Kept by:     " + instance.Keeper(),
	})
	if instance.Problem != "" {
		lines = append(lines, screen.Warn.Text("Unreadable:  "+instance.Problem))
	}
	return lines
}

// describeState gives "ingress-nginx 4.12.0 (app 1.12.0), deployed, kept by Flux".
func describeState(state releases.State) string {
	chart := printable.Join(" ", state.ChartTitle(), state.Chart.Version)
	if state.Chart.AppVersion != "" {
		chart += " (app " + state.Chart.AppVersion + ")"
	}
	return fmt.Sprintf("%s, %s, kept by %s", chart, state.Status, state.Keeper())
}

// variantLine describes one variant of a release. members is the description of its members.
func variantLine(variant releases.Variant, members string) screen.Text {
	shown := statusOf(variant.State)
	text := describeState(variant.State) + ": " + members
	switch {
	case !variant.StandsOut():
		return screen.Plain.Text(shown.mark + " " + text)
	case shown.tone == screen.Good:
		return screen.Warn.Text("≠ " + text)
	}
	return shown.tone.Text(shown.mark + " " + text)
}

// matches reports whether a filter is found in a release's name, in any of its variants, or in the names
// of the members that stand out.
func matches(filter string, release *releases.Row) bool {
	if filter == "" {
		return true
	}
	texts := append(release.StandingOut(), release.Release.String())
	for _, variant := range release.Variants {
		texts = append(texts, describeState(variant.State))
	}
	return screen.Matches(filter, texts...)
}
