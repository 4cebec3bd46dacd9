package cli

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/config"
	"fleetdeck/reconcile"
)

// app is what the commands of one invocation share. It turns the flags and the settings into a fleet, a spec and an engine.
type app struct {
	flags          *flags
	stdout, stderr *output
	settingsFile   *settingsFile
	// settings are those that were read before the command started.
	settings config.Settings
	specs    *specBuilder
	registry *discovery.Registry
}

func newApp() *app {
	given := &flags{}
	return &app{
		flags:        given,
		stdout:       &output{file: os.Stdout},
		stderr:       &output{file: os.Stderr},
		settingsFile: &settingsFile{flags: given},
		specs:        newSpecBuilder(given),
		registry:     discovery.NewRegistry(),
	}
}

// prepare runs before every command. It checks the flags, and reads the settings if the command uses them.
func (a *app) prepare(cmd *cobra.Command, _ []string) error {
	if err := a.flags.check(cmd); err != nil {
		return err
	}
	if !usesSettings(cmd) {
		return nil
	}
	settings, err := a.settingsFile.load()
	if err != nil {
		return err
	}
	a.settings = settings
	registerWorkloads(a.registry, settings)
	return nil
}

// usesSettings is false for the commands that must work while fleetdeck.yaml is broken.
func usesSettings(cmd *cobra.Command) bool {
	if cmd.HasParent() && cmd.Parent().Name() == "completion" {
		return false
	}
	return !slices.Contains([]string{"version", "help", "keys", "completion", cobra.ShellCompRequestCmd}, cmd.Name())
}

// spec says what to plan.
func (a *app) spec() (reconcile.Spec, error) { return a.specs.build(a.settings) }

// stateNamespaces are where revisions are looked for on a member that does not allow listing them in all namespaces.
func (a *app) stateNamespaces() []string {
	namespaces := []string{a.flags.stateNamespace}
	for _, bundle := range a.settings.Bundles {
		namespaces = append(namespaces, bundle.StateNamespace)
	}
	return slices.DeleteFunc(namespaces, func(name string) bool { return name == "" })
}

// stateNamespaceByBundle gives reconcile.Options.StateNamespaces.
func (a *app) stateNamespaceByBundle() map[string]string {
	namespaces := map[string]string{}
	if a.flags.stateNamespace != "" {
		namespaces[""] = a.flags.stateNamespace
	}
	for _, bundle := range a.settings.Bundles {
		namespaces[bundle.Name] = cmp.Or(bundle.StateNamespace, a.flags.stateNamespace, metav1.NamespaceDefault)
	}
	return namespaces
}

func (a *app) fleetOptions() (fleet.Options, error) {
	selector, err := fleet.NewSelector(a.flags.contexts, a.flags.selector)
	if err != nil {
		return fleet.Options{}, err
	}
	return fleet.Options{
		Kubeconfigs: a.flags.kubeconfigs,
		Hubs:        mergeHubs(a.settings.Hubs, a.flags.hubs),
		Rules:       a.settings.Rules,
		Select:      selector,
		As:          a.flags.as,
		AsGroups:    a.flags.asGroups,
		Timeout:     a.flags.timeout,
	}, nil
}

// connect opens the members that the flags select. The caller closes the fleet.
func (a *app) connect(ctx context.Context) (*fleet.Fleet, error) {
	options, err := a.fleetOptions()
	if err != nil {
		return nil, err
	}
	return openFleet(ctx, options)
}

// savedPlanOptions selects only the members of a saved plan, unless the flags select some.
func (a *app) savedPlanOptions(saved *reconcile.SavedPlan) (fleet.Options, error) {
	options, err := a.fleetOptions()
	if err == nil && options.Select.IsZero() {
		options.Select, err = fleet.NewSelector(saved.Members(), "")
	}
	return options, err
}

// withSettledFleet calls use once every member has answered or failed.
func (a *app) withSettledFleet(ctx context.Context, use func(*fleet.Fleet, *fleet.Snapshot) error) error {
	members, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer members.Close()
	snapshot, err := members.Settled(ctx)
	if err != nil {
		return err
	}
	return use(members, snapshot)
}

// approvePlanOf connects, has an engine make a plan, and takes that to the end of its run.
func (a *app) approvePlanOf(
	ctx context.Context, given approvalFlags, makePlan func(*reconcile.Engine) (*reconcile.Plan, error),
) error {
	members, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer members.Close()
	engine := a.newEngine(members)
	plan, err := makePlan(engine)
	if err != nil {
		return err
	}
	return newApprover(a, given, members, engine).approve(ctx, plan)
}

func (a *app) newEngine(members *fleet.Fleet) *reconcile.Engine {
	return reconcile.New(members, reconcile.Options{
		ReadOnly:        a.flags.readOnly,
		Concurrency:     a.flags.concurrency,
		Allow:           a.flags.consent(),
		Thorough:        a.flags.thorough,
		MaxDeletes:      a.flags.maxDeletes,
		StateNamespaces: a.stateNamespaceByBundle(),
		Journal:         journal(),
		Registry:        a.registry,
	})
}

func (a *app) newRunPrinter() *runPrinter {
	return &runPrinter{
		stdout:   a.stdout,
		stderr:   a.stderr,
		json:     a.flags.wantsJSON(),
		display:  progressDisplay{stderr: a.stderr},
		undoable: "what a named bundle wrote",
	}
}
