package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// job is one tool's way to do some work.
type job struct {
	// commands returns fresh commands for one run.
	commands    func(user string) ([]*exec.Cmd, error)
	concurrency int
	exitStatus  int
}

func (j job) run(user string) (usage, error) {
	commands, err := j.commands(user)
	if err != nil {
		return usage{}, err
	}
	return runAll(j.exitStatus, j.concurrency, commands...)
}

// median runs the job three times, and returns the run with the median wall time.
func (j job) median() (usage, error) {
	const runCount = 3
	var runs []usage
	for range runCount {
		used, err := j.run(timedUser)
		if err != nil {
			return usage{}, err
		}
		runs = append(runs, used)
	}
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	return runs[runCount/2], nil
}

// countRequests runs the job as the audited user, and counts its requests.
func (j job) countRequests(env *environment) (requestCount, error) {
	commands, err := j.commands(auditedUser)
	if err != nil {
		return requestCount{}, err
	}
	offsets, err := env.auditOffsets()
	if err != nil {
		return requestCount{}, err
	}
	if _, err := runAll(j.exitStatus, j.concurrency, commands...); err != nil {
		return requestCount{}, err
	}
	return env.requestsSince(offsets)
}

// comparison is the same work for fleetdeck and for kubectl.
type comparison struct {
	title   string
	members int
	// targetSpeedup is how many times faster fleetdeck is meant to be.
	targetSpeedup      float64
	fleetdeck, kubectl job
}

// run measures both tools, and prints the result.
func (c comparison) run(env *environment) error {
	fmt.Println(c.title)
	fleetdeckTime, err := c.measureTool(env, "fleetdeck", c.fleetdeck)
	if err != nil {
		return err
	}
	kubectlTime, err := c.measureTool(env, "kubectl", c.kubectl)
	if err != nil {
		return err
	}
	fmt.Printf("  %.1f times faster; the target is %g\n", kubectlTime.Seconds()/fleetdeckTime.Seconds(), c.targetSpeedup)
	return nil
}

// measureTool prints the line of one tool, and returns its wall time. A first run, which is not measured, warms the caches.
func (c comparison) measureTool(env *environment, name string, j job) (time.Duration, error) {
	if _, err := j.run(timedUser); err != nil {
		return 0, err
	}
	requests, err := j.countRequests(env)
	if err != nil {
		return 0, err
	}
	used, err := j.median()
	if err != nil {
		return 0, err
	}
	perMember := func(count int) float64 { return float64(count) / float64(c.members) }
	fmt.Printf("  %-9s %s, %3.0f requests a member, %3.0f of them dry-runs\n",
		name, used, perMember(requests.all), perMember(requests.dryRuns))
	return used.wall, nil
}
