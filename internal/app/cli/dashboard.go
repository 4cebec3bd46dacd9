package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"fleetdeck/internal/app/config"
	"fleetdeck/internal/base/async"
	"fleetdeck/reconcile"
	"fleetdeck/ui"
)

func (a *app) dashboard(ctx context.Context) error {
	if !a.out.terminal() || !term.IsTerminal(int(os.Stdin.Fd())) && !a.readsStdin() {
		return errors.New("the dashboard needs a terminal. Without one, use a command:\n" +
			"  clusters, kinds, workloads, render, plan, apply, history, undo\n`fleetdeck --help` describes them")
	}
	personal, err := config.LoadPersonal(personalPath())
	if err != nil {
		return err
	}
	options := ui.Options{
		Registry: a.registry, Namespace: a.namespace, StateNamespaces: a.stateNamespaces(),
		Keys: personal.Keys, Theme: cmp.Or(a.theme, personal.Theme), ASCII: a.ascii || personal.ASCII || narrowLocale(), NoMouse: personal.NoMouse,
	}
	if options.Theme != "" && !slices.Contains(ui.Themes(), options.Theme) {
		return fmt.Errorf("there is no theme %q; give --theme, or theme in %s, one of %s", options.Theme, personalPath(), strings.Join(ui.Themes(), ", "))
	}
	var spec reconcile.Spec
	logToFile()
	if os.Getenv("GOGC") == "" { // it stays open all day, so memory counts for more than the collector's time
		debug.SetGCPercent(60)
	}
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
	starting := ctx
	ctx, release := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	if err := starting.Err(); err != nil {
		return err
	}
	if options.Engine = a.engine(options.Fleet); options.Saved == nil {
		spec.Leavers = true
		options.Plan = options.Engine.Watch(ctx, spec)
		defer options.Plan.Close()
		go async.Guard(func() { a.followSettings(ctx, options.Fleet, options.Plan) })
	}
	interrupted, err := ui.Run(ctx, options)
	if err != nil {
		err = fmt.Errorf("%w; the log under %s may say more", err, stateFolder())
	}
	if interrupted != nil {
		return errors.Join(err, a.printProgress(interrupted))
	}
	return err
}

// narrowLocale reports whether the locale says that the terminal is not UTF-8. An unset one, as in many containers, says nothing.
func narrowLocale() bool {
	locale := strings.ToUpper(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	_, charset, named := strings.Cut(locale, ".")
	return locale == "C" || locale == "POSIX" || named && !strings.HasPrefix(charset, "UTF")
}
