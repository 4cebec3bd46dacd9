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

const (
	roundTrip   = 50 * time.Millisecond
	serverCount = 3
	memberCount = 1000
)

// Timed runs are made as one user. Requests are counted in a further run as another, whom the servers audit.
const (
	timedUser   = "tenant"
	auditedUser = "operator"
)

// rbac gives both users the rights that the measured commands need.
const rbac = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: bench}, rules: [
  {apiGroups: [""], resources: [configmaps, secrets, services], verbs: ["*"]},
  {apiGroups: [apps, coordination.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io], resources: ["*"], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: bench},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bench}, subjects: [{kind: Group, name: people}]}`

// environment serves many members from three API servers, each member on a port of its own. Its users
// cannot read kube-system, so fleetdeck cannot tell that members share a server, and gains nothing from it.
type environment struct {
	*sandbox.Sandbox
	ctx                        context.Context
	fleetdeckPath, kubectlPath string
	servers                    []*sandbox.Server
	// links has the connection of each member, which adds roundTrip to every request.
	links []*sandbox.Link
}

func newEnvironment(ctx context.Context, binary string) (*environment, error) {
	fleetdeckPath, err := filepath.Abs(binary)
	if err != nil {
		return nil, err
	}
	kubectlPath, err := sandbox.Kubectl(ctx, os.Stderr)
	if err != nil {
		return nil, err
	}
	box, err := sandbox.Start(ctx, os.Stderr)
	if err != nil {
		return nil, err
	}
	e := &environment{Sandbox: box, ctx: ctx, fleetdeckPath: fleetdeckPath, kubectlPath: kubectlPath}
	if err := e.startMembers(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *environment) startMembers() error {
	if err := e.ServeManyMembers(); err != nil {
		return err
	}
	if err := e.startServers(); err != nil {
		return err
	}
	for i := range memberCount {
		link, err := sandbox.NewLink(e.servers[i%serverCount].Address, roundTrip)
		if err != nil {
			return err
		}
		e.links = append(e.links, link)
	}
	return nil
}

func (e *environment) startServers() error {
	e.servers = make([]*sandbox.Server, serverCount)
	var group errgroup.Group
	for i := range e.servers {
		group.Go(func() error {
			server, err := e.Add(e.ctx, fmt.Sprint("s", i), sandbox.Newest)
			if err != nil {
				return err
			}
			e.servers[i] = server
			return server.Apply(e.ctx, "bench", rbac)
		})
	}
	return group.Wait()
}

// writeFile writes a file into the sandbox's own folder, and returns its path. It panics if it cannot.
func (e *environment) writeFile(name, text string) string {
	path := filepath.Join(e.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		panic(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		panic(err)
	}
	return path
}

// writeKubeconfig writes a kubeconfig with a context for each member from first up to end, and returns its path.
func (e *environment) writeKubeconfig(user string, first, end int) string {
	var contexts []sandbox.Context
	for i := first; i < end; i++ {
		contexts = append(contexts, sandbox.Context{Name: fmt.Sprintf("member-%04d", i), Address: e.links[i].Address, User: user})
	}
	return e.writeFile(fmt.Sprintf("%s-%d-%d.kubeconfig", user, first, end), string(e.Kubeconfig(contexts...)))
}

// writeManifests writes the objects of some services into a folder, and returns its path. The first service gets firstTag.
// Each object has a file of its own, since kubectl works on several at once only then.
func (e *environment) writeManifests(folder string, services int, firstTag string) string {
	for i := range services {
		name := fmt.Sprint("service-", i)
		tag := usualTag
		if i == 0 {
			tag = firstTag
		}
		for kind, text := range serviceManifests(name, tag) {
			e.writeFile(filepath.Join(folder, name+"-"+kind+".yaml"), text)
		}
	}
	return filepath.Join(e.Dir, folder)
}

// createNamespace creates a namespace on every server.
func (e *environment) createNamespace(name string) error {
	var errs []error
	for _, server := range e.servers {
		errs = append(errs, server.Apply(e.ctx, "bench", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}"))
	}
	return errors.Join(errs...)
}

// deploy applies some services to a namespace of every server. If that has been done, it changes nothing.
func (e *environment) deploy(namespace string, services int) (bundle, error) {
	deployed := bundle{folder: e.writeManifests(namespace, services, usualTag), namespace: namespace}
	if err := e.createNamespace(namespace); err != nil {
		return bundle{}, err
	}
	_, err := runAll(0, 1, e.fleetdeckOnBundle(timedUser, serverCount, deployed, "apply", "--yes"))
	return deployed, err
}

// command returns a command that reads none of the developer's own settings.
func (e *environment) command(binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(e.ctx, binary, args...)
	cmd.Dir = e.Dir
	cmd.Env = append(os.Environ(), "HOME="+e.Dir, "XDG_STATE_HOME=", "XDG_CONFIG_HOME=", "KUBECONFIG=")
	return cmd
}

// fleetdeck returns a fleetdeck command on that many members, without manifests.
func (e *environment) fleetdeck(user string, members int, args ...string) *exec.Cmd {
	return e.command(e.fleetdeckPath, append(args, "--kubeconfig", e.writeKubeconfig(user, 0, members))...)
}

// fleetdeckOnBundle returns a fleetdeck command on that many members, with a named bundle.
func (e *environment) fleetdeckOnBundle(user string, members int, b bundle, args ...string) *exec.Cmd {
	cmd := e.fleetdeck(user, members, args...)
	cmd.Args = append(cmd.Args, "--all", "-f", b.folder, "--name", "bench", "-n", b.namespace, "--state-namespace", b.namespace)
	return cmd
}

// kubectlPerMember returns a kubectl command for each member, with a kubeconfig that holds only that member.
func (e *environment) kubectlPerMember(user string, members int, args ...string) []*exec.Cmd {
	var commands []*exec.Cmd
	for i := range members {
		kubeconfig := []string{"--kubeconfig", e.writeKubeconfig(user, i, i+1)}
		commands = append(commands, e.command(e.kubectlPath, append(kubeconfig, args...)...))
	}
	return commands
}

// received returns how many bytes the first members have sent so far, all together.
func (e *environment) received(members int) int64 {
	var total int64
	for _, link := range e.links[:members] {
		total += link.Received()
	}
	return total
}

// auditOffsets returns the current end of each server's audit log.
func (e *environment) auditOffsets() ([]int64, error) {
	offsets := make([]int64, len(e.servers))
	for i, server := range e.servers {
		_, end, err := server.Audit(-1)
		if err != nil {
			return nil, err
		}
		offsets[i] = end
	}
	return offsets, nil
}

// requestCount counts requests to the API servers.
type requestCount struct{ all, dryRuns int }

// requestsSince counts the requests that the servers have audited since a call of auditOffsets.
func (e *environment) requestsSince(offsets []int64) (requestCount, error) {
	var count requestCount
	for i, server := range e.servers {
		events, _, err := server.Audit(offsets[i])
		if err != nil {
			return requestCount{}, err
		}
		count.all += len(events)
		for _, event := range events {
			if event.DryRun() {
				count.dryRuns++
			}
		}
	}
	return count, nil
}
