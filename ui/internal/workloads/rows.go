package workloads

import (
	"cmp"
	"slices"
	"strings"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/roster"
	"fleetdeck/ui/internal/screen"
)

var instanceHeadings = []string{screen.ClusterColumn, "READY", "UPDATED", "HEALTH", "IMAGES", "NOTE"}

var healthCells = map[discovery.Health]screen.Text{
	discovery.Healthy:       screen.Good.Text("✓ healthy"),
	discovery.Progressing:   screen.Warn.Text("… progressing"),
	discovery.Failed:        screen.Bad.Text("✗ failed"),
	discovery.HealthUnknown: screen.Faint.Text("? unknown"),
}

// instanceRows returns a row for each member that has the workload. A row's ID is the member's name.
// Among many members, those that stand out come first.
func instanceRows(workload *inspect.Row) []screen.Row {
	instances := workload.Instances
	if len(instances) > roster.MaxListed {
		instances = oddFirst(instances)
	}
	var rows []screen.Row
	for _, instance := range instances {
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

// oddFirst puts failed instances first, then the other unhealthy ones, and then those with other images.
func oddFirst(instances []inspect.Instance) []inspect.Instance {
	var failed, unhealthy, differing, others []inspect.Instance
	for _, instance := range instances {
		switch {
		case instance.Health == discovery.Failed:
			failed = append(failed, instance)
		case instance.Health != discovery.Healthy:
			unhealthy = append(unhealthy, instance)
		case instance.HasOtherImages:
			differing = append(differing, instance)
		default:
			others = append(others, instance)
		}
	}
	return slices.Concat(failed, unhealthy, differing, others)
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
