package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// measureLargeChange measures a plan in which one line of a large ConfigMap is pending on many members.
func measureLargeChange(env *environment) error {
	const members = 300
	same := writeLargeConfigMap(env, "large-map", usualTag)
	changed := writeLargeConfigMap(env, "large-map-changed", changedTag)
	if err := env.createNamespace(same.namespace); err != nil {
		return err
	}
	if _, err := runAll(0, 1, env.fleetdeckOnBundle(timedUser, serverCount, same, "apply", "--yes", "--summary")); err != nil {
		return err
	}
	used, err := planJob(env, members, changed, exitChanged).run(timedUser)
	if err != nil {
		return err
	}
	fmt.Printf("one line of an 880 kB ConfigMap pending on 300 members; the target is 300 MB\n  %-9s %s\n", "plan", used)
	dashboard := dashboardRun{
		title:        "the same in the dashboard",
		cmd:          env.fleetdeckOnBundle(timedUser, members, changed),
		viewKey:      changesKey,
		goals:        []string{"Clusters 300/300", "300 of 300"},
		measuresIdle: true,
	}
	_, err = dashboard.measure(env.ctx)
	return err
}

// writeLargeConfigMap writes one with 880 kB in 11,000 lines, of which the middle one has a tag.
func writeLargeConfigMap(env *environment, folder, tag string) bundle {
	const lines = 11_000
	var text strings.Builder
	text.WriteString("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: large}\ndata:\n  settings: |\n")
	for i := range lines {
		value := usualTag
		if i == lines/2 {
			value = tag
		}
		fmt.Fprintf(&text, "    setting.number.%05d.of.a.file.that.some.program.has.generated.for.use = %s\n", i, value)
	}
	return bundle{folder: filepath.Dir(env.writeFile(filepath.Join(folder, "large.yaml"), text.String())), namespace: "large-map"}
}
