package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"fleetdeck/reconcile"
	"fleetdeck/ui"
)

func (a *app) dashboard(ctx context.Context) error {
	if !a.out.terminal() || !term.IsTerminal(int(os.Stdin.Fd())) && !a.readsStdin() {
		return errors.New("the dashboard needs a terminal. Without one, use a command:\n" +
			"  clusters, kinds, workloads, render, plan, apply, history, undo\n`fleetdeck --help` describes them")
	}
	options := ui.Options{Registry: a.registry, Namespace: a.namespace, StateNamespaces: a.stateNamespaces()}
	var spec reconcile.Spec
	var err error
	logToFile()
	if a.planFile != "" {
		options.Saved, options.Fleet, err = a.openSaved(ctx, a.planFile, true)
	} else if spec, err = a.spec(); err == nil || errors.Is(err, errNoManifests) {
		options.Fleet, err = a.openFleet(ctx, true)
	}
	if err != nil {
		return err
	}
	defer options.Fleet.Close()
	// From here on an interrupt is the dashboard's to judge.
	ctx, release := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	if options.Engine = a.engine(options.Fleet); options.Saved == nil {
		spec.Leavers = true
		options.Plan = options.Engine.Watch(ctx, spec)
		defer options.Plan.Close()
		go a.followSettings(ctx, options.Fleet, options.Plan)
	}
	interrupted, err := ui.Run(ctx, options)
	if interrupted != nil {
		return errors.Join(err, a.printProgress(interrupted))
	}
	return err
}
