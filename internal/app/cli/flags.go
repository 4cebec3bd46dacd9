package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/reconcile"
)

// flags are those that every command accepts, so that a script can pass one set to all.
type flags struct {
	kubeconfigs    []string
	contexts       []string
	selector       string
	all            bool
	hubs           []string
	as             string
	asGroups       []string
	files          []string
	kustomizations []string
	name           string
	namespace      string
	stateNamespace string
	config         string
	bundles        []string
	allow          map[reconcile.Consent]*bool
	timeout        time.Duration
	concurrency    int
	readOnly       bool
	format         string
	thorough       bool
	theme          string
	ascii          bool
	// planFile belongs to the dashboard and apply only.
	planFile string
}

func (f *flags) declare(set *pflag.FlagSet) {
	set.StringArrayVar(&f.kubeconfigs, "kubeconfig", nil, "`path` of a kubeconfig or a folder of them, repeatable (default $KUBECONFIG, then ~/.kube/config)")
	set.StringArrayVar(&f.contexts, "context", nil, "only the clusters that match this `glob`, repeatable")
	set.StringVarP(&f.selector, "selector", "l", "", "only the clusters that match this label `selector`")
	set.BoolVar(&f.all, "all", false, "every cluster")
	set.StringArrayVar(&f.hubs, "hub", nil, "also take clusters from the kubeconfig Secrets of this `context`, repeatable")
	set.StringVar(&f.as, "as", "", "`user` to impersonate on every cluster")
	set.StringArrayVar(&f.asGroups, "as-group", nil, "`group` to impersonate with --as, repeatable")
	set.StringArrayVarP(&f.files, "filename", "f", nil, "`path` of manifests: a file, a folder, or - for stdin; repeatable")
	set.StringArrayVarP(&f.kustomizations, "kustomize", "k", nil, "`folder` with a kustomization, repeatable")
	set.StringVarP(&f.namespace, "namespace", "n", "", "`namespace` for objects that name none (default \"default\"); for workloads, a filter")
	set.StringVar(&f.name, "name", "", "`name` of the bundle that -f or -k gives, which turns on inventory, pruning and undo")
	set.StringVar(&f.stateNamespace, "state-namespace", "", "`namespace` for a bundle's inventory, revisions and lock (default \"default\")")
	set.StringVar(&f.config, "config", "", "settings `file` (default ./fleetdeck.yaml)")
	set.StringArrayVar(&f.bundles, "bundle", nil, "only the bundle of this `name` from the settings, repeatable")
	f.allow = map[reconcile.Consent]*bool{}
	for consent, usage := range map[reconcile.Consent]string{
		reconcile.AllowEmpty:     "delete all that a bundle holds when it has no manifests left",
		reconcile.AllowCascade:   "delete Namespaces, CRDs and volumes, with all that is in them",
		reconcile.AllowReplace:   "delete and create objects whose immutable fields differ",
		reconcile.AllowAdopt:     "take objects that belong to Helm, Argo CD, Flux or another bundle",
		reconcile.AllowProtected: "write to protected clusters",
	} {
		f.allow[consent] = set.Bool(strings.TrimPrefix(consent.String(), "--"), false, usage)
	}
	set.DurationVar(&f.timeout, "timeout", 15*time.Second, "how long a cluster may take to answer a request")
	set.IntVar(&f.concurrency, "concurrency", 64, "how many clusters are worked on at once")
	set.BoolVar(&f.thorough, "thorough", false, "dry-run every object, also those that the inventory shows to be unchanged")
	set.BoolVar(&f.readOnly, "read-only", false, "send no write other than dry-runs")
	set.StringVarP(&f.format, "output", "o", "text", "`format` of the results: text or json; for plan also markdown")
}

func (f *flags) check(cmd *cobra.Command) error {
	formats := []string{"text", "json"}
	if cmd.Name() == "plan" {
		formats = append(formats, "markdown")
	}
	switch {
	case cmd.Flags().Changed("plan") && f.planFile == "":
		return errors.New("--plan is empty; give a file that `fleetdeck plan --out` wrote")
	case !slices.Contains(formats, f.format):
		return fmt.Errorf("-o %s: use %s", f.format, strings.Join(formats, " or "))
	case f.as == "" && (len(f.asGroups) > 0 || cmd.Flags().Changed("as")):
		return errors.New("--as needs a user, and --as-group needs --as")
	case f.timeout <= 0:
		return errors.New("--timeout must be above zero, such as 15s")
	case f.concurrency <= 0:
		return errors.New("--concurrency must be at least 1")
	case f.all && (len(f.contexts) > 0 || f.selector != ""):
		return errors.New("--all contradicts --context and -l; give one or the other")
	case slices.Contains(f.contexts, ""), cmd.Flags().Changed("selector") && strings.TrimSpace(f.selector) == "":
		// An unset variable in a script must not come to mean every cluster.
		return errors.New("--context or -l is empty; give it a value, or use --all")
	case cmd.Flags().Changed("name") && (f.name == "" || !f.hasManifests()):
		return errors.New("--name names the manifests of -f or -k, and may not be empty; --bundle picks a bundle of fleetdeck.yaml")
	case len(f.bundles) > 0 && f.hasManifests():
		return errors.New("--bundle picks from fleetdeck.yaml, and -f or -k replaces it; give one or the other")
	case slices.Contains(f.files, ""), slices.Contains(f.kustomizations, ""):
		return errors.New("-f or -k is empty; give a file or a folder of manifests")
	case cmd.Flags().Changed("namespace") && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("-n %q: a namespace is made of lower-case letters, digits and -", f.namespace)
	}
	return nil
}

// namesMembers reports whether the operator said which members to work on.
func (f *flags) namesMembers() bool { return f.all || len(f.contexts) > 0 || f.selector != "" }

func (f *flags) json() bool { return f.format == "json" }

func (f *flags) consent() (given reconcile.Consent) {
	for consent, set := range f.allow {
		if *set {
			given |= consent
		}
	}
	return given
}
