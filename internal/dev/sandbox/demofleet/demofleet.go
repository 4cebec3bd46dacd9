// Package demofleet sets up the fleet of `make demo`.
package demofleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/dev/sandbox"
)

// Demo is three running clusters that have drifted from the examples, and one that is down.
type Demo struct {
	*sandbox.Sandbox
	binary, checkout string
	stopStandIns     context.CancelFunc
}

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
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// hubSecret lists prod-us on staging, as Cluster API would.
const hubSecret = `{apiVersion: v1, kind: Namespace, metadata: {name: clusters}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: clusters, name: prod-us-kubeconfig, labels: {cluster.x-k8s.io/cluster-name: prod-us}}
type: cluster.x-k8s.io/secret
stringData: {value: %q}
`

// Close stops the clusters.
func (d *Demo) Close() {
	d.stopStandIns()
	d.Sandbox.Close()
}

// Start uses binary, a build of fleetdeck, to fill the clusters.
func Start(ctx context.Context, binary string, progress io.Writer) (*Demo, error) {
	checkout, err := sandbox.Checkout()
	if err != nil {
		return nil, err
	}
	d := &Demo{checkout: checkout, stopStandIns: func() {}}
	if d.binary, err = filepath.Abs(binary); err != nil {
		return nil, err
	}
	if d.Sandbox, err = sandbox.Start(ctx, progress); err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintln(progress, "Starting three API servers on loopback...")
	if err := d.fill(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Demo) fill(ctx context.Context) error {
	var staging, eu, us *sandbox.Server
	var starting errgroup.Group
	starting.Go(func() (err error) { staging, err = d.Add(ctx, "staging", sandbox.Newest); return err })
	starting.Go(func() (err error) { eu, err = d.Add(ctx, "prod-eu", sandbox.Middle); return err })
	starting.Go(func() (err error) { us, err = d.Add(ctx, "prod-us", sandbox.Oldest); return err })
	if err := starting.Wait(); err != nil {
		return err
	}
	down := sandbox.Context{Name: "prod-ap", Address: sandbox.FreeAddress()}
	if err := errors.Join(
		os.WriteFile(d.kubeconfig(), d.Kubeconfig(staging.Context(), eu.Context(), down), 0o600),
		staging.Apply(ctx, "demo", fmt.Sprintf(hubSecret, d.Kubeconfig(us.Context()))),
		staging.Apply(ctx, "demo", shardCRD), eu.Apply(ctx, "demo", shardCRD),
	); err != nil {
		return err
	}
	// The settings would make this first run wait for its waves.
	seed := d.Command(ctx, "apply", "--yes", "--config", os.DevNull, "--hub", "staging", "--name", "shop", "-f", "shop/web.yaml",
		"--context", "staging", "--context", "prod-eu", "--context", "prod-us")
	if output, err := seed.CombinedOutput(); err != nil {
		return fmt.Errorf("seeding the clusters: %w\n%s", err, output)
	}
	ctx, d.stopStandIns = context.WithCancel(ctx)
	for _, server := range []*sandbox.Server{staging, eu, us} {
		go server.StandIn(ctx, "shop", 600*time.Millisecond)
		go readyShards(ctx, server)
	}
	// staging already has its override, so that its image change is the same row as prod-eu's.
	return errors.Join(staging.Patch(ctx, "demo", webPath, types.MergePatchType, `{"spec":{"replicas":2}}`),
		runImage(ctx, staging, "1.8.2"), runImage(ctx, eu, "1.8.2"), runImage(ctx, us, "1.8.3-hotfix"))
}

// readyShards is the stand-in for the demo's custom kind.
func readyShards(ctx context.Context, server *sandbox.Server) {
	const path = "/apis/example.com/v1/namespaces/shop/shards/cache"
	for async.Sleep(ctx, time.Second) {
		if shard, _ := server.Client.Get(ctx, path); shard != nil { // each round starts afresh
			size, _, _ := unstructured.NestedInt64(shard.Object, "spec", "size")
			_ = server.Patch(ctx, "stand-in", path+"/status", types.MergePatchType, fmt.Sprintf(`{"status":{"ready":%d}}`, size))
		}
	}
}

const webPath = "/apis/apps/v1/namespaces/shop/deployments/web"

func runImage(ctx context.Context, server *sandbox.Server, tag string) error {
	return server.Patch(ctx, "kubectl-set", webPath, types.StrategicMergePatchType,
		`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"registry.example/web:`+tag+`"}]}}}}`)
}

func (d *Demo) kubeconfig() string { return filepath.Join(d.Dir, "kubeconfig") }

// Command runs fleetdeck in examples/, on the demo's kubeconfig and state folder and never on the user's.
func (d *Demo) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Dir = filepath.Join(d.checkout, "examples")
	cmd.Env = append(os.Environ(), "KUBECONFIG="+d.kubeconfig(), "XDG_STATE_HOME="+filepath.Join(d.Dir, "state"),
		"PATH="+filepath.Dir(d.binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	// The dashboard needs a moment to give the terminal back.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	return cmd
}
