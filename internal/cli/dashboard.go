package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"fleetdeck/ui"
)

func (a *app) dashboard(ctx context.Context) error {
	if !a.out.terminal() || !term.IsTerminal(int(os.Stdin.Fd())) && !a.readsStdin() {
		return errors.New("the dashboard needs a terminal. Without one, use a command:\n" +
			"  clusters, kinds, plan, apply\n`fleetdeck --help` describes them")
	}
	spec, err := a.spec()
	if err != nil && !errors.Is(err, errNoManifests) {
		return err
	}
	logToFile()
	// From here on an interrupt is the dashboard's to judge.
	ctx, release := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	members, err := a.openFleet(ctx, true)
	if err != nil {
		return err
	}
	defer members.Close()
	spec.Leavers = true
	options := ui.Options{Fleet: members, Registry: a.registry, Namespace: a.namespace, Plan: a.engine(members).Watch(ctx, spec)}
	defer options.Plan.Close()
	following, stop := context.WithCancel(ctx)
	defer stop()
	go a.followSettings(following, members, options.Plan)
	interrupted, err := ui.Run(ctx, options)
	if interrupted != nil {
		return errors.Join(err, a.printProgress(interrupted))
	}
	return err
}
