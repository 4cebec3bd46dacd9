package cli

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	// completionMembers is how many members are asked, so that a key in a shell never connects to a whole fleet.
	completionMembers = 5
	// completionWait bounds connecting to them, and then their lists.
	completionWait = 2 * time.Second
	// completionLimit is how many objects are listed on each.
	completionLimit = "2000"
)

// objectCompleter offers kinds and names of objects to a shell. Unlike a completer it contacts members: the first few
// that the flags select. It offers nothing from what it cannot read.
type objectCompleter struct {
	*app
	// listsKinds is for a command whose NAME is optional. Its KIND may be a category or a list, and it looks in all namespaces.
	listsKinds bool
}

// complete is for the arguments KIND/NAME, or KIND NAME.
func (c objectCompleter) complete(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "/") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	opened, err := c.connectToFew(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer opened.Close()
	members := opened.Snapshot().Members
	if len(args) == 1 {
		return completeFrom(func(ctx context.Context) []string { return c.names(ctx, members, args[0], "") })(cmd, args, typed)
	}
	if kind, _, hasKind := strings.Cut(typed, "/"); hasKind {
		return completeFrom(func(ctx context.Context) []string { return c.names(ctx, members, kind, kind+"/") })(cmd, args, typed)
	}
	if c.listsKinds {
		earlier := typed[:strings.LastIndex(typed, ",")+1]
		return completeFrom(func(context.Context) []string { return listableNames(members, earlier) })(cmd, args, typed)
	}
	offered, directive := completeFrom(func(context.Context) []string { return kindPrefixes(members) })(cmd, args, typed)
	return offered, directive | cobra.ShellCompDirectiveNoSpace
}

// connectToFew returns a fleet whose members have answered, or have had their time. The caller closes it.
func (c objectCompleter) connectToFew(ctx context.Context) (*fleet.Fleet, error) {
	c.settings, _ = c.settingsFile.load() // broken settings only cost the labels and the hubs
	options, err := c.fleetOptions()
	if err != nil {
		return nil, err
	}
	options.ListOnly = true
	listed, err := openBriefly(ctx, options, func(snapshot *fleet.Snapshot) bool { return snapshot.Complete })
	if err != nil {
		return nil, err
	}
	members := listed.Snapshot().Members
	listed.Close()
	if len(members) > completionMembers {
		var names []string
		for _, member := range members[:completionMembers] {
			names = append(names, member.Name)
		}
		options.Select, err = fleet.NewSelector(names, "")
		if err != nil {
			return nil, err
		}
	}
	options.ListOnly = false
	return openBriefly(ctx, options, (*fleet.Snapshot).Settled)
}

// openBriefly opens a fleet, and waits until isEnough or for completionWait.
func openBriefly(ctx context.Context, options fleet.Options, isEnough func(*fleet.Snapshot) bool) (*fleet.Fleet, error) {
	opened, err := fleet.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	waiting, stop := context.WithTimeout(ctx, completionWait)
	defer stop()
	for snapshot := opened.Snapshot(); err == nil && !isEnough(snapshot); {
		snapshot, err = opened.Next(waiting, snapshot.Revision)
	}
	return opened, nil
}

// kindPrefixes gives "deployments.apps/" for each kind whose objects can be read.
func kindPrefixes(members []*fleet.Member) []string {
	var prefixes []string
	for _, kind := range inspect.ServedKinds(members) {
		if kind.Can("get") {
			prefixes = append(prefixes, kind.Resource.GroupResource().String()+"/")
		}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}

// listableNames gives the categories, and the full name of each kind that can be listed, each after a prefix.
func listableNames(members []*fleet.Member, prefix string) []string {
	served := inspect.ServedKinds(members)
	var names []string
	for _, category := range served.Categories() {
		names = append(names, prefix+category)
	}
	for _, kind := range served.Listable() {
		names = append(names, prefix+kind.FullName)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// names gives the names of the objects of a kind on any of the members, each after a prefix.
func (c objectCompleter) names(ctx context.Context, members []*fleet.Member, kindName, prefix string) []string {
	resolved, err := inspect.ResolveKind(members, kindName)
	if err != nil {
		return nil
	}
	namespace := c.flags.namespace
	if !c.listsKinds {
		namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	}
	namespace = resolved.Ref(namespace, "").Namespace
	ctx, stop := context.WithTimeout(ctx, completionWait)
	defer stop()
	var mu sync.Mutex
	var names []string
	async.Each(members, completionMembers, func(member *fleet.Member) {
		versions := member.Catalog.Versions(resolved.GroupKind())
		if len(versions) == 0 {
			return
		}
		path := kube.Path(versions[0].Resource, namespace, "")
		page, _ := kube.Client{Transport: member}.ListMetadata(ctx, path, url.Values{"limit": {completionLimit}})
		mu.Lock()
		defer mu.Unlock()
		for _, item := range page.Items {
			names = append(names, prefix+item.Name)
		}
	})
	slices.Sort(names)
	return slices.Compact(names)
}
