package main

import (
	"fmt"
	"os/exec"
)

// The exit status of fleetdeck plan and of kubectl diff.
const (
	exitUnchanged = 0
	exitChanged   = 1
)

func planJob(env *environment, members int, b bundle, exitStatus int) job {
	commands := func(user string) ([]*exec.Cmd, error) {
		return []*exec.Cmd{env.fleetdeckOnBundle(user, members, b, "plan")}, nil
	}
	return job{commands: commands, concurrency: 1, exitStatus: exitStatus}
}

func kubectlDiffJob(env *environment, members int, b bundle, exitStatus int) job {
	args := []string{"diff", "--server-side", "--force-conflicts", "--concurrency", "16", "-n", b.namespace, "-f", b.folder}
	commands := func(user string) ([]*exec.Cmd, error) { return env.kubectlPerMember(user, members, args...), nil }
	return job{commands: commands, concurrency: members, exitStatus: exitStatus}
}

// measurePlan compares fleetdeck plan with kubectl diff.
func measurePlan(env *environment) error {
	same, err := env.deploy("shop", smallBundleServices)
	if err != nil {
		return err
	}
	changed := bundle{folder: env.writeManifests("changed", smallBundleServices, changedTag), namespace: same.namespace}
	for _, work := range []struct {
		title         string
		members       int
		bundle        bundle
		exitStatus    int
		targetSpeedup float64
	}{
		{title: "plan, 1 member, nothing changed", members: 1, bundle: same, exitStatus: exitUnchanged, targetSpeedup: 2.5},
		{title: "plan, 20 members, nothing changed", members: 20, bundle: same, exitStatus: exitUnchanged, targetSpeedup: 15},
		{title: "plan, 20 members, one object changed", members: 20, bundle: changed, exitStatus: exitChanged, targetSpeedup: 12},
	} {
		plan := comparison{
			title:         work.title,
			members:       work.members,
			targetSpeedup: work.targetSpeedup,
			fleetdeck:     planJob(env, work.members, work.bundle, work.exitStatus),
			kubectl:       kubectlDiffJob(env, work.members, work.bundle, work.exitStatus),
		}
		if err := plan.run(env); err != nil {
			return err
		}
	}
	return nil
}

// measureFirstApply compares fleetdeck apply with kubectl apply. Each run gets an empty namespace of its own.
func measureFirstApply(env *environment) error {
	const members = 3
	folder := env.writeManifests("first", smallBundleServices, usualTag)
	namespaceCount := 0
	newNamespace := func() (string, error) {
		namespaceCount++
		name := fmt.Sprint("empty-", namespaceCount)
		return name, env.createNamespace(name)
	}
	fleetdeckApply := func(user string) ([]*exec.Cmd, error) {
		namespace, err := newNamespace()
		b := bundle{folder: folder, namespace: namespace}
		return []*exec.Cmd{env.fleetdeckOnBundle(user, members, b, "apply", "--yes")}, err
	}
	kubectlApply := func(user string) ([]*exec.Cmd, error) {
		namespace, err := newNamespace()
		return env.kubectlPerMember(user, members, "apply", "--server-side", "-n", namespace, "-f", folder), err
	}
	apply := comparison{
		title:         "first apply, 3 empty members",
		members:       members,
		targetSpeedup: 3,
		fleetdeck:     job{commands: fleetdeckApply, concurrency: 1},
		kubectl:       job{commands: kubectlApply, concurrency: members},
	}
	return apply.run(env)
}

// measureKinds compares fleetdeck kinds with kubectl api-resources.
func measureKinds(env *environment) error {
	const members = 100
	fleetdeckKinds := func(user string) ([]*exec.Cmd, error) { return []*exec.Cmd{env.fleetdeck(user, members, "kinds")}, nil }
	apiResources := func(user string) ([]*exec.Cmd, error) {
		return env.kubectlPerMember(user, members, "api-resources"), nil
	}
	kinds := comparison{
		title:         "kinds, 100 members",
		members:       members,
		targetSpeedup: 5,
		fleetdeck:     job{commands: fleetdeckKinds, concurrency: 1},
		kubectl:       job{commands: apiResources, concurrency: 16},
	}
	return kinds.run(env)
}

// measureScaling shows how the cost of fleetdeck plan grows with ten times the members, and with ten times the objects.
func measureScaling(env *environment) error {
	small, err := env.deploy("shop", smallBundleServices)
	if err != nil {
		return err
	}
	large, err := env.deploy("large", largeBundleServices)
	if err != nil {
		return err
	}
	fmt.Println("plan with ten times the work; the target is at most 12 times the time and the memory")
	var baseline usage
	for i, work := range []struct {
		title   string
		members int
		bundle  bundle
	}{
		{title: "20 members, 100 objects", members: 20, bundle: small},
		{title: "200 members, 100 objects", members: 200, bundle: small},
		{title: "20 members, 1,000 objects", members: 20, bundle: large},
	} {
		used, err := planJob(env, work.members, work.bundle, exitUnchanged).median()
		if err != nil {
			return err
		}
		if i == 0 {
			baseline = used
		}
		timeRatio := float64(used.wall) / float64(baseline.wall)
		memoryRatio := float64(used.peakBytes) / float64(baseline.peakBytes)
		fmt.Printf("  %-26s %s: %4.1f times the time, %4.1f times the memory\n", work.title, used, timeRatio, memoryRatio)
	}
	return nil
}
