package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"time"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/dev/tty"
)

// watch opens the dashboard on one view, and reports when each text appears and, with idle, what it uses from then on.
func (b *bench) watch(title string, cmd *exec.Cmd, view string, idle bool, goals ...string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(b.ctx, 5*time.Minute)
	defer cancel()
	started := time.Now()
	terminal, err := tty.Start(cmd, 200, 50)
	if err != nil {
		return 0, err
	}
	defer terminal.Close()
	if err := terminal.WaitFor(ctx, "1 Clusters"); err != nil {
		return 0, err
	}
	fmt.Printf("%s\n  first frame after %.2f s, showing %s\n", title, time.Since(started).Seconds(), readyCount.FindString(terminal.Raw()))
	if err := terminal.Press(view); err != nil {
		return 0, err
	}
	var reached time.Duration
	pid := cmd.Process.Pid
	for _, goal := range goals {
		if err := terminal.WaitFor(ctx, goal); err != nil {
			return 0, err
		}
		reached = time.Since(started)
		fmt.Printf("  %q after %.1f s, CPU %.1f s\n", goal, reached.Seconds(), cpuTime(pid).Seconds())
	}
	if idle {
		const settling, measured = 10 * time.Second, 30 * time.Second
		async.Sleep(ctx, settling)
		before := cpuTime(pid)
		async.Sleep(ctx, measured)
		fmt.Printf("  then %.1f%% of a core over %s, peak %d MB\n", 100*float64(cpuTime(pid)-before)/float64(measured), measured, peakMemory(pid)>>20)
		err = terminal.WaitFor(ctx, goals...)
	}
	return reached, err
}

var readyCount = regexp.MustCompile(`Clusters \d+/\d+`)

func (b *bench) dashboards() error {
	folder, err := b.seed("shop", 25)
	if err != nil {
		return err
	}
	bare := func(members int) *exec.Cmd {
		return b.command(b.fleetdeck, "--kubeconfig", b.kubeconfig(timed, 0, members))
	}
	if _, err := b.watch("dashboard, 1,000 members, with the matrix", bare(1000), "2", true, "Clusters 1000/1000"); err != nil {
		return err
	}
	if _, err := b.watch("the same with a bundle of 100 objects", b.ours(timed, 1000, folder, "shop"), "3", true, "Clusters 1000/1000", "No changes. 1000 of 1000"); err != nil {
		return err
	}
	async.Sleep(b.ctx, 10*time.Second) // the servers are still closing its watches
	alone, err := b.watch("dashboard, 900 members", bare(900), "2", false, "Clusters 900/900")
	if err != nil {
		return err
	}
	for i := 0; i < 1000; i += 10 {
		b.links[i].Freeze()
		defer b.links[i].Restore()
	}
	async.Sleep(b.ctx, 5*time.Second)
	among, err := b.watch("dashboard, 900 members among 100 frozen ones", bare(1000), "2", false, "Clusters 900/1000")
	fmt.Printf("  %+.0f%% against the 900 alone; the target is at most +20%%\n", 100*(among.Seconds()/alone.Seconds()-1))
	return err
}
