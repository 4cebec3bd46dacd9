package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/reconcile"
)

// The values of --output.
const (
	formatText     = "text"
	formatJSON     = "json"
	formatMarkdown = "markdown"
)

// formatsOf returns the values of --output that a command takes.
func formatsOf(cmd *cobra.Command) []string {
	if cmd.Name() == "plan" {
		return []string{formatText, formatJSON, formatMarkdown}
	}
	return []string{formatText, formatJSON}
}

// stdinPath stands for stdin as the value of -f.
const stdinPath = "-"

// consentUsage has the help of the flag for each kind of consent. The flag's name is the consent's String.
var consentUsage = map[reconcile.Consent]string{
	reconcile.AllowEmpty:     "allow deleting all of a bundle that has no manifests left",
	reconcile.AllowCascade:   "allow deleting Namespaces, CRDs and volumes, with all that is in them",
	reconcile.AllowReplace:   "allow deleting and recreating objects whose immutable fields differ",
	reconcile.AllowAdopt:     "allow taking over objects that belong to Helm, Argo CD, Flux or another bundle",
	reconcile.AllowProtected: "allow writing to clusters that the settings mark as protected",
}

// flags are those that every command accepts, so that a script can pass one set to all. listings says which its help shows.
type flags struct {
	// Which members to work on, and as whom.
	kubeconfigs []string
	contexts    []string
	selector    string
	all         bool
	hubs        []string
	as          string
	asGroups    []string

	// Which manifests to plan.
	files                             []string
	kustomizations                    []string
	name                              string
	namespace                         string
	stateNamespace                    string
	config                            string
	bundles                           []string
	sops, substitute, createNamespace bool

	// How to work, and how to print the results.
	allow       map[reconcile.Consent]*bool
	maxDeletes  *int
	timeout     time.Duration
	concurrency int
	thorough    bool
	readOnly    bool
	format      string
}

func (f *flags) declare(set *pflag.FlagSet) {
	set.StringArrayVar(&f.kubeconfigs, "kubeconfig", nil,
		"`path` of a kubeconfig or a folder of them, repeatable (default $KUBECONFIG, then ~/.kube/config)")
	set.StringArrayVar(&f.contexts, "context", nil, "only the clusters whose name matches this `glob`, repeatable")
	set.StringVarP(&f.selector, "selector", "l", "", "only the clusters whose labels match this `selector`")
	set.BoolVar(&f.all, "all", false, "select every cluster explicitly")
	set.StringArrayVar(&f.hubs, "hub", nil,
		"also use the clusters whose kubeconfigs are in Secrets of this `context`, repeatable")
	set.StringVar(&f.as, "as", "", "`user` to impersonate on every cluster")
	set.StringArrayVar(&f.asGroups, "as-group", nil, "`group` to impersonate with --as, repeatable")

	set.StringArrayVarP(&f.files, "filename", "f", nil, "`path` of manifests: a file, a folder, or - for stdin; repeatable")
	set.StringArrayVarP(&f.kustomizations, "kustomize", "k", nil, "`folder` with a kustomization, repeatable")
	set.StringVarP(&f.namespace, "namespace", "n", "", "`namespace` for manifests that name none (default \"default\")")
	set.StringVar(&f.name, "name", "",
		"make the manifests of -f or -k a bundle of this `name`, which turns on pruning and undo")
	set.StringVar(&f.stateNamespace, "state-namespace", "",
		"`namespace` for a bundle's inventory, revisions and lock (default \"default\")")
	set.BoolVar(&f.sops, "sops", false, "with -f or -k, decrypt what SOPS has encrypted")
	set.BoolVar(&f.substitute, "substitute", false, "with -f or -k, replace ${name} with each cluster's variables")
	set.BoolVar(&f.createNamespace, "create-namespace", false, "with -f or -k, create the namespace of -n where it is missing")
	set.StringVar(&f.config, "config", "", "settings `file` (default ./fleetdeck.yaml)")
	set.StringArrayVar(&f.bundles, "bundle", nil, "only the bundle of this `name` in fleetdeck.yaml, repeatable")

	f.allow = map[reconcile.Consent]*bool{}
	for consent, usage := range consentUsage {
		f.allow[consent] = set.Bool(strings.TrimPrefix(consent.String(), "--"), false, usage)
	}
	set.Func("max-deletes", "block a bundle's deletes on a cluster where there are more than this `number`", f.setMaxDeletes)
	set.DurationVar(&f.timeout, "timeout", 15*time.Second, "how long a cluster may take to answer a request")
	set.IntVar(&f.concurrency, "concurrency", 64, "`number` of clusters to work on at once")
	set.BoolVar(&f.thorough, "thorough", false, "dry-run every object, also those that the inventory shows to be unchanged")
	set.BoolVar(&f.readOnly, "read-only", false, "send no write other than dry-runs")
	set.StringVarP(&f.format, "output", "o", formatText, "`format` of the results: text or json")
}

func (f *flags) setMaxDeletes(text string) error {
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 0 {
		return errors.New("give a whole number, 0 or more")
	}
	f.maxDeletes = &limit
	return nil
}

// check returns the first mistake in the flags. A flag that is given but empty is one:
// an unset variable in a script must not come to mean every cluster, or the live plan.
func (f *flags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	formats := formatsOf(cmd)
	needsUser := len(f.asGroups) > 0 || given("as")
	emptySelector := given("selector") && strings.TrimSpace(f.selector) == ""
	switch {
	case given("plan") && cmd.Flag("plan").Value.String() == "":
		return errors.New("--plan is empty; give a file that `fleetdeck plan --out` wrote")
	case !slices.Contains(formats, f.format):
		return fmt.Errorf("-o %s: use %s", f.format, strings.Join(formats, " or "))
	case needsUser && f.as == "":
		return errors.New("--as needs a user, and --as-group needs --as")
	case f.timeout <= 0:
		return errors.New("--timeout must be above zero, such as 15s")
	case f.concurrency <= 0:
		return errors.New("--concurrency must be at least 1")
	case f.all && f.filtersMembers():
		return errors.New("--all contradicts --context and -l; give one or the other")
	case slices.Contains(f.contexts, "") || emptySelector:
		return errors.New("--context or -l is empty; give it a value, or use --all")
	}
	return f.checkManifests(given)
}

func (f *flags) checkManifests(given func(flag string) bool) error {
	namesManifests := f.name != "" && f.hasManifests()
	switch {
	case given("name") && !namesManifests:
		return errors.New("--name names the manifests of -f or -k, and may not be empty; " +
			"--bundle picks a bundle of fleetdeck.yaml")
	case len(f.bundles) > 0 && f.hasManifests():
		return errors.New("--bundle picks from fleetdeck.yaml, and -f or -k replaces it; give one or the other")
	case (f.sops || f.substitute || f.createNamespace) && !f.hasManifests() && !given("plan"):
		return errors.New("--sops, --substitute and --create-namespace are for the manifests of -f or -k; " +
			"a bundle of fleetdeck.yaml has sops, substitute and createNamespace")
	case slices.Contains(f.files, "") || slices.Contains(f.kustomizations, ""):
		return errors.New("-f or -k is empty; give a file or a folder of manifests")
	case given("namespace") && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("-n %q: a namespace is made of lower-case letters, digits and -", f.namespace)
	}
	return nil
}

func (f *flags) filtersMembers() bool { return len(f.contexts) > 0 || f.selector != "" }

// selectsMembers reports whether the operator said which members to work on.
func (f *flags) selectsMembers() bool { return f.all || f.filtersMembers() }

// hasManifests reports whether -f or -k gives a bundle, in place of those of the settings.
func (f *flags) hasManifests() bool { return len(f.files) > 0 || len(f.kustomizations) > 0 }

func (f *flags) readsStdin() bool { return slices.Contains(f.files, stdinPath) }

func (f *flags) settingsPath() string { return cmp.Or(f.config, "fleetdeck.yaml") }

func (f *flags) wantsJSON() bool { return f.format == formatJSON }

// consent returns all that the --allow flags and --adopt permit.
func (f *flags) consent() reconcile.Consent {
	var given reconcile.Consent
	for consent, isSet := range f.allow {
		if *isSet {
			given |= consent
		}
	}
	return given
}
