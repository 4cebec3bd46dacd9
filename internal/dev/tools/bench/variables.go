package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// exitMembersDiffer is the status of fleetdeck render once it has rendered for all members, and found that they differ.
const exitMembersDiffer = 2

// measureVariables compares the render for members that are equal with that for members whose variables all differ.
func measureVariables(env *environment) error {
	const deploymentsWithVariables = 5
	equal := bundle{folder: env.writeManifests("equal", smallBundleServices, usualTag), namespace: "shop"}
	own := bundle{folder: env.writeManifests("own", smallBundleServices, usualTag), namespace: "shop"}
	for i := range deploymentsWithVariables {
		name := fmt.Sprint("service-", i)
		env.writeFile(filepath.Join("own", name+"-deployment.yaml"), fmt.Sprintf(deploymentManifest, name, "${cluster}"))
	}
	fmt.Println("render for 1,000 members; the target with variables is under 3 s, and at most twice the memory")
	for _, work := range []struct {
		title      string
		members    int
		bundle     bundle
		exitStatus int
	}{
		{title: "one member, to check the files", members: 1, bundle: own},
		{title: "equal members", members: memberCount, bundle: equal},
		{title: "each with its own variables", members: memberCount, bundle: own, exitStatus: exitMembersDiffer},
	} {
		commands := func(user string) ([]*exec.Cmd, error) {
			return []*exec.Cmd{env.fleetdeckOnBundle(user, work.members, work.bundle, "render", "--substitute")}, nil
		}
		used, err := job{commands: commands, concurrency: 1, exitStatus: work.exitStatus}.median()
		if err != nil {
			return err
		}
		fmt.Printf("  %-32s %s\n", work.title, used)
	}
	return nil
}
