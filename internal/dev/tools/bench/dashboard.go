package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"time"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/dev/tty"
)

// The keys that switch to a view.
const (
	clustersKey = "1"
	kindsKey    = "2"
	changesKey  = "3"
)

var readyCount = regexp.MustCompile(`Clusters \d+/\d+`)

// measureDashboard measures how soon the dashboard has 1,000 members ready, and what it uses from then on.
func measureDashboard(env *environment) error {
	deployed, err := env.deploy("shop", smallBundleServices)
	if err != nil {
		return err
	}
	withoutBundle := dashboardRun{
		title:        "dashboard, 1,000 members, with the matrix",
		cmd:          env.fleetdeck(timedUser, memberCount),
		viewKey:      kindsKey,
		goals:        []string{"Clusters 1000/1000"},
		measuresIdle: true,
	}
	if _, err := withoutBundle.measure(env.ctx); err != nil {
		return err
	}
	withBundle := dashboardRun{
		title:        "the same with a bundle of 100 objects",
		cmd:          env.fleetdeckOnBundle(timedUser, memberCount, deployed),
		viewKey:      changesKey,
		goals:        []string{"Clusters 1000/1000", "No changes. 1000 of 1000"},
		measuresIdle: true,
	}
	if _, err := withBundle.measure(env.ctx); err != nil {
		return err
	}
	async.Sleep(env.ctx, 10*time.Second) // the servers are still closing its watches
	return measureFrozenMembers(env)
}

// measureFrozenMembers measures by how much 100 members that never answer delay the other 900.
func measureFrozenMembers(env *environment) error {
	alone := dashboardRun{
		title:   "dashboard, 900 members",
		cmd:     env.fleetdeck(timedUser, 900),
		viewKey: kindsKey,
		goals:   []string{"Clusters 900/900"},
	}
	aloneTime, err := alone.measure(env.ctx)
	if err != nil {
		return err
	}
	for i := 0; i < memberCount; i += 10 {
		env.links[i].Freeze()
		defer env.links[i].Restore()
	}
	async.Sleep(env.ctx, 5*time.Second)
	amongFrozen := dashboardRun{
		title:   "dashboard, 900 members among 100 frozen ones",
		cmd:     env.fleetdeck(timedUser, memberCount),
		viewKey: kindsKey,
		goals:   []string{"Clusters 900/1000"},
	}
	amongFrozenTime, err := amongFrozen.measure(env.ctx)
	percentSlower := 100 * (amongFrozenTime.Seconds()/aloneTime.Seconds() - 1)
	fmt.Printf("  %+.0f%% against the 900 alone; the target is at most +20%%\n", percentSlower)
	return err
}

// measureFreeze measures how soon the dashboard shows that a member with a row on screen has frozen, and what that costs.
func measureFreeze(env *environment) error {
	freezeInTurn := func(ctx context.Context, terminal *tty.Terminal) error {
		unfold := []keyStep{{key: "g"}, {key: "enter", shows: "member-0030"}}
		if err := pressInTurn(ctx, terminal, unfold); err != nil {
			return err
		}
		fmt.Println("  with a screen full of members' rows")
		measureIdle(ctx, terminal.Cmd.Process.Pid)
		const rounds = 5
		for i := range rounds {
			async.Sleep(ctx, rand.N(3*time.Second)) // not in step with the probes
			env.links[i].Freeze()
			defer env.links[i].Restore()
			frozen := time.Now()
			if err := terminal.WaitFor(ctx, fmt.Sprintf("Clusters %d/%d", memberCount-i-1, memberCount)); err != nil {
				return err
			}
			fmt.Printf("  one of them froze, and was noticed after %.1f s; the target is 10 s\n", time.Since(frozen).Seconds())
		}
		return nil
	}
	clusters := dashboardRun{
		title:   "dashboard, 1,000 members, with the Clusters view",
		cmd:     env.fleetdeck(timedUser, memberCount),
		viewKey: clustersKey,
		goals:   []string{"Clusters 1000/1000", "1000 not fully read"},
		then:    freezeInTurn,
	}
	_, err := clusters.measure(env.ctx)
	return err
}

// dashboardRun is one start of the dashboard.
type dashboardRun struct {
	title string
	cmd   *exec.Cmd
	// viewKey is pressed after the first frame.
	viewKey string
	// goals are the texts to wait for, in order.
	goals []string
	// measuresIdle also measures the CPU and the memory after the last goal.
	measuresIdle bool
	// then measures more after that. It may be nil.
	then func(context.Context, *tty.Terminal) error
}

// measure starts the dashboard, and prints when each goal appears. It returns the time to the last goal.
func (r dashboardRun) measure(ctx context.Context) (time.Duration, error) {
	const width, height = 200, 50
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	started := time.Now()
	terminal, err := tty.Start(r.cmd, width, height)
	if err != nil {
		return 0, err
	}
	defer terminal.Close()
	if err := terminal.WaitFor(ctx, "1 Clusters"); err != nil {
		return 0, err
	}
	fmt.Printf("%s\n  first frame after %.2f s, showing %s\n",
		r.title, time.Since(started).Seconds(), readyCount.FindString(terminal.Raw()))
	if err := terminal.Press(r.viewKey); err != nil {
		return 0, err
	}
	var elapsed time.Duration
	pid := r.cmd.Process.Pid
	for _, goal := range r.goals {
		if err := terminal.WaitFor(ctx, goal); err != nil {
			return 0, err
		}
		elapsed = time.Since(started)
		fmt.Printf("  %q after %.1f s, CPU %.1f s\n", goal, elapsed.Seconds(), cpuTime(pid).Seconds())
	}
	if r.measuresIdle {
		measureIdle(ctx, pid)
		if err := terminal.WaitFor(ctx, r.goals...); err != nil { // the figures count only if the goals still hold
			return 0, err
		}
	}
	if r.then == nil {
		return elapsed, nil
	}
	return elapsed, r.then(ctx, terminal)
}

// measureIdle lets a process settle, and then prints the CPU that it uses and its peak memory.
func measureIdle(ctx context.Context, pid int) {
	const settling, measured = 10 * time.Second, 30 * time.Second
	async.Sleep(ctx, settling)
	before := cpuTime(pid)
	async.Sleep(ctx, measured)
	percentOfCore := 100 * float64(cpuTime(pid)-before) / float64(measured)
	fmt.Printf("  then %.1f%% of a core over %s, peak %d MB\n", percentOfCore, measured, peakMemory(pid)>>20)
}
