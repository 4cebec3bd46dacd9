package workloads

import (
	"slices"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/roster"
	"fleetdeck/ui/internal/screen"
)

// minFullWidth is from which width reasons have a column beside those of the images.
const minFullWidth = 160

// layout is the choice of columns.
type layout struct {
	// sharesLastColumn puts the reason of an unhealthy workload where a healthy one has its images.
	sharesLastColumn bool
}

func layoutFor(workloads []inspect.Row, isNarrow bool) layout {
	hasReason := func(workload inspect.Row) bool { return workload.Reason != "" }
	return layout{sharesLastColumn: isNarrow && slices.ContainsFunc(workloads, hasReason)}
}

func (l layout) headings() []string {
	if l.sharesLastColumn {
		return []string{"WORKLOAD", "ON", "READY", "HEALTH", "REASON, OR IMAGES"}
	}
	return []string{"WORKLOAD", "ON", "READY", "HEALTH", "IMAGES", "DIFFERS ON", "REASON"}
}

// row sums up a workload over all members.
func (l layout) row(workload *inspect.Row, describe report.Describer) screen.Row {
	cells := []screen.Text{
		screen.Plain.Text(workload.String()),
		screen.Plain.Textf("%d", len(workload.Instances)),
		readyCell(workload.Workload),
		healthCells[workload.Health],
	}
	images := screen.Plain.Text(shortImages(workload.Images))
	differing := screen.Warn.Text(describe(workload.MembersWithOtherImages()))
	reason := screen.Warn.Text(locatedReason(workload, describe))
	switch {
	case !l.sharesLastColumn:
		cells = append(cells, images, differing, reason)
	case reason.Text != "":
		cells = append(cells, reason)
	case differing.Text != "":
		cells = append(cells, screen.Join(images, screen.Warn.Text("; differs on "), differing))
	default:
		cells = append(cells, images)
	}
	return screen.Row{ID: workload.Group + "/" + workload.String(), Cells: cells}
}

// locatedReason gives the reason of the worst member with all that have it, and counts the members that have another.
func locatedReason(workload *inspect.Row, describe report.Describer) string {
	if workload.Reason == "" {
		return ""
	}
	var names []string
	otherCount := 0
	for _, instance := range workload.Instances {
		if instance.Reason == workload.Reason {
			names = append(names, instance.Member)
		} else if instance.Health != discovery.Healthy {
			otherCount++
		}
	}
	reason := workload.Reason + " on " + describe(names)
	if otherCount > 0 {
		reason += "; unhealthy on " + printable.Count(otherCount, "more cluster")
	}
	return reason
}

// firstFew stands in for the roster's wording in the rows that are not on screen.
func firstFew(names []string) string { return printable.FirstFew(names, roster.MaxListed) }

// unhealthyFirst keeps the order among workloads that are equally urgent.
func unhealthyFirst(workloads []inspect.Row) []*inspect.Row {
	sorted := make([]*inspect.Row, len(workloads))
	for i := range workloads {
		sorted[i] = &workloads[i]
	}
	slices.SortStableFunc(sorted, func(a, b *inspect.Row) int { return rankOf(a) - rankOf(b) })
	return sorted
}

// rankOf is lowest for the most urgent. Jobs come after what should be serving: a failed one may be only the history
// of a CronJob, and one that is progressing is at work.
func rankOf(workload *inspect.Row) int {
	type state struct {
		health discovery.Health
		isJob  bool
	}
	order := []state{
		{health: discovery.Failed},
		{health: discovery.Progressing},
		{health: discovery.Failed, isJob: true},
		{health: discovery.HealthUnknown},
		{health: discovery.HealthUnknown, isJob: true},
		{health: discovery.Progressing, isJob: true},
	}
	if rank := slices.Index(order, state{health: workload.Health, isJob: workload.Kind == "Job"}); rank >= 0 {
		return rank
	}
	return len(order)
}
