package podstatus_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/podstatus"
)

func TestTheDescriptionOfAPod(t *testing.T) {
	const (
		up      = "ready: true, state: {running: {}}"
		done    = "state: {terminated: {exitCode: 0, reason: Completed, finishedAt: '2030-01-01T11:59:30Z'}}"
		looping = "restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}"
		crashed = "lastState: {terminated: {exitCode: 2, finishedAt: '2030-01-01T11:59:00Z'}}"
		longAgo = "lastState: {terminated: {exitCode: 137, finishedAt: '2030-01-01T09:00:00Z'}}"
		waiting = "state: {waiting: {reason: PodInitializing}}"
	)
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, test := range []struct{ setup, proxy, app, phase, want string }{
		{done, up, up, "Running", "Running 2/2, 0 restarts"},
		{up, waiting, waiting, "Pending", "Init:0/2 0/2, 0 restarts"},
		{done, waiting, waiting, "Pending", "Init:1/2 0/2, 0 restarts"},
		{looping + ", " + crashed, waiting, waiting, "Pending", "Init:CrashLoopBackOff 0/2, 4 restarts, exited 2, loops"},
		{done, up, looping + ", " + crashed, "Running", "CrashLoopBackOff 1/2, 4 restarts, exited 2, loops"},
		{done, up, "restartCount: 4, " + up + ", " + crashed, "Running", "Running 2/2, 4 restarts, exited 2, loops"},
		{done, up, "restartCount: 9, " + up + ", " + longAgo, "Running", "Running 2/2, 9 restarts, exited 137"},
		{"restartCount: 3, " + done + ", " + crashed, up, up, "Running", "Running 2/2, 3 restarts, exited 2"},
		{done, up, "state: {terminated: {exitCode: 3}}", "Failed", "ExitCode:3 1/2, 0 restarts, exited 3"},
		{done, done, done, "Succeeded", "Completed 0/2, 0 restarts, exited 0"},
		{done, done, "state: {terminated: {exitCode: 1, reason: Error}}", "Failed", "Error 0/2, 0 restarts, exited 1"},
		{done, up, up, "Failed, reason: Evicted", "Evicted 2/2, 0 restarts"},
	} {
		text := fmt.Sprintf(`
spec: {initContainers: [{name: setup}, {name: proxy, restartPolicy: Always}], containers: [{name: app}]}
status: {initContainerStatuses: [{name: setup, %s}, {name: proxy, %s}], containerStatuses: [{name: app, %s}], phase: %s}`,
			test.setup, test.proxy, test.app, test.phase)
		var pod corev1.Pod
		Check(t, yaml.UnmarshalStrict([]byte(text), &pod))
		description := podstatus.Describe(&pod, now)
		ready, total := description.ReadyCount()
		got := fmt.Sprintf("%s %d/%d, %d restarts", description.State, ready, total, description.Restarts())
		if exit := description.LastExit(); exit != nil {
			got += fmt.Sprintf(", exited %d", exit.Code)
		}
		if description.IsCrashLooping(now) {
			got += ", loops"
		}
		if got != test.want {
			t.Errorf("got %q, want %q, for %s", got, test.want, text)
		}
	}
}
