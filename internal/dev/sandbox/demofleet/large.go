package demofleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"fleetdeck/internal/dev/sandbox"
)

const (
	// MinMembers is the size of the smallest large fleet, in which each version and each label has a member.
	MinMembers = 20

	// membersAtOnce limits how many members are set up together.
	membersAtOnce  = 16
	nodesPerMember = 3

	// The members that stand out.
	hotfixMember         = "prod-us-3"
	nodeDownMember       = "prod-eu-4"
	brokenWorkloadMember = "staging-us-1"
)

// crashLoopMembers are those on which web crash-loops.
var crashLoopMembers = []string{"prod-ap-2", "prod-eu-2", "prod-us-5"}

// These members are down in the fleets that are large enough to have them.
var (
	unreachableMembers  = []string{"prod-ap-21", "prod-eu-42"}
	unauthorizedMembers = []string{"staging-ap-15"}
)

// deployment takes a name and an image. As "web", it is the release before that of examples/large.
const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: %[1]s, image: %[2]q}]
`

// node takes a number, and the status of the condition Ready.
const node = `---
{apiVersion: v1, kind: Node, metadata: {name: node-%d}, status: {conditions: [{type: Ready, status: %q}]}}
`

// shardCRD takes the properties of the spec.
const shardCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shards.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Shard, plural: shards}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}
`

// StartLarge is like Start, but for a fleet of labelled members that are partitions of the three servers.
// They hold the release before that of examples/large, and one of them runs a hotfix.
func StartLarge(ctx context.Context, binary string, members int, progress io.Writer) (*Demo, error) {
	if members < MinMembers {
		return nil, fmt.Errorf("a large fleet has at least %d members", MinMembers)
	}
	d, err := newDemo(ctx, binary, "large", progress)
	if err != nil {
		return nil, err
	}
	d.kubeconfigName = "shared-servers-and-stand-ins"
	_, _ = fmt.Fprint(progress, standInNotice)
	_, _ = fmt.Fprintf(progress, "Starting %d members that share three API servers on loopback...\n", members)
	_, _ = fmt.Fprintln(progress, "Each has its own namespaces and nodes. Versions and CRDs are those of its server.")
	large := &largeFleet{Demo: d, size: members}
	if err := large.setUp(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// largeFleet sets up the members of a Demo.
type largeFleet struct {
	*Demo
	size int
}

func (f *largeFleet) setUp(ctx context.Context) error {
	steps := []func(context.Context) error{f.startSharedServers, f.addMembers, f.seed, f.causeDrift}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	f.startStandIns(ctx, "web", crashLoopMembers...)
	return f.writeKubeconfig()
}

// startSharedServers gives the two newer servers a CRD, with a field more on the newest.
func (f *largeFleet) startSharedServers(ctx context.Context) error {
	if err := f.ServeManyMembers(); err != nil {
		return err
	}
	if err := f.startServers(ctx); err != nil {
		return err
	}
	return errors.Join(
		f.staging.Apply(ctx, "demo", fmt.Sprintf(shardCRD, "size: {type: integer}, zone: {type: string}")),
		f.eu.Apply(ctx, "demo", fmt.Sprintf(shardCRD, "size: {type: integer}")),
	)
}

// names are like prod-eu-7. Three in four start with prod.
func (f *largeFleet) names() []string {
	names := make([]string, f.size)
	counts := map[string]int{}
	for i := range names {
		prefix := []string{"prod", "prod", "prod", "staging"}[i%4] + "-" + []string{"eu", "us", "ap"}[i%3]
		counts[prefix]++
		names[i] = fmt.Sprintf("%s-%d", prefix, counts[prefix])
	}
	return names
}

// serverOf spreads the members: of every twenty, twelve are on the newest server, seven on the next and one on the oldest.
func (f *largeFleet) serverOf(index int) *sandbox.Server {
	switch place := index * 7 % 20; {
	case place < 12:
		return f.staging
	case place < 19:
		return f.eu
	}
	return f.us
}

func (f *largeFleet) addMembers(ctx context.Context) error {
	members := make([]*member, f.size)
	var adding errgroup.Group
	adding.SetLimit(membersAtOnce)
	for i, name := range f.names() {
		adding.Go(func() error {
			partition, err := sandbox.NewPartition(ctx, f.serverOf(i), name)
			if err != nil {
				return err
			}
			members[i] = &member{Server: partition.Server, partition: partition}
			return errors.Join(
				partition.Apply(ctx, "demo", idleNodesOf(name)),
				members[i].addKubelet(ctx, "stand-in"),
				storeReleases(ctx, partition.Server, releasesOf(name)...),
			)
		})
	}
	err := adding.Wait()
	for i, added := range members {
		if added != nil {
			f.addMember(added, f.serverOf(i))
		}
	}
	return err
}

func releasesOf(member string) []release {
	switch member {
	case hotfixMember:
		return []release{olderIngressRelease, certificatesRelease}
	case brokenWorkloadMember:
		return []release{ingressRelease, failedCertificatesRelease}
	}
	return []release{ingressRelease, certificatesRelease}
}

// idleNodesOf returns all nodes but the last, which has the kubelet and so the pods.
func idleNodesOf(member string) string {
	var nodes strings.Builder
	for number := 1; number < nodesPerMember; number++ {
		ready := "True"
		if member == nodeDownMember && number == 1 {
			ready = "Unknown"
		}
		fmt.Fprintf(&nodes, node, number, ready)
	}
	return nodes.String()
}

// seed applies the earlier release to all members, while none is down yet.
func (f *largeFleet) seed(ctx context.Context) error {
	earlier := filepath.Join(f.Dir, "earlier.yaml")
	if err := errors.Join(
		os.WriteFile(f.kubeconfigPath(), f.Kubeconfig(f.contexts()...), 0o600),
		os.WriteFile(earlier, fmt.Appendf(nil, deployment, "web", "registry.example/web:1.8.2"), 0o600),
	); err != nil {
		return err
	}
	return f.apply(ctx, "--name=shop", "-f", earlier, "--namespace=shop", "--create-namespace", "--all", "--timeout=2m")
}

func (f *largeFleet) causeDrift(ctx context.Context) error {
	return errors.Join(
		setImage(ctx, f.member(hotfixMember), "1.8.3-hotfix"),
		f.member(brokenWorkloadMember).Apply(ctx, "demo", fmt.Sprintf(deployment, "mailer", "registry.example/mailer:broken")),
	)
}

func (f *largeFleet) member(name string) *sandbox.Server {
	return f.members[slices.Index(f.names(), name)].Server
}

func (f *largeFleet) contexts() []sandbox.Context {
	contexts := make([]sandbox.Context, len(f.members))
	for i, member := range f.members {
		contexts[i] = member.Context()
	}
	return contexts
}

// writeKubeconfig takes some members down, by an address on which nothing listens or a token that no server knows.
func (f *largeFleet) writeKubeconfig() error {
	config := f.Config(f.contexts()...)
	for name := range config.Contexts {
		if slices.Contains(unreachableMembers, name) {
			config.Clusters[name].Server = "https://" + sandbox.FreeAddress()
		}
		if slices.Contains(unauthorizedMembers, name) {
			config.AuthInfos[name].Token = "expired"
		}
	}
	return clientcmd.WriteToFile(*config, f.kubeconfigPath())
}
