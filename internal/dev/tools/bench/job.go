package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// timedRuns is of how many runs a time is the median.
const timedRuns = 3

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

// median runs the job several times, and returns the run with the median wall time.
func (j job) median() (usage, error) {
	var runs []usage
	for range timedRuns {
		used, err := j.run(timedUser)
		if err != nil {
			return usage{}, err
		}
		runs = append(runs, used)
	}
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	return runs[timedRuns/2], nil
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

// measure prints the line of the job's tool, and returns its wall time. A first run, which is not measured, warms the caches.
func (j job) measure(env *environment, tool string, members int) (time.Duration, error) {
	if _, err := j.run(timedUser); err != nil {
		return 0, err
	}
	before := env.received(members)
	requests, err := j.countRequests(env)
	if err != nil {
		return 0, err
	}
	received := env.received(members) - before
	used, err := j.median()
	if err != nil {
		return 0, err
	}
	perMember := func(count int) float64 { return float64(count) / float64(members) }
	fmt.Printf("  %-9s %s, %s in %3.0f requests, %3.0f of them dry-runs\n",
		tool, used, megabytesAMember(received, members), perMember(requests.all), perMember(requests.dryRuns))
	return used.wall, nil
}

func megabytesAMember(received int64, members int) string {
	return fmt.Sprintf("%5.2f MB a member", float64(received)/float64(members)/1e6)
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
	fleetdeckTime, err := c.fleetdeck.measure(env, "fleetdeck", c.members)
	if err != nil {
		return err
	}
	kubectlTime, err := c.kubectl.measure(env, "kubectl", c.members)
	if err != nil {
		return err
	}
	fmt.Printf("  %.1f times faster; the target is %g\n", kubectlTime.Seconds()/fleetdeckTime.Seconds(), c.targetSpeedup)
	return nil
}
