// Package workloads is the view of each workload across members.
package workloads

import (
	"context"
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/browse"
	"fleetdeck/ui/internal/screen"
)

// View watches workloads only while it is the active one.
type View struct {
	screen.Filtered
	screen.Table
	fleet *fleet.Fleet
	query inspect.Query
	stop  context.CancelFunc

	now   *inspect.Workloads
	built screen.Memo[inputs]
	byID  map[string]*inspect.Row
}

type inputs struct {
	workloads *inspect.Workloads
	filter    string
}

// New returns the view. An empty namespace means all.
func New(members *fleet.Fleet, registry *discovery.Registry, namespace string) *View {
	return &View{fleet: members, query: inspect.Query{Registry: registry, Namespace: namespace}, stop: func() {}}
}

// Title has no count, since nothing is watched while the view is not shown.
func (v *View) Title(*screen.State) string { return "Workloads" }

// Scope implements screen.Screen.
func (v *View) Scope() keymap.Scope { return keymap.Workloads }

// Enter implements screen.Visitor.
func (v *View) Enter(s *screen.State) tea.Cmd {
	v.stop()
	ctx, stop := context.WithCancel(s.Context)
	v.stop, v.query.Only, v.now = stop, s.Chosen, &inspect.Workloads{Loading: true}
	return screen.Pull(ctx, inspect.Track(ctx, v.fleet, v.query).Next, func(_ *screen.State, now *inspect.Workloads) uint64 {
		v.Show(now)
		return now.Revision
	})
}

// Show replaces the rows.
func (v *View) Show(now *inspect.Workloads) { v.now = now }

// Copy implements screen.Copier.
func (v *View) Copy() string {
	if row := v.byID[v.ID()]; row != nil {
		return row.Name
	}
	return ""
}

// Leave implements screen.Visitor.
func (v *View) Leave() { v.stop() }

var healths = map[discovery.Health]screen.Text{
	discovery.Healthy: screen.Good.Say("✓ healthy"), discovery.Progressing: screen.Warn.Say("… progressing"),
	discovery.Failed: screen.Bad.Say("✗ failed"), discovery.HealthUnknown: screen.Faint.Say("? unknown"),
}

func ready(w discovery.Workload) screen.Text { return screen.Plain.Sayf("%d/%d", w.Ready, w.Desired) }

// tags leaves out the registries, which the detail has.
func tags(images []string) string {
	short := make([]string, len(images))
	for i, image := range images {
		short[i] = image[strings.LastIndex(image, "/")+1:]
	}
	return strings.Join(short, " ")
}

func (v *View) build() {
	if !v.built.Changed(inputs{v.now, v.Text}) {
		return
	}
	v.byID = make(map[string]*inspect.Row, len(v.now.Rows))
	rows := make([]screen.Row, len(v.now.Rows))
	for i := range v.now.Rows {
		row := &v.now.Rows[i]
		rows[i] = screen.Row{ID: row.Group + "/" + row.String(), Cells: []screen.Text{
			screen.Plain.Say(row.String()), screen.Plain.Sayf("%d", len(row.Instances)), ready(row.Workload), healths[row.Health],
			screen.Plain.Say(tags(row.Images)), screen.Warn.Say(printable.Some(row.OddOnes(), 3)),
		}}
		v.byID[rows[i].ID] = row
	}
	v.Set([]string{"WORKLOAD", "ON", "READY", "HEALTH", "IMAGES", "DIFFERS ON"}, screen.Matching(v.Text, rows))
}

// Draw implements screen.Screen.
func (v *View) Draw(s *screen.State, width, height int) []string {
	v.build()
	var detail []screen.Text
	if count := len(v.now.Problems); count > 0 {
		detail = append(detail, screen.Bad.Sayf("%s, such as %s: %s", printable.Count(count, "error"), v.now.Problems[0].Member, v.now.Problems[0].Message))
	}
	switch row := v.byID[v.ID()]; {
	case row == nil && v.Text != "":
		return s.NoMatch(width, height, v.Text)
	case row == nil && len(detail) > 0:
		return s.Theme.Empty(width, height, "No workloads could be read. With rights in one namespace only, start with -n NAMESPACE.", detail[0].Text)
	case row == nil && v.now.Loading:
		return s.Theme.Empty(width, height, "Reading workloads…", "They appear as each cluster answers.")
	case row == nil:
		return s.Theme.Empty(width, height, "No workloads.", "Apply one, or list further kinds under workloads in fleetdeck.yaml.")
	default:
		detail = append(detail, screen.Strong.Sayf("%s  %s", row, strings.Join(row.Images, " ")))
		for _, one := range row.Instances {
			if note := remark(one); note != "" && len(detail) < 8 {
				detail = append(detail, screen.Warn.Say(one.Member+": "+note))
			}
		}
	}
	return s.Theme.WithDetail(width, height, 4, func(height int) []string { return v.Table.Draw(s.Theme, width, height) }, detail)
}

func remark(one inspect.Instance) string {
	if one.Odd {
		return strings.TrimSuffix(fmt.Sprintf("runs %s; %s", strings.Join(one.Images, " "), one.Reason), "; ")
	}
	return one.Reason
}

// Perform implements screen.Screen.
func (v *View) Perform(_ *screen.State, action keymap.Action) screen.Effect {
	v.build()
	v.Move(action)
	switch row := v.byID[v.ID()]; {
	case row != nil && action == keymap.Open:
		return screen.Effect{Open: v.instances(v.ID(), row.Ref)}
	case row != nil && action == keymap.Everywhere:
		return screen.Effect{Open: browse.Objects(row.GroupVersionKind, row.Instances[0].Member, true)}
	}
	return screen.Effect{}
}

func (v *View) instances(id string, ref inspect.Ref) screen.Screen {
	return &screen.Picker{
		Title: ref.String(), Headings: []string{screen.ClusterColumn, "READY", "UPDATED", "HEALTH", "IMAGES", "NOTE"}, None: "It is gone from every cluster.",
		Rows: func(*screen.State) (rows []screen.Row) {
			if v.build(); v.byID[id] == nil {
				return nil
			}
			for _, one := range v.byID[id].Instances {
				images := screen.Plain.Say(tags(one.Images))
				if one.Odd {
					images = screen.Warn.Say("! " + images.Text)
				}
				rows = append(rows, screen.Row{ID: one.Member, Cells: []screen.Text{
					screen.Plain.Say(one.Member), ready(one.Workload), screen.Plain.Sayf("%d", one.Updated), healths[one.Health], images, screen.Plain.Say(one.Reason),
				}})
			}
			return rows
		},
		Pick: func(_ *screen.State, member string) screen.Effect {
			return screen.Effect{Open: browse.Object(member, ref)}
		},
	}
}
