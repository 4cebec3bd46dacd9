package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"fleetdeck/internal/dev/sandbox"
)

const roundTrip = 50 * time.Millisecond

// bench serves many members from three API servers, each member on a port of its own. Its users
// cannot read kube-system, so fleetdeck cannot tell that members share a server, and gains nothing from it.
type bench struct {
	*sandbox.Sandbox
	ctx                context.Context
	fleetdeck, kubectl string
	servers            []*sandbox.Server
	links              []*sandbox.Link
}

// Timed runs are made as the tenant. Requests are counted in a further run as the operator, whom the servers audit.
const timed, counted = "tenant", "operator"

const rights = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: bench}, rules: [
  {apiGroups: [""], resources: [configmaps, secrets, services], verbs: ["*"]},
  {apiGroups: [apps, coordination.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io], resources: ["*"], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: bench},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bench}, subjects: [{kind: Group, name: people}]}`

func setUp(ctx context.Context, binary string) (*bench, error) {
	b := &bench{ctx: ctx, servers: make([]*sandbox.Server, 3)}
	var err error
	if b.fleetdeck, err = filepath.Abs(binary); err != nil {
		return nil, err
	}
	if b.kubectl, err = sandbox.Kubectl(ctx, os.Stderr); err != nil {
		return nil, err
	}
	if b.Sandbox, err = sandbox.Start(ctx, os.Stderr); err != nil {
		return nil, err
	}
	var starting errgroup.Group
	err = b.ServeManyMembers()
	for i := range b.servers {
		starting.Go(func() (err error) {
			if b.servers[i], err = b.Add(ctx, fmt.Sprint("s", i), sandbox.Newest); err != nil {
				return err
			}
			return b.servers[i].Apply(ctx, "bench", rights)
		})
	}
	err = errors.Join(err, starting.Wait())
	for i := 0; i < 1000 && err == nil; i++ {
		var link *sandbox.Link
		link, err = sandbox.NewLink(b.servers[i%len(b.servers)].Address, roundTrip)
		b.links = append(b.links, link)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// kubeconfig writes one with a context for each member from first up to end.
func (b *bench) kubeconfig(user string, first, end int) string {
	var contexts []sandbox.Context
	for i := first; i < end; i++ {
		contexts = append(contexts, sandbox.Context{Name: fmt.Sprintf("member-%04d", i), Address: b.links[i].Address, User: user})
	}
	return b.write(fmt.Sprintf("%s-%d-%d.kubeconfig", user, first, end), string(b.Kubeconfig(contexts...)))
}

func (b *bench) write(name, text string) string {
	path := filepath.Join(b.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		panic(err) // the sandbox's own folder
	}
	return path
}

// manifests writes four objects for each of some services, one to a file, which kubectl needs to work on them at once.
func (b *bench) manifests(folder string, services int, firstTag string) string {
	for i := range services {
		name, tag := fmt.Sprint("service-", i), "1.0.0"
		if i == 0 {
			tag = firstTag
		}
		for kind, text := range map[string]string{
			"config":  `{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {LOG_LEVEL: info, UPSTREAM: "http://%[1]s:8080"}}`,
			"secret":  `{apiVersion: v1, kind: Secret, metadata: {name: %[1]s}, data: {KEY: bm90LWEtcmVhbC1rZXk=}}`,
			"service": `{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{name: http, port: 80, targetPort: 8080}]}}`,
			"deployment": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: "registry.example/%[1]s:` + tag + `", ports: [{containerPort: 8080}],
    env: [{name: PORT, value: "8080"}], envFrom: [{configMapRef: {name: %[1]s}}, {secretRef: {name: %[1]s}}],
    resources: {requests: {cpu: 100m, memory: 64Mi}}, readinessProbe: {httpGet: {path: /ready, port: 8080}}}]}}}}`,
		} {
			b.write(filepath.Join(folder, name+"-"+kind+".yaml"), "---\n"+fmt.Sprintf(text, name))
		}
	}
	return filepath.Join(b.Dir, folder)
}

func (b *bench) newNamespace(name string) (err error) {
	for _, server := range b.servers {
		err = errors.Join(err, server.Apply(b.ctx, "bench", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}"))
	}
	return err
}

func (b *bench) command(binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, binary, args...)
	cmd.Dir, cmd.Env = b.Dir, append(os.Environ(), "HOME="+b.Dir, "XDG_STATE_HOME=", "XDG_CONFIG_HOME=", "KUBECONFIG=")
	return cmd
}

// ours runs fleetdeck on a named bundle whose objects and state are in one namespace.
func (b *bench) ours(user string, members int, folder, namespace string, args ...string) *exec.Cmd {
	return b.command(b.fleetdeck, append(args, "--kubeconfig", b.kubeconfig(user, 0, members), "--all", "-f", folder, "--name", "bench", "-n", namespace, "--state-namespace", namespace)...)
}

// theirs runs kubectl once for each member, with a kubeconfig that holds only that one.
func (b *bench) theirs(user string, members int, args ...string) (commands []*exec.Cmd) {
	for i := range members {
		commands = append(commands, b.command(b.kubectl, append([]string{"--kubeconfig", b.kubeconfig(user, i, i+1)}, args...)...))
	}
	return commands
}

// seed applies some services to a namespace of every server, unless that has been done.
func (b *bench) seed(namespace string, services int) (folder string, err error) {
	folder = b.manifests(namespace, services, "1.0.0")
	if err = b.newNamespace(namespace); err == nil {
		_, err = measure(0, 1, b.ours(timed, len(b.servers), folder, namespace, "apply", "--yes"))
	}
	return folder, err
}
