package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/config"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/collector"
	"fleetdeck/internal/k8s/kustomize"
	"fleetdeck/reconcile"
	"fleetdeck/ui"
)

// dashboardCommand is what runs when no command is named.
type dashboardCommand struct {
	*app
	planFile string
	theme    string
	ascii    bool
}

func (c *dashboardCommand) run(cmd *cobra.Command, _ []string) error {
	if !c.hasTerminal() {
		return errors.New("the dashboard needs a terminal. Without one, use a command:\n" +
			"  clusters, kinds, deprecations, workloads, get, logs, compare,\n" +
			"  render, plan, apply, restart, scale, bundles, uninstall, history, undo\n" +
			"`fleetdeck --help` describes them")
	}
	options, err := c.displayOptions()
	if err != nil {
		return err
	}
	logToFile()
	kustomize.ForbidPrompts()
	collector.KeepHeapSmall()

	var spec reconcile.Spec
	if c.planFile != "" {
		options.Spec = c.specs.buildFromSettings(c.settings)
		options.Saved, err = readPlanFile(c.planFile, c.flags.readsStdin())
	} else {
		spec, err = c.liveSpec(c.settings)
	}
	if err != nil {
		return err
	}
	options.Fleet, err = c.openLiveFleet(cmd.Context(), options.Saved)
	if err != nil {
		return err
	}
	defer options.Fleet.Close()

	// From here on SIGINT does not end the context: the dashboard decides what an interrupt means.
	ctx, stop := cancelOnSignal(context.WithoutCancel(cmd.Context()), syscall.SIGTERM)
	defer stop()
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	options.Engine = c.newEngine(options.Fleet)
	if options.Saved == nil {
		options.Plan = options.Engine.Watch(ctx, spec)
		defer options.Plan.Close()
		go async.Guard(func() { c.followSettings(ctx, options.Fleet, options.Plan) })
	}
	return c.show(ctx, options)
}

// hasTerminal reports whether there is a screen and a keyboard. With `-f -` keys are read from the terminal's device.
func (c *dashboardCommand) hasTerminal() bool {
	hasKeyboard := term.IsTerminal(int(os.Stdin.Fd())) || c.flags.readsStdin()
	return c.stdout.isTerminal() && hasKeyboard
}

// displayOptions returns the options that come from the flags and the personal settings.
func (c *dashboardCommand) displayOptions() (ui.Options, error) {
	personal, err := config.LoadPersonal(personalSettingsPath())
	if err != nil {
		return ui.Options{}, err
	}
	theme := cmp.Or(c.theme, personal.Theme)
	if theme != "" && !slices.Contains(ui.Themes(), theme) {
		return ui.Options{}, fmt.Errorf("there is no theme %q; give --theme, or theme in %s, one of %s",
			theme, personalSettingsPath(), strings.Join(ui.Themes(), ", "))
	}
	return ui.Options{
		Registry:        c.registry,
		Namespace:       c.flags.namespace,
		StateNamespaces: c.stateNamespaces(),
		Keys:            personal.Keys,
		Theme:           theme,
		ASCII:           c.ascii || personal.ASCII || localeLacksUTF8(),
		NoMouse:         personal.NoMouse,
	}, nil
}

// liveSpec says what the dashboard plans. Unlike a command, it works without manifests,
// and always looks at the members that a bundle has stopped targeting.
func (c *dashboardCommand) liveSpec(settings config.Settings) (reconcile.Spec, error) {
	spec, err := c.specs.build(settings)
	if err != nil && !errors.Is(err, errNoManifests) {
		return reconcile.Spec{}, err
	}
	spec.Leavers = true
	return spec, nil
}

// openLiveFleet opens a fleet that follows its kubeconfigs and hubs. saved is nil without --plan.
func (c *dashboardCommand) openLiveFleet(ctx context.Context, saved *reconcile.SavedPlan) (*fleet.Fleet, error) {
	var options fleet.Options
	var err error
	if saved != nil {
		options, err = c.savedPlanOptions(saved)
	} else {
		options, err = c.fleetOptions()
	}
	if err != nil {
		return nil, err
	}
	options.Live = true
	return openFleet(ctx, options)
}

// show runs the dashboard. If that ends during a run, it prints what became of the run.
func (c *dashboardCommand) show(ctx context.Context, options ui.Options) error {
	interrupted, err := ui.Run(ctx, options)
	if err != nil {
		err = fmt.Errorf("%w; the log under %s may say more", err, stateFolder())
	}
	if interrupted != nil {
		return errors.Join(err, c.newRunPrinter().printFinished(interrupted))
	}
	return err
}

// followSettings applies each save of the settings until ctx ends.
// While the file is broken the last good settings stay, and approvals are suspended.
func (c *dashboardCommand) followSettings(ctx context.Context, members *fleet.Fleet, live *reconcile.Live) {
	current := c.settings
	c.settingsFile.watch(ctx, func() {
		settings, spec, err := c.reloadSettings(current)
		if err != nil {
			live.Suspend(err)
			return
		}
		current = settings
		members.SetRules(settings.Rules, mergeHubs(settings.Hubs, c.flags.hubs))
		registerWorkloads(c.registry, settings)
		live.SetSpec(spec)
	})
}

// reloadSettings reads the settings again. A file that has become empty counts as broken, since it may be half saved.
func (c *dashboardCommand) reloadSettings(previous config.Settings) (config.Settings, reconcile.Spec, error) {
	settings, err := c.settingsFile.load()
	if err != nil {
		return settings, reconcile.Spec{}, err
	}
	if settings.Empty && !previous.Empty {
		return settings, reconcile.Spec{}, fmt.Errorf("%s is empty or gone", c.flags.settingsPath())
	}
	spec, err := c.liveSpec(settings)
	return settings, spec, err
}

// localeLacksUTF8 reports whether the locale says that the terminal is not UTF-8.
// A locale that is unset, as in many containers, says nothing.
func localeLacksUTF8() bool {
	locale := strings.ToUpper(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	if _, charset, hasCharset := strings.Cut(locale, "."); hasCharset {
		return !strings.HasPrefix(charset, "UTF")
	}
	return locale == "C" || locale == "POSIX"
}
