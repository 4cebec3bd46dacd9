package workloads

import (
	"cmp"
	"strings"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/ui/internal/screen"
)

var (
	workloadHeadings = []string{"WORKLOAD", "ON", "READY", "HEALTH", "IMAGES", "DIFFERS ON", "REASON"}
	instanceHeadings = []string{screen.ClusterColumn, "READY", "UPDATED", "HEALTH", "IMAGES", "NOTE"}
)

var healthCells = map[discovery.Health]screen.Text{
	discovery.Healthy:       screen.Good.Text("✓ healthy"),
	discovery.Progressing:   screen.Warn.Text("… progressing"),
	discovery.Failed:        screen.Bad.Text("✗ failed"),
	discovery.HealthUnknown: screen.Faint.Text("? unknown"),
}

// workloadRow returns the row that sums up a workload over all members.
func workloadRow(workload *inspect.Row) screen.Row {
	const maxDifferingNames = 3
	return screen.Row{ID: workload.Group + "/" + workload.String(), Cells: []screen.Text{
		screen.Plain.Text(workload.String()),
		screen.Plain.Textf("%d", len(workload.Instances)),
		readyCell(workload.Workload),
		healthCells[workload.Health],
		screen.Plain.Text(shortImages(workload.Images)),
		screen.Warn.Text(printable.FirstFew(workload.MembersWithOtherImages(), maxDifferingNames)),
		screen.Warn.Text(workload.Reason),
	}}
}

// instanceRows returns a row for each member that has the workload. A row's ID is the member's name.
func instanceRows(workload *inspect.Row) []screen.Row {
	var rows []screen.Row
	for _, instance := range workload.Instances {
		images := screen.Plain.Text(shortImages(instance.Images))
		if instance.HasOtherImages {
			images = screen.Warn.Text("! " + images.Text)
		}
		rows = append(rows, screen.Row{ID: instance.Member, Cells: []screen.Text{
			screen.Plain.Text(instance.Member),
			readyCell(instance.Workload),
			screen.Plain.Textf("%d", instance.Updated),
			healthCells[instance.Health],
			images,
			screen.Plain.Text(cmp.Or(instance.Reason, instance.Note)),
		}})
	}
	return rows
}

func readyCell(workload discovery.Workload) screen.Text {
	return screen.Plain.Textf("%d/%d", workload.Ready, workload.Desired)
}

// shortImages lists images without their registries and paths. The detail shows them in full.
func shortImages(images []string) string {
	short := make([]string, len(images))
	for i, image := range images {
		short[i] = image[strings.LastIndex(image, "/")+1:]
	}
	return strings.Join(short, " ")
}
