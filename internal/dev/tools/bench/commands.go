package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

type usage struct {
	wall, cpu time.Duration
	// peak is in bytes: for several processes, the largest times as many as ran at once.
	peak int64
}

func (u usage) String() string {
	return fmt.Sprintf("%6.2f s, CPU %5.2f s, peak %4d MB", u.wall.Seconds(), u.cpu.Seconds(), u.peak>>20)
}

// measure runs commands, some at once, and requires an exit status of each.
func measure(status, atOnce int, commands ...*exec.Cmd) (usage, error) {
	var total usage
	var mu sync.Mutex
	var running errgroup.Group
	running.SetLimit(atOnce)
	started := time.Now()
	for _, cmd := range commands {
		running.Go(func() error {
			output, peak, err := runWatched(cmd)
			if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != status {
				return fmt.Errorf("%v should exit with %d (%w)\n%s", cmd.Args, status, err, output[max(0, len(output)-1000):])
			}
			mu.Lock()
			defer mu.Unlock()
			total.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			total.peak = max(total.peak, peak*int64(min(atOnce, len(commands))))
			return nil
		})
	}
	err := running.Wait()
	total.wall = time.Since(started)
	return total, err
}

// side is one tool's way to do some work.
type side struct {
	atOnce   int
	commands func(user string) ([]*exec.Cmd, error)
}

// median of three runs.
func (s side) median(status int) (usage, error) {
	runs := make([]usage, 3)
	for i := range runs {
		commands, err := s.commands(timed)
		if err == nil {
			runs[i], err = measure(status, s.atOnce, commands...)
		}
		if err != nil {
			return usage{}, err
		}
	}
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	return runs[1], nil
}

// count makes one run that is not timed. It comes first, and so also warms kubectl's caches; a second one is then counted.
func (b *bench) count(s side, status, members int) (string, error) {
	from := make([]int64, len(b.servers))
	for _, user := range []string{timed, counted} {
		commands, err := s.commands(user)
		for i := 0; i < len(b.servers) && err == nil; i++ {
			_, from[i], err = b.servers[i].Audit(-1)
		}
		if err == nil {
			_, err = measure(status, s.atOnce, commands...)
		}
		if err != nil {
			return "", err
		}
	}
	requests, dryRuns := 0, 0
	for i, server := range b.servers {
		events, _, err := server.Audit(from[i])
		if err != nil {
			return "", err
		}
		for _, event := range events {
			if requests++; event.DryRun() {
				dryRuns++
			}
		}
	}
	return fmt.Sprintf("%3.0f requests a member, %3.0f of them dry-runs", float64(requests)/float64(members), float64(dryRuns)/float64(members)), nil
}

func (b *bench) compare(title string, target float64, status, members int, ours, theirs side) error {
	fmt.Println(title)
	var walls []float64
	for i, s := range []side{ours, theirs} {
		requests, err := b.count(s, status, members)
		if err != nil {
			return err
		}
		used, err := s.median(status)
		if err != nil {
			return err
		}
		walls = append(walls, used.wall.Seconds())
		fmt.Printf("  %-9s %s, %s\n", []string{"fleetdeck", "kubectl"}[i], used, requests)
	}
	fmt.Printf("  %.1f times faster; the target is %g\n", walls[1]/walls[0], target)
	return nil
}

func (b *bench) planning(members int, folder, namespace string) side {
	return side{1, func(user string) ([]*exec.Cmd, error) {
		return []*exec.Cmd{b.ours(user, members, folder, namespace, "plan")}, nil
	}}
}

func (b *bench) plans() error {
	same, err := b.seed("shop", 25)
	changed := b.manifests("changed", 25, "1.0.1")
	for _, work := range []struct {
		title, folder   string
		members, status int
		target          float64
	}{{"plan, 1 member, nothing changed", same, 1, 0, 2.5}, {"plan, 20 members, nothing changed", same, 20, 0, 15}, {"plan, 20 members, one object changed", changed, 20, 1, 12}} {
		if err == nil {
			err = b.compare(work.title, work.target, work.status, work.members, b.planning(work.members, work.folder, "shop"), side{work.members, func(user string) ([]*exec.Cmd, error) {
				return b.theirs(user, work.members, "diff", "--server-side", "--force-conflicts", "--concurrency", "16", "-n", "shop", "-f", work.folder), nil
			}})
		}
	}
	return err
}

func (b *bench) firstApply() error {
	folder, used := b.manifests("first", 25, "1.0.0"), 0
	empty := func() (string, error) {
		used++
		return fmt.Sprint("empty-", used), b.newNamespace(fmt.Sprint("empty-", used))
	}
	return b.compare("first apply, 3 empty members", 3, 0, 3, side{1, func(user string) ([]*exec.Cmd, error) {
		namespace, err := empty()
		return []*exec.Cmd{b.ours(user, 3, folder, namespace, "apply", "--yes")}, err
	}}, side{3, func(user string) ([]*exec.Cmd, error) {
		namespace, err := empty()
		return b.theirs(user, 3, "apply", "--server-side", "-n", namespace, "-f", folder), err
	}})
}

func (b *bench) kinds() error {
	return b.compare("kinds, 100 members", 5, 0, 100, side{1, func(user string) ([]*exec.Cmd, error) {
		return []*exec.Cmd{b.command(b.fleetdeck, "kinds", "--kubeconfig", b.kubeconfig(user, 0, 100))}, nil
	}}, side{16, func(user string) ([]*exec.Cmd, error) { return b.theirs(user, 100, "api-resources"), nil }})
}

func (b *bench) scaling() error {
	small, err := b.seed("shop", 25)
	if err != nil {
		return err
	}
	large, err := b.seed("large", 250)
	if err != nil {
		return err
	}
	fmt.Println("plan with ten times the work; the target is at most 12 times the time and the memory")
	var base usage
	for i, work := range []struct {
		title string
		side
	}{{"20 members, 100 objects", b.planning(20, small, "shop")}, {"200 members, 100 objects", b.planning(200, small, "shop")}, {"20 members, 1,000 objects", b.planning(20, large, "large")}} {
		used, err := work.median(0)
		if err != nil {
			return err
		}
		if i == 0 {
			base = used
		}
		fmt.Printf("  %-26s %s: %4.1f times the time, %4.1f times the memory\n", work.title, used, float64(used.wall)/float64(base.wall), float64(used.peak)/float64(base.peak))
	}
	return nil
}
