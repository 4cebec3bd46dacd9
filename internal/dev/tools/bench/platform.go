package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/reconcile/manifest"
)

// platformRBAC adds the rights that the platform needs. Of the namespaces, the users still may not read kube-system.
const platformRBAC = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: bench-platform}, rules: [
  {apiGroups: [""], resources: [serviceaccounts], verbs: ["*"]},
  {apiGroups: [""], resources: [namespaces], verbs: [create, list, watch]},
  {apiGroups: [""], resources: [namespaces], resourceNames: [delivery, monitoring], verbs: ["*"]},
  {apiGroups: [networking.k8s.io, policy, rbac.authorization.k8s.io, monitoring.bench.example], resources: ["*"], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: bench-platform},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bench-platform},
 subjects: [{kind: Group, name: people}]}`

// platform is a folder with the settings of the platform, and its manifests in a folder for each bundle.
type platform string

func (p platform) manifests() string { return filepath.Join(string(p), "manifests") }

func (p platform) command(env *environment, user string, members int, args ...string) *exec.Cmd {
	return env.fleetdeck(user, members, append(args, "--all", "--config", filepath.Join(string(p), "fleetdeck.yaml"))...)
}

func (p platform) planJob(env *environment, members, exitStatus int) job {
	commands := func(user string) ([]*exec.Cmd, error) { return []*exec.Cmd{p.command(env, user, members, "plan")}, nil }
	return job{commands: commands, concurrency: 1, exitStatus: exitStatus}
}

// floor finds the collections that hold the platform's objects.
func (p platform) floor(env *environment, members int) (floor, error) {
	read, err := manifest.Read(env.ctx, manifest.Source{Paths: []string{p.manifests()}}, manifest.Options{})
	if err != nil {
		return floor{}, err
	}
	least := floor{members: members, objects: len(read.Objects)}
	for _, object := range read.Objects {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		least.collections = distinct.Append(least.collections, collection{resource: resource, namespace: object.GetNamespace()})
	}
	return least, nil
}

// writePlatform gives firstTag to one Deployment of the first bundle.
func writePlatform(env *environment, folder, firstTag string) platform {
	var settings strings.Builder
	settings.WriteString("bundles:\n")
	tag := firstTag
	for _, b := range platformBundles {
		fmt.Fprintf(&settings, "- {name: %[1]s, path: manifests/%[1]s}\n", b.name)
		for name, text := range platformManifests(b, tag) {
			env.writeFile(filepath.Join(folder, "manifests", b.name, name), text)
		}
		tag = usualTag
	}
	return platform(filepath.Dir(env.writeFile(filepath.Join(folder, "fleetdeck.yaml"), settings.String())))
}

// measurePlatform measures plans of what a platform team runs. Its CRDs stay, and so it is the last part.
func measurePlatform(env *environment) error {
	for _, server := range env.servers {
		if err := server.Apply(env.ctx, "bench", platformRBAC); err != nil {
			return err
		}
	}
	same := writePlatform(env, "platform", usualTag)
	changed := writePlatform(env, "platform-changed", changedTag)
	if _, err := runAll(0, 1, same.command(env, timedUser, serverCount, "apply", "--yes", "--summary")); err != nil {
		return err
	}
	if err := comparePlatformWithKubectl(env, same); err != nil {
		return err
	}
	if err := comparePlatformWithFloor(env, "platform, 20 members, nothing changed", same, exitUnchanged, 1.3); err != nil {
		return err
	}
	if err := comparePlatformWithFloor(env, "platform, 20 members, one image changed", changed, exitChanged, 1.5); err != nil {
		return err
	}
	dashboard := dashboardRun{
		title:        "platform in the dashboard, 200 members; the targets are 400 MB, and 5% of a core when idle",
		cmd:          same.command(env, timedUser, 200),
		viewKey:      changesKey,
		goals:        []string{"Clusters 200/200", "No changes. 200 of 200"},
		measuresIdle: true,
	}
	_, err := dashboard.measure(env.ctx)
	return err
}

func comparePlatformWithKubectl(env *environment, p platform) error {
	args := []string{"diff", "--server-side", "--force-conflicts", "--concurrency", "16", "--recursive", "-f", p.manifests()}
	diff := func(user string) ([]*exec.Cmd, error) { return env.kubectlPerMember(user, 1, args...), nil }
	return comparison{
		title:         "platform, 1 member, nothing changed",
		members:       1,
		targetSpeedup: 8,
		fleetdeck:     p.planJob(env, 1, exitUnchanged),
		kubectl:       job{commands: diff, concurrency: 1, exitStatus: exitUnchanged},
	}.run(env)
}

func comparePlatformWithFloor(env *environment, title string, p platform, exitStatus int, targetRatio float64) error {
	const members = 20
	least, err := p.floor(env, members)
	if err != nil {
		return err
	}
	fmt.Println(title)
	planTime, err := p.planJob(env, members, exitStatus).measure(env, "fleetdeck", members)
	if err != nil {
		return err
	}
	floorTime, err := least.measure(env)
	if err != nil {
		return err
	}
	fmt.Printf("  %.2f times the floor; the target is %g\n", planTime.Seconds()/floorTime.Seconds(), targetRatio)
	return nil
}
