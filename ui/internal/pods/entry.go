package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/podstatus"
	"fleetdeck/ui/internal/screen"
)

const (
	// Below minFullWidth the table has only the ends of the names of pods and nodes, and leaves out READY and AGE.
	minFullWidth   = 120
	shortNameWidth = 6
	shortNodeWidth = 11
)

var headings = []string{"", screen.ClusterColumn, "POD", "READY", "STATE", "RESTARTS", "LAST EXIT", "NODE", "AGE"}

// entry is one row: a pod, or a member that has the workload and no pod of it.
type entry struct {
	onMember *inspect.MemberPods
	// pod is nil if the member has none.
	pod *inspect.Pod
}

// urgency orders the rows.
type urgency int

const (
	unhealthy urgency = iota
	// failed is for a pod that will not start again.
	failed
	notReady
	outOfDate
	healthy
	finished
)

// sortedEntries puts the most urgent first, and among those the rows of firstMember.
func sortedEntries(snapshot *inspect.Pods, firstMember string, now time.Time) []entry {
	var byUrgency [finished + 1][]entry
	add := func(e entry) {
		level := e.urgency(now)
		byUrgency[level] = append(byUrgency[level], e)
	}
	members := slices.Clone(snapshot.Members)
	if i := slices.IndexFunc(members, func(onMember inspect.MemberPods) bool { return onMember.Member == firstMember }); i > 0 {
		members = slices.Concat(members[i:i+1], members[:i], members[i+1:])
	}
	for i := range members {
		onMember := &members[i]
		if len(onMember.Pods) == 0 {
			add(entry{onMember: onMember})
		}
		for _, pod := range onMember.Pods {
			add(entry{onMember: onMember, pod: pod})
		}
	}
	return slices.Concat(byUrgency[:]...)
}

func (e entry) id() string {
	if e.pod == nil {
		return e.onMember.Member
	}
	return e.onMember.Member + "\x00" + e.pod.Name
}

func (e entry) urgency(now time.Time) urgency {
	switch {
	case !e.onMember.IsCurrent:
		return outOfDate
	case e.pod == nil && e.onMember.IsUnhealthy(now):
		return unhealthy
	case e.pod == nil:
		return healthy
	case e.pod.IsOver:
		return finished
	case e.pod.HasFailed:
		return failed
	case e.pod.IsUnhealthy(now):
		return unhealthy
	case !e.pod.IsReady:
		return notReady
	}
	return healthy
}

func (e entry) matches(filter string) bool {
	if e.pod == nil {
		return screen.Matches(filter, e.onMember.Member, e.whyNoPod())
	}
	return screen.Matches(filter, e.onMember.Member, e.pod.Name, e.pod.State, e.pod.Node, e.pod.Trouble.Summary)
}

// cells returns one for each of the headings.
func (e entry) cells(selected map[string]bool, isNarrow bool, now time.Time) []screen.Text {
	var mark, name, ready, restarts, lastExit, node, age screen.Text
	if selected[e.onMember.Member] {
		mark = screen.Accent.Text(screen.SelectedMark)
	}
	if pod := e.pod; pod != nil {
		name.Text = pod.Name
		restarts.Text = strconv.Itoa(pod.Restarts())
		lastExit.Text = describeExit(pod.LastExit(), now)
		node.Text = pod.Node
		if isNarrow {
			host, _, _ := strings.Cut(pod.Node, ".")
			name.Text = endOf(pod.Name, shortNameWidth)
			node.Text = endOf(host, shortNodeWidth)
		} else {
			readyCount, total := pod.ReadyCount()
			ready.Text = strconv.Itoa(readyCount) + "/" + strconv.Itoa(total)
			age.Text = printable.Age(now.Sub(pod.Created))
		}
	}
	member := screen.Plain.Text(e.onMember.Member)
	return []screen.Text{mark, member, name, ready, e.stateCell(now), restarts, lastExit, node, age}
}

// endOf shortens a name from its start, since generated names differ at their end.
func endOf(name string, width int) string {
	if len(name) <= width {
		return name
	}
	return "…" + name[len(name)-width+1:]
}

func (e entry) stateCell(now time.Time) screen.Text {
	state := e.whyNoPod()
	if e.pod != nil {
		state = e.pod.State
	}
	switch e.urgency(now) {
	case unhealthy, failed:
		return screen.Bad.Text("✗ " + state)
	case notReady:
		return screen.Warn.Text("… " + state)
	case outOfDate:
		return screen.Faint.Text("? " + state)
	case finished:
		return screen.Faint.Text("- " + state)
	}
	return screen.Good.Text("✓ " + state)
}

func (e entry) whyNoPod() string {
	switch {
	case !e.onMember.IsCurrent:
		return "pods not read"
	case !e.onMember.SelectsPods:
		return "selects no pods"
	}
	return "no pods"
}

// describe says all that a narrow table leaves out.
func (e entry) describe(now time.Time) string {
	if e.pod == nil {
		return printable.Join("; ", e.onMember.Member+": "+e.whyNoPod(), cmp.Or(e.onMember.Reason, e.onMember.Note))
	}
	ready, total := e.pod.ReadyCount()
	state := fmt.Sprintf("%d/%d ready, %s old", ready, total, printable.Age(now.Sub(e.pod.Created)))
	if e.pod.IsCrashLooping(now) && e.pod.Trouble.Summary == "" {
		state = "keeps restarting; " + state
	}
	node := ""
	if e.pod.Node != "" {
		node = "node " + e.pod.Node
	}
	return e.pod.Name + ": " + printable.Join("; ", cmp.Or(e.pod.Trouble.Detail, e.pod.Trouble.Summary), state, node)
}

// describeExit gives the code and the age, as "code 1, 2m", or the reason in place of the code where that tells more.
func describeExit(exit *podstatus.Exit, now time.Time) string {
	if exit == nil {
		return ""
	}
	how := exit.Reason
	if how == "" || how == "Error" || how == "Completed" {
		how = "code " + strconv.Itoa(exit.Code)
	}
	if exit.At.Unix() <= 0 { // a container that never started has no time
		return how
	}
	return how + ", " + printable.Age(now.Sub(exit.At))
}
