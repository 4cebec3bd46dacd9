// Package demofleet sets up the fleet of `make demo`.
package demofleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/dev/sandbox"
)

// The paths of the examples' objects.
const (
	deploymentsPath = "/apis/apps/v1/deployments"
	webPath         = "/apis/apps/v1/namespaces/shop/deployments/web"
	shardPath       = "/apis/example.com/v1/namespaces/shop/shards/cache"
)

// exitGracePeriod is how long the dashboard gets to give the terminal back before it is killed.
const exitGracePeriod = 5 * time.Second

// hubSecret lists prod-us on staging, as Cluster API would.
const hubSecret = `{apiVersion: v1, kind: Namespace, metadata: {name: clusters}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: clusters, name: prod-us-kubeconfig, labels: {cluster.x-k8s.io/cluster-name: prod-us}}
type: cluster.x-k8s.io/secret
stringData: {value: %q}
`

// plainSecret takes the place of encryptedFile on a machine without sops.
const (
	encryptedFile = "shop/base/payments.sops.yaml"
	plainSecret   = `# In the repository this file is encrypted with SOPS.
apiVersion: v1
kind: Secret
metadata: {name: payments, namespace: shop}
stringData: {API_KEY: not-a-real-key}
`
)

// Demo is a running fleet on three servers that has drifted from the examples.
type Demo struct {
	*sandbox.Sandbox

	binary string
	// path has the folders that come before the user's PATH.
	path []string
	// folder has the settings and the manifests.
	folder string
	// kubeconfigName says what is not real, since the dashboard shows it as the source of each member.
	kubeconfigName  string
	staging, eu, us *sandbox.Server
	// members are the three servers, or in a large fleet their partitions.
	members []*member
	// standIns has one for each server.
	standIns     map[*sandbox.Server]*standIn
	stopStandIns context.CancelFunc
}

// Start starts three clusters, and lists a fourth that is down. It uses binary, a build of fleetdeck, to fill them.
func Start(ctx context.Context, binary string, progress io.Writer) (*Demo, error) {
	d, err := newDemo(ctx, binary, "fleet", progress)
	if err != nil {
		return nil, err
	}
	err = d.provideForSecret(ctx, progress)
	if err == nil {
		_, _ = fmt.Fprint(progress, standInNotice, "Starting three API servers on loopback...\n")
		err = d.setUp(ctx)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// newDemo returns one for a folder in examples. Its API servers have been fetched or compiled, and not yet started.
func newDemo(ctx context.Context, binary, example string, progress io.Writer) (*Demo, error) {
	checkout, err := sandbox.Checkout()
	if err != nil {
		return nil, err
	}
	binary, err = filepath.Abs(binary)
	if err != nil {
		return nil, err
	}
	box, err := sandbox.Start(ctx, progress)
	if err != nil {
		return nil, err
	}
	if err := box.InstallAPIServers(ctx); err != nil {
		box.Close()
		return nil, err
	}
	return &Demo{
		Sandbox:        box,
		binary:         binary,
		path:           []string{filepath.Dir(binary)},
		folder:         filepath.Join(checkout, "examples", example),
		kubeconfigName: "stand-in-controllers",
		standIns:       map[*sandbox.Server]*standIn{},
		stopStandIns:   func() {},
	}, nil
}

// provideForSecret finds sops for the one encrypted file of examples/fleet.
// Where sops would have to be compiled, the demo moves to a copy of the examples in which that file is plain text.
func (d *Demo) provideForSecret(ctx context.Context, progress io.Writer) error {
	if sandbox.HasSOPS() {
		sops, err := sandbox.SOPS(ctx, progress)
		d.path = append(d.path, filepath.Dir(sops))
		return err
	}
	examples := filepath.Join(d.Dir, "examples")
	if err := os.CopyFS(examples, os.DirFS(filepath.Dir(d.folder))); err != nil {
		return err
	}
	d.folder = filepath.Join(examples, filepath.Base(d.folder))
	_, _ = fmt.Fprintf(progress, "sops is not on PATH, so the demo uses a copy of examples/fleet with its Secret\n"+
		"in plain text: %s\n", d.folder)
	return os.WriteFile(filepath.Join(d.folder, encryptedFile), []byte(plainSecret), 0o600)
}

// Close stops the clusters.
func (d *Demo) Close() {
	d.stopStandIns()
	for _, member := range d.members {
		member.close()
	}
	d.Sandbox.Close()
}

func (d *Demo) setUp(ctx context.Context) error {
	steps := []func(context.Context) error{d.startServers, d.addMembers, d.seed, d.causeDrift}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	d.startStandIns(ctx, "checkout", d.eu.Name, d.us.Name)
	return nil
}

// addMembers makes each server a member with two nodes.
func (d *Demo) addMembers(ctx context.Context) error {
	for _, server := range []*sandbox.Server{d.staging, d.eu, d.us} {
		whole := &member{Server: server}
		d.addMember(whole, server)
		if err := errors.Join(whole.addKubelet(ctx, "stand-in-1"), whole.addKubelet(ctx, "stand-in-2")); err != nil {
			return err
		}
	}
	return nil
}

// addMember leaves it to the stand-in of a server to run a member's workloads, and to Close to close it.
func (d *Demo) addMember(added *member, server *sandbox.Server) {
	d.members = append(d.members, added)
	if d.standIns[server] == nil {
		d.standIns[server] = newStandIn(server)
	}
	d.standIns[server].members = append(d.standIns[server].members, added)
}

// startStandIns returns once all workloads have their pods, and those of one Deployment crash-loop on some members.
func (d *Demo) startStandIns(ctx context.Context, crashingDeployment string, crashingMembers ...string) {
	ctx, d.stopStandIns = context.WithCancel(ctx)
	async.Each(slices.Collect(maps.Values(d.standIns)), len(d.standIns), func(s *standIn) {
		s.finishRollouts(ctx)
		s.startCrashLoops(ctx, crashingDeployment, crashingMembers...)
		s.finishRollouts(ctx)
		s.start(ctx)
	})
}

func (d *Demo) startServers(ctx context.Context) error {
	var starting errgroup.Group
	start := func(server **sandbox.Server, name, version string) {
		starting.Go(func() (err error) {
			*server, err = d.Add(ctx, name, version)
			return err
		})
	}
	start(&d.staging, "staging", sandbox.Newest)
	start(&d.eu, "prod-eu", sandbox.Middle)
	start(&d.us, "prod-us", sandbox.Oldest)
	return starting.Wait()
}

// seed makes the clusters known to fleetdeck, and applies the shop's Deployment to all and the operator to two.
func (d *Demo) seed(ctx context.Context) error {
	down := sandbox.Context{Name: "prod-ap", Address: sandbox.FreeAddress()}
	if err := errors.Join(
		os.WriteFile(d.kubeconfigPath(), d.Kubeconfig(d.staging.Context(), d.eu.Context(), down), 0o600),
		d.staging.Apply(ctx, "demo", fmt.Sprintf(hubSecret, d.Kubeconfig(d.us.Context()))),
	); err != nil {
		return err
	}
	return errors.Join(
		d.apply(ctx, "--name=shop", "-f=shop/base/web.yaml", "--hub=staging",
			"--context=staging", "--context=prod-eu", "--context=prod-us"),
		d.apply(ctx, "--name=operator", "-f=operator", "--namespace=shard-system", "--create-namespace",
			"--hub=staging", "--context=staging", "--context=prod-eu"),
	)
}

// apply leaves the settings out, since they would make it wait for their waves.
func (d *Demo) apply(ctx context.Context, flags ...string) error {
	apply := d.Command(ctx, append([]string{"apply", "--yes", "--config", os.DevNull}, flags...)...)
	if output, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("seeding the clusters: %w\n%s", err, output)
	}
	return nil
}

// causeDrift gives each cluster an older image than the examples have, and Helm releases of which one is behind on prod-us.
// It also adds a Deployment that is in no bundle.
func (d *Demo) causeDrift(ctx context.Context) error {
	checkout := fmt.Sprintf(deployment, "checkout", "registry.example/checkout:3.4.1")
	return errors.Join(
		d.staging.Apply(ctx, "demo", checkout),
		d.eu.Apply(ctx, "demo", checkout),
		d.us.Apply(ctx, "demo", checkout),
		// staging already has its own replicas, so that its image change is the same row as prod-eu's.
		d.staging.Patch(ctx, "demo", webPath, types.MergePatchType, `{"spec":{"replicas":2}}`),
		setImage(ctx, d.staging, "1.8.2"),
		setImage(ctx, d.eu, "1.8.2"),
		setImage(ctx, d.us, "1.8.3-hotfix"),
		storeReleases(ctx, d.staging, ingressRelease, certificatesRelease),
		storeReleases(ctx, d.eu, ingressRelease, certificatesRelease),
		storeReleases(ctx, d.us, olderIngressRelease, certificatesRelease),
	)
}

// setImage does what `kubectl set image` does.
func setImage(ctx context.Context, server *sandbox.Server, tag string) error {
	return server.Patch(ctx, "kubectl-set", webPath, types.StrategicMergePatchType,
		`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"registry.example/web:`+tag+`"}]}}}}`)
}

func (d *Demo) kubeconfigPath() string { return filepath.Join(d.Dir, d.kubeconfigName) }

// Command runs fleetdeck in the folder of the example, on the demo's kubeconfig, key and state folder and never on the user's.
func (d *Demo) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Dir = d.folder
	path := append(slices.Clone(d.path), os.Getenv("PATH"))
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+d.kubeconfigPath(),
		"XDG_STATE_HOME="+filepath.Join(d.Dir, "state"),
		"SOPS_AGE_KEY_FILE="+filepath.Join(cmd.Dir, "demo.agekey"),
		"PATH="+strings.Join(path, string(os.PathListSeparator)),
	)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = exitGracePeriod
	return cmd
}
