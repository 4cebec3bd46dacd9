package testbed

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
)

// Helm is the real program, pointed at one namespace of one cluster.
type Helm struct {
	t                        testing.TB
	binary, kubeconfig, home string
	space                    Space
}

// NewHelm takes the major version, 3 or 4.
func NewHelm(t testing.TB, major int, cluster sandbox.Context, space Space) Helm {
	t.Helper()
	find := map[int]func(context.Context, io.Writer) (string, error){3: sandbox.Helm3, 4: sandbox.Helm}[major]
	binary, err := find(t.Context(), os.Stderr)
	Check(t, err)
	return Helm{t: t, binary: binary, kubeconfig: Kubeconfig(t, cluster), home: t.TempDir(), space: space}
}

func (h Helm) command(args []string) *exec.Cmd {
	cmd := exec.Command(h.binary, append(args, "--kubeconfig", h.kubeconfig, "--namespace", string(h.space))...)
	cmd.Env = []string{"HOME=" + h.home}
	return cmd
}

// Fail ends the test if the command succeeds.
func (h Helm) Fail(args ...string) {
	h.t.Helper()
	if output, err := h.command(args).CombinedOutput(); err == nil {
		h.t.Fatalf("helm %v has succeeded, want it to fail\n%s", args, output)
	}
}

// Run ends the test if the command fails, and returns its standard output.
func (h Helm) Run(args ...string) string {
	h.t.Helper()
	var stderr strings.Builder
	cmd := h.command(args)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		h.t.Fatalf("helm %v: %v\n%s%s", args, err, output, &stderr)
	}
	return string(output)
}

// History gives the revisions of a release as "1 superseded, 2 deployed".
func (h Helm) History(release string) string {
	h.t.Helper()
	var revisions []struct {
		Revision int
		Status   string
	}
	Check(h.t, json.Unmarshal([]byte(h.Run("history", release, "--output", "json")), &revisions))
	var parts []string
	for _, revision := range revisions {
		parts = append(parts, fmt.Sprint(revision.Revision, " ", revision.Status))
	}
	return strings.Join(parts, ", ")
}

// SaveChart writes a chart named shop with one file of templates, and returns its folder.
func SaveChart(t testing.TB, values, templates string) string {
	t.Helper()
	folder := t.TempDir()
	Write(t, filepath.Join(folder, "Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	Write(t, filepath.Join(folder, "values.yaml"), values)
	Write(t, filepath.Join(folder, "templates", "all.yaml"), templates)
	return folder
}

// AsHook makes a manifest from this package a chart's hook. Each of more is a further annotation, as "hook-weight: 5".
func AsHook(manifest, events string, more ...string) string {
	annotations := []string{fmt.Sprintf("helm.sh/hook: %q", events)}
	for _, annotation := range more {
		key, value, _ := strings.Cut(annotation, ": ")
		annotations = append(annotations, fmt.Sprintf("helm.sh/%s: %q", key, value))
	}
	return WithMetadata(manifest, "annotations: {"+strings.Join(annotations, ", ")+"}")
}

// KeptPassword is the template of a Secret "db", whose password is generated once and then looked up.
const KeptPassword = `---
{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
`
