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
)

// flags are those that every command accepts, so that a script can pass one set to all.
type flags struct {
	kubeconfigs []string
	contexts    []string
	selector    string
	all         bool
	files       []string
	namespace   string
	timeout     time.Duration
	concurrency int
	readOnly    bool
	format      string
}

func (f *flags) declare(set *pflag.FlagSet) {
	set.StringArrayVar(&f.kubeconfigs, "kubeconfig", nil, "`path` of a kubeconfig or a folder of them, repeatable (default $KUBECONFIG, then ~/.kube/config)")
	set.StringArrayVar(&f.contexts, "context", nil, "only the clusters that match this `glob`, repeatable")
	set.StringVarP(&f.selector, "selector", "l", "", "only the clusters that match this label `selector`")
	set.BoolVar(&f.all, "all", false, "every cluster")
	set.StringArrayVarP(&f.files, "filename", "f", nil, "`path` of manifests: a file, a folder, or - for stdin; repeatable")
	set.StringVarP(&f.namespace, "namespace", "n", "", "`namespace` for objects that name none (default \"default\"); for workloads, a filter")
	set.DurationVar(&f.timeout, "timeout", 15*time.Second, "how long a cluster may take to answer a request")
	set.IntVar(&f.concurrency, "concurrency", 64, "how many clusters are worked on at once")
	set.BoolVar(&f.readOnly, "read-only", false, "send no write other than dry-runs")
	set.StringVarP(&f.format, "output", "o", "text", "`format` of the results: text or json; for plan also markdown")
}

func (f *flags) check(cmd *cobra.Command) error {
	formats := []string{"text", "json"}
	switch {
	case !slices.Contains(formats, f.format):
		return fmt.Errorf("-o %s: use %s", f.format, strings.Join(formats, " or "))
	case f.timeout <= 0:
		return errors.New("--timeout must be above zero, such as 15s")
	case f.concurrency <= 0:
		return errors.New("--concurrency must be at least 1")
	case f.all && (len(f.contexts) > 0 || f.selector != ""):
		return errors.New("--all contradicts --context and -l; give one or the other")
	case slices.Contains(f.contexts, ""), cmd.Flags().Changed("selector") && strings.TrimSpace(f.selector) == "":
		// An unset variable in a script must not come to mean every cluster.
		return errors.New("--context or -l is empty; give it a value, or use --all")
	case slices.Contains(f.files, ""):
		return errors.New("-f is empty; give a file or a folder of manifests")
	case cmd.Flags().Changed("namespace") && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("-n %q: a namespace is made of lower-case letters, digits and -", f.namespace)
	}
	return nil
}

// namesMembers reports whether the operator said which members to work on.
func (f *flags) namesMembers() bool { return f.all || len(f.contexts) > 0 || f.selector != "" }

func (f *flags) json() bool { return f.format == "json" }
