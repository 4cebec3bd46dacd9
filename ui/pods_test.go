package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/podstatus"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/pods"
	"fleetdeck/ui/internal/screen"
	"fleetdeck/ui/internal/workloads"
)

// samplePod is ready, or else in a crash loop.
func samplePod(member string, number int, isReady bool) *inspect.Pod {
	container := podstatus.Container{Name: "web", IsReady: isReady, IsRunning: isReady, IsCounted: true}
	pod := &inspect.Pod{Member: member, Description: podstatus.Description{
		Namespace: "shop",
		Name:      fmt.Sprint("web-7c9f6d5b84-x2k4", number),
		Created:   sampleTime.Add(-3 * time.Hour),
		Node:      fmt.Sprintf("ip-10-0-3-%d.eu-west-1.compute.internal", number),
		State:     "Running",
		IsReady:   isReady,
	}}
	if !isReady {
		container.Restarts = 7
		container.PreviousExit = &podstatus.Exit{Code: 1, Reason: "Error", At: sampleTime.Add(-2 * time.Minute)}
		pod.State = "CrashLoopBackOff"
		pod.Trouble = podstatus.Trouble{Summary: "in CrashLoopBackOff", Detail: "container web exited with code 1"}
	}
	pod.Containers = []podstatus.Container{container}
	return pod
}

// podsOfFleet has three pods on each member. They crash-loop in staging, and prod-us-1 has none.
func podsOfFleet(names []string) *inspect.Pods {
	snapshot := &inspect.Pods{Problems: []inspect.Problem{{Member: "prod-ap-1", Message: "unreachable: connection refused"}}}
	backOff := inspect.Warning{
		Kind: "Pod", Reason: "BackOff", Message: "Back-off restarting failed container web in pod <pod>", LastSeen: sampleTime,
	}
	for _, name := range names {
		onMember := inspect.MemberPods{Member: name, SelectsPods: true, IsCurrent: true}
		isStaging := strings.HasPrefix(name, "staging-")
		switch name {
		case "prod-ap-1":
			continue
		case "prod-us-1":
			onMember.Workload = discovery.Workload{Health: discovery.Progressing, Reason: "0 of 3 updated"}
		default:
			for number, isReady := range []bool{true, !isStaging, !isStaging} {
				onMember.Pods = append(onMember.Pods, samplePod(name, number, isReady))
			}
		}
		if isStaging {
			backOff.Members = append(backOff.Members, name)
			backOff.Objects += 2
			backOff.Count += 31
		}
		snapshot.Members = append(snapshot.Members, onMember)
		snapshot.Pods = append(snapshot.Pods, onMember.Pods...)
	}
	snapshot.Warnings = []inspect.Warning{backOff, {
		Kind: "ReplicaSet", Reason: "FailedCreate", Message: "denied by \x1b]0;policy\a", Count: 1, Objects: 1,
		Members: []string{"prod-us-1"}, LastSeen: sampleTime.Add(-time.Minute),
	}}
	return snapshot
}

func TestFramesOfPods(t *testing.T) {
	for _, size := range []int{4, 200} {
		for _, terminal := range []tea.WindowSizeMsg{{Width: 80, Height: 24}, {Width: 160, Height: 24}} {
			f := newTroubledFleet(t, size)
			f.Update(terminal)
			f.showPods()
			f.after("j u")
			requireFrame(t, fmt.Sprint("pods-of-", size), f.model, terminal.Width, terminal.Height)
		}
	}
	f := newTroubledFleet(t, 200)
	f.showPods()
	f.after("e")
	requireFrame(t, "warnings", f.model, 80, 24)
}

func TestARestartIsForTheMembersSelectedAmongThePodsOrElseForAllThatMayHaveIt(t *testing.T) {
	f := newTroubledFleet(t, 4)
	plan := func(_ *screen.State, _ inspect.Ref, members []string) screen.Effect {
		return screen.Effect{Message: fmt.Sprint("planned for ", members)}
	}
	view := pods.New(pods.Backend{Restart: plan, Scale: plan}, inspect.Ref{}, nil, "")
	f.navigation.stack = append(f.navigation.stack, view)
	snapshot := podsOfFleet([]string{"prod-us-1", "staging-eu-1"})
	snapshot.Missing = []string{"prod-eu-1"}
	view.Show(snapshot)
	f.View()
	Check(t, Contains(f.after("t"), "planned for [prod-ap-1 prod-us-1 staging-eu-1]"))
	Check(t, Contains(f.after("u s"), "planned for [prod-us-1 staging-eu-1]"))
	Check(t, Contains(f.after("space t"), "planned for [staging-eu-1]"))
	Check(t, Contains(f.after("p"), "There is no pod on prod-us-1"))
}

func TestUnhealthyWorkloadsComeFirstAndTheCursorWaitsForThem(t *testing.T) {
	row := func(kind, name string, health discovery.Health, reason string) inspect.Row {
		state := discovery.Workload{Health: health, Reason: reason, Images: []string{name + ":1"}}
		return inspect.Row{
			Ref:      inspect.Ref{GroupVersionKind: schema.GroupVersionKind{Kind: kind}, Namespace: "shop", Name: name},
			Workload: state,
			Instances: []inspect.Instance{
				{Member: "prod-eu-1", Workload: discovery.Workload{Health: discovery.Healthy}},
				{Member: "prod-us-1", Workload: state},
			},
		}
	}
	rows := []inspect.Row{
		row("Deployment", "api", discovery.Healthy, ""),
		row("Job", "backup", discovery.Progressing, "running"),
		row("Job", "cleanup", discovery.Failed, "BackoffLimitExceeded"),
		row("Deployment", "search", discovery.Progressing, "1 pod Unschedulable"),
		row("Deployment", "web", discovery.Failed, "2 pods in CrashLoopBackOff"),
	}
	f := newTroubledFleet(t, 4)
	f.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	press(f.model, "4")
	view := f.navigation.top().(*workloads.View)
	view.Show(&inspect.Workloads{Rows: rows[:1], Awaited: []string{"staging-eu-1"}})
	Check(t, Contains(f.after(""), "›Deployment shop/api", "1 cluster not read yet: staging-eu-1"))
	view.Show(&inspect.Workloads{Rows: rows[:4]})
	Check(t, Contains(f.after(""), "›Deployment shop/search"))

	view.Perform(f.state, keymap.Down)
	view.Show(&inspect.Workloads{Rows: rows})
	requireFrame(t, "unhealthy-workloads", f.model, 80, 24)
	Check(t, Contains(f.after(""), "›Job shop/cleanup"))

	widespread := row("Deployment", "worker", discovery.Failed, "cannot reach the api")
	widespread.Instances[0].Workload = widespread.Workload
	view.Show(&inspect.Workloads{Rows: append(rows, widespread)})
	Check(t, Contains(f.after("g"), "›Deployment shop/worker", "✗ failed on 2"))
	Check(t, Contains(f.after("/ a p i enter g"), "›Deployment shop/api", "Deployment shop/worker"))
}
