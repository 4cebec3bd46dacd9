package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"fleetdeck/internal/dev/sandbox"
)

// generatedSecret is the template of a password that is made once, and then looked up.
const generatedSecret = `{{- $old := lookup "v1" "Secret" .Release.Namespace "database" }}
{apiVersion: v1, kind: Secret, metadata: {name: database}, data: {password: "{{ if $old }}{{ $old.data.password }}
{{- else }}{{ randAlphaNum 16 | b64enc }}{{ end }}"}}`

// templateAndDiff is a script whose arguments are helm, the chart, the namespace, and the command that reads the manifests.
const templateAndDiff = `helm=$1 chart=$2 namespace=$3; shift 3; "$helm" template shop "$chart" -n "$namespace" | "$@"`

// measureRelease compares the plan of an unchanged release with helm template and kubectl diff.
func measureRelease(env *environment) error {
	const (
		members   = 20
		namespace = "release"
		settings  = "bundles:\n- {name: shop, namespace: %[1]s, stateNamespace: %[1]s, helm: {chart: %[2]q, mode: release}}\n"
	)
	helm, err := sandbox.Helm(env.ctx, os.Stderr)
	if err != nil {
		return err
	}
	chart := writeChart(env)
	config := env.writeFile("release.yaml", fmt.Sprintf(settings, namespace, chart))
	if err := env.createNamespace(namespace); err != nil {
		return err
	}
	if _, err := runAll(0, 1, env.fleetdeck(timedUser, serverCount, "apply", "--yes", "--all", "--config", config)); err != nil {
		return err
	}
	plan := func(user string) ([]*exec.Cmd, error) {
		return []*exec.Cmd{env.fleetdeck(user, members, "plan", "--config", config)}, nil
	}
	diff := func(user string) ([]*exec.Cmd, error) {
		var commands []*exec.Cmd
		args := []string{"diff", "--server-side", "--force-conflicts", "--concurrency", "16", "-n", namespace, "-f", "-"}
		for _, kubectl := range env.kubectlPerMember(user, members, args...) {
			script := []string{"-c", templateAndDiff, "sh", helm, chart, namespace}
			commands = append(commands, env.command("sh", append(script, kubectl.Args...)...))
		}
		return commands, nil
	}
	release := comparison{
		title:         "plan of a release, 20 members, nothing changed",
		members:       members,
		targetSpeedup: 10,
		fleetdeck:     job{commands: plan, concurrency: 1, exitStatus: exitUnchanged},
		kubectl:       job{commands: diff, concurrency: members, exitStatus: exitChanged}, // helm template makes a new password
	}
	return release.run(env)
}

// writeChart writes a chart with the objects of the small bundle and a generated password, and returns its folder.
func writeChart(env *environment) string {
	for kind, text := range serviceManifests("service-{{ $i }}", "{{ $.Values.tag }}") {
		text = strings.ReplaceAll(text, "{{ $i }}}", "{{ $i }} }")
		env.writeFile("chart/templates/"+kind+".yaml", "{{- range $i := until (int .Values.services) }}\n"+text+"\n{{- end }}\n")
	}
	env.writeFile("chart/templates/database.yaml", generatedSecret)
	env.writeFile("chart/values.yaml", fmt.Sprintf("{services: %d, tag: %s}", smallBundleServices, usualTag))
	return filepath.Dir(env.writeFile("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"))
}
