package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"fleetdeck/internal/base/child"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
)

// Chart is rendered by the helm on PATH. No release is recorded in a cluster.
type Chart struct {
	// Path is a local folder or archive. Without one, Name is a chart of Repository,
	// "repo/name" of a repository that helm knows, or an oci:// address.
	Path, Name, Repository, Version string
	Release                         string
	// Values are files; later ones win.
	Values []string
}

func (c *Chart) String() string { return "chart " + c.Path + c.Name }

var helmTurns = make(chan struct{}, 4)

func (r *reader) readChart(ctx context.Context, chart *Chart) {
	if _, err := exec.LookPath("helm"); err != nil {
		r.fail(fmt.Errorf("%s needs helm, which is not on PATH; install Helm 3 or later", chart))
	}
	if chart.Path != "" {
		r.noteChartFiles(chart.Path)
	}
	for _, path := range chart.Values {
		for document := range r.documents(path) {
			if content, _ := document.Value.(map[string]any); encrypted(content) {
				r.fail(document.Errorf(sopsMessage))
			}
		}
	}
	if len(r.faults) > 0 || r.KubeVersion == "" {
		return
	}
	first := r.template(ctx, chart)
	if len(r.faults) > 0 {
		return
	}
	var unstable []string
	for i, again := range r.template(ctx, chart) {
		if i >= len(first) || !reflect.DeepEqual(first[i].Object, again.Object) {
			unstable = append(unstable, again.GetKind()+" "+again.GetName())
		}
	}
	if len(unstable) > 0 {
		r.notice("%s renders %s differently each time, so every new plan will show a change; set the value in a values file, or list the field under ignore",
			chart, printable.Some(unstable, 5))
	}
	r.Objects = append(r.Objects, slices.DeleteFunc(first, func(object Object) bool { return !r.keepsHook(chart, object) })...)
}

func (r *reader) noteChartFiles(root string) {
	r.OnRead(root)
	root = realPath(root)
	r.fail(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("chart %s: %w", path, textfile.Cause(err))
		case path != root && entry.IsDir() && textfile.Clutter(entry.Name()):
			return filepath.SkipDir
		case !textfile.Clutter(entry.Name()):
			r.OnRead(path)
		}
		return nil
	}))
}

// keepsHook takes install and upgrade hooks for ordinary objects. The others are
// left out: a hook that is meant for an uninstall must not run now.
func (r *reader) keepsHook(chart *Chart, object Object) bool {
	events, isHook := object.GetAnnotations()["helm.sh/hook"]
	what := fmt.Sprintf("%s: %s %s is a %s hook", chart, object.GetKind(), object.GetName(), events)
	switch {
	case !isHook:
		return true
	case strings.Contains(events, "install") || strings.Contains(events, "upgrade"):
		r.notice("%s; it is applied as an ordinary object, in no special order, and is not deleted afterwards", what)
		return true
	case !strings.Contains(events, "test"):
		r.notice("%s, and is left out", what)
	}
	return false
}

func (r *reader) helmArguments(chart *Chart) []string {
	// helm splits these lists as CSV.
	quoted := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	args := []string{"template", "--include-crds", "--skip-tests", "--namespace=" + r.Namespace, "--kube-version=" + r.KubeVersion}
	for some := range slices.Chunk(r.APIVersions, 200) {
		some = slices.Clone(some)
		for i := range some {
			some[i] = quoted(some[i])
		}
		args = append(args, "--api-versions="+strings.Join(some, ","))
	}
	for _, path := range chart.Values {
		args = append(args, "--values="+quoted(realPath(path)))
	}
	if chart.Path != "" {
		return append(args, "--", chart.Release, realPath(chart.Path))
	}
	return append(args, "--repo="+chart.Repository, "--version="+chart.Version, "--", chart.Release, chart.Name)
}

func (r *reader) template(ctx context.Context, chart *Chart) []Object {
	select {
	case helmTurns <- struct{}{}:
		defer func() { <-helmTurns }()
	case <-ctx.Done():
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	output, err := child.Command(ctx, "helm", r.helmArguments(chart)...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		said, _, _ := strings.Cut(string(failure.Stderr), "\nUse --debug")
		err = errors.New(withoutContent(strings.TrimPrefix(said, "Error: ")))
	}
	if err == nil {
		output, err = textfile.ReadAll(bytes.NewReader(output))
	}
	if err != nil {
		r.fail(fmt.Errorf("%s: helm: %w", chart, errors.Join(err, ctx.Err())))
		return nil
	}
	rendered := &reader{Options: r.Options}
	// What comes before the first marker is helm's own talk, such as "Pulled: …".
	for _, part := range bytes.Split(append([]byte("\n"), output...), []byte("\n---\n# Source: "))[1:] {
		name, text, _ := bytes.Cut(part, []byte("\n"))
		rendered.readText(string(name)+" (rendered)", append(slices.Clip(text), '\n'), true)
	}
	r.faults = append(r.faults, rendered.faults...)
	return rendered.Objects
}

// documents yields those of a file that is no manifest, and notes its faults.
func (r *reader) documents(path string) func(func(yamldoc.Document) bool) {
	return func(yield func(yamldoc.Document) bool) {
		r.OnRead(path)
		text, err := textfile.Read(path)
		r.fail(err)
		for document, fault := range yamldoc.Parse(path, text) {
			if fault != nil {
				r.fail(nameTemplate(fault))
			} else if !yield(document) {
				return
			}
		}
	}
}
