package podstatus_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/base/yamldoc"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/podstatus"
)

func TestTheTroubleOfAPod(t *testing.T) {
	const (
		transient  = podstatus.Transient
		persistent = podstatus.Persistent
		permanent  = podstatus.Permanent
	)
	container := func(fields string) string { return "containerStatuses: [{name: a, " + fields + "}]" }
	waiting := func(reason, message string) string {
		return container(fmt.Sprintf("state: {waiting: {reason: %s, message: %q}}", reason, message))
	}
	looping := func(restarts int, reason string) string {
		return container(fmt.Sprintf("restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}, "+
			"lastState: {terminated: {exitCode: 2, reason: %s, message: a password}}", restarts, reason))
	}
	exited := func(at, before string) string {
		return container(fmt.Sprintf("restartCount: 4, state: {terminated: {exitCode: 2, finishedAt: '2030-01-01T%s:00Z'}}, "+
			"lastState: {terminated: {exitCode: 2, finishedAt: '2030-01-01T%s:00Z'}}", at, before))
	}
	const exit = ": container a exited with code 2"
	for name, test := range map[string]struct {
		status       string
		age          time.Duration
		want         string
		wantSeverity podstatus.Severity
	}{
		"starting":             {waiting("ContainerCreating", ""), time.Hour, "", transient},
		"ready after a crash":  {"conditions: [{type: Ready, status: 'True'}], " + looping(9, "Error"), 0, "", transient},
		"one restart":          {looping(1, "Error"), time.Hour, "in CrashLoopBackOff" + exit, transient},
		"three restarts":       {looping(3, "Error"), 0, "in CrashLoopBackOff" + exit, persistent},
		"five restarts":        {looping(5, "Error"), 0, "in CrashLoopBackOff" + exit, permanent},
		"out of memory":        {looping(3, "OOMKilled"), 0, "in CrashLoopBackOff, out of memory (OOMKilled)" + exit, persistent},
		"an init container":    {"initC" + looping(3, "Error")[1:], 0, "in CrashLoopBackOff" + exit, persistent},
		"between two restarts": {exited("12:00", "11:59"), 0, "crashed" + exit, persistent},
		"a crash once an hour": {exited("12:00", "11:00"), 0, "crashed" + exit, transient},
		"a first failed pull":  {waiting("ErrImagePull", "timeout"), time.Second, "in ErrImagePull: timeout", transient},
		"pulls keep failing":   {waiting("ImagePullBackOff", ""), time.Minute, "in ImagePullBackOff", persistent},
		"a throttled pull": {
			waiting("ErrImagePull", "pull QPS exceeded"), time.Minute, "in ErrImagePull: pull QPS exceeded", transient,
		},
		"no such image": {waiting("ErrImagePull", "a:1: not found"), 0, "in ErrImagePull: a:1: not found", permanent},
		"no image name": {waiting("InvalidImageName", ""), 0, "in InvalidImageName", permanent},
		"a Secret is to come": {
			waiting("CreateContainerConfigError", ""), time.Second, "in CreateContainerConfigError", transient,
		},
		"a Secret never comes": {
			waiting("CreateContainerConfigError", ""), time.Hour, "in CreateContainerConfigError", persistent,
		},
		"the runtime quotes a value": {
			waiting("RunContainerError", "a password"), 0, "in RunContainerError: container a cannot be started", transient,
		},
		"killed by its probe": {
			"containerStatuses: [{name: a, restartCount: 6, state: {running: {}}}]",
			0, "not ready after several restarts", transient,
		},
		"no node": {
			"conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: full}]",
			time.Hour, "Unschedulable: full", transient,
		},
		"evicted": {"phase: Failed, reason: Evicted, message: no disk", 0, "failed (Evicted): no disk", transient},
	} {
		text := "{metadata: {creationTimestamp: '2030-01-01T12:00:00Z'}, status: {" + test.status + "}}"
		for document, fault := range yamldoc.Parse("", []byte(text)) {
			Check(t, Equal(fault, "<nil>"))
			pod := &unstructured.Unstructured{Object: document.Value.(map[string]any)}
			got := podstatus.OfPod(pod, pod.GetCreationTimestamp().Add(test.age))
			if got.String() != test.want || got.Severity != test.wantSeverity {
				t.Errorf("%s: got %q of severity %d, want %q of %d", name, got, got.Severity, test.want, test.wantSeverity)
			}
		}
	}
}
