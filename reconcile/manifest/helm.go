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
	"sync"
	"time"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// Chart names a Helm chart and its values. The helm on PATH renders it. No release is recorded in a cluster.
type Chart struct {
	// Path is a local folder or archive. Without one, Name is a chart of Repository,
	// "repo/name" of a repository that helm knows, or an oci:// address.
	Path, Name, Repository, Version string
	Release                         string
	// Values are files; later ones win.
	Values []string
	// OptionalValues are those among Values that may be missing.
	OptionalValues []string
	// Set has values that win over those of the files.
	Set map[string]any
}

// String names the chart for messages, without any credentials in its address.
func (c *Chart) String() string { return "chart " + c.Path + secret.WithoutCredentials(c.Name) }

const (
	maxConcurrentHelm = 4
	helmTimeout       = 2 * time.Minute
	// apiVersionsPerFlag keeps each argument within the system's limit on its length.
	apiVersionsPerFlag = 200
	// maxNamesShown is how many objects a notice names before it counts the rest.
	maxNamesShown = 5
	// maxHelmMessage is how many bytes of helm's message are kept.
	maxHelmMessage = 64 << 10
)

var helmSlots = make(chan struct{}, maxConcurrentHelm)

// chartRenderer turns one chart into objects with `helm template`.
type chartRenderer struct {
	chart   *Chart
	options Options
	files   fileSettings
	faults  *faultlist.List // the whole bundle's
	notices []string
	values  chartValues
}

// render returns the objects to apply. It only checks the inputs if the bundle has a fault, or there is no KubeVersion.
func (c *chartRenderer) render(ctx context.Context) []Object {
	c.checkInputs()
	if c.faults.Count() > 0 || c.options.KubeVersion == "" {
		return nil
	}
	objects := c.template(ctx)
	if c.faults.Count() > 0 {
		return nil
	}
	c.noticeDifferences(objects, c.template(ctx))
	return c.filterHooks(objects)
}

func (c *chartRenderer) notice(format string, args ...any) {
	c.notices = append(c.notices, fmt.Sprintf(format, args...))
}

func (c *chartRenderer) checkInputs() {
	if _, err := exec.LookPath("helm"); err != nil {
		missing := fmt.Errorf("%s needs helm, which is not on PATH; install Helm 3 or later", c.chart)
		c.faults.Add(faultlist.Transient(missing))
	}
	if c.chart.Path != "" {
		c.faults.Add(reportChartFiles(c.chart.Path, c.options.OnRead))
	}
	files := &sideFiles{fileSettings: c.files, onRead: c.options.OnRead, faults: c.faults}
	c.values = readChartValues(c.chart, files, c.options)
}

// reportChartFiles calls onRead for each file and folder of a local chart, since helm does not say what it reads.
func reportChartFiles(root string, onRead func(string)) error {
	onRead(root)
	root = realpath.Of(root)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("chart %s: %w", path, textfile.Cause(err))
		case !textfile.Clutter(entry.Name()):
			onRead(path)
		case path != root && entry.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

// noticeDifferences warns of the objects that differ between two renders, as those with random values do.
func (c *chartRenderer) noticeDifferences(first, second []Object) {
	var differing []string
	for i, object := range second {
		if i >= len(first) || !reflect.DeepEqual(first[i].Object, object.Object) {
			differing = append(differing, object.GetKind()+" "+object.GetName())
		}
	}
	if len(differing) > 0 {
		c.notice("%s renders %s differently each time, so every new plan will show a change; "+
			"set the value in a values file, or list the field under ignore",
			c.chart, printable.FirstFew(differing, maxNamesShown))
	}
}

// filterHooks keeps install and upgrade hooks as ordinary objects, and leaves out
// the other hooks: one that is meant for an uninstall must not run on an apply.
func (c *chartRenderer) filterHooks(objects []Object) []Object {
	var kept []Object
	for _, object := range objects {
		events, isHook := object.GetAnnotations()["helm.sh/hook"]
		description := fmt.Sprintf("%s: %s %s is a %s hook", c.chart, object.GetKind(), object.GetName(), events)
		switch {
		case !isHook:
			kept = append(kept, object)
		case strings.Contains(events, "install") || strings.Contains(events, "upgrade"):
			c.notice("%s; it is applied as an ordinary object, in no special order, and is not deleted afterwards", description)
			kept = append(kept, object)
		case !strings.Contains(events, "test"):
			c.notice("%s, and is left out", description)
		}
	}
	return kept
}

// template runs `helm template` once, and reads its output.
func (c *chartRenderer) template(ctx context.Context) []Object {
	select {
	case helmSlots <- struct{}{}:
		defer func() { <-helmSlots }()
	case <-ctx.Done():
		return nil
	}
	output, err := runHelm(ctx, c.templateArguments(), c.values.asStdin())
	if err != nil {
		c.faults.Add(faultlist.Transient(c.explainFailure(ctx, err))) // helm does not tell a broken chart from an outage
		return nil
	}
	parts := bytes.Split(append([]byte("\n"), output...), []byte("\n---\n# Source: "))
	rendered := &reader{options: c.options}
	for _, part := range parts[1:] { // the first holds helm's own messages, such as "Pulled: …"
		if rendered.faults.Stopped() {
			break
		}
		name, text, _ := bytes.Cut(part, []byte("\n"))
		from := origin{file: string(name) + " (rendered)", hasLines: true, decrypted: c.values.decrypted}
		rendered.readText(from, append(slices.Clip(text), '\n'))
	}
	sensitive := sync.OnceValue(func() *secret.Values { return sensitiveValuesOf(c.chart, c.values.trees) })
	c.faults.AddList(&rendered.faults, func(err error) error {
		if fault, hasPlace := errors.AsType[*yamldoc.Error](err); hasPlace { // a value may have become a key
			fault.Message = sensitive().Scrub(fault.Message)
		}
		return err
	})
	return rendered.objects
}

// explainFailure gives the error of helm without the chart's values and credentials.
func (c *chartRenderer) explainFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: helm: %w", c.chart, ctx.Err())
	}
	message := hideParserQuotes(sensitiveValuesOf(c.chart, c.values.trees).Scrub(err.Error()))
	return fmt.Errorf("%s: helm: %s", c.chart, message)
}

func (c *chartRenderer) templateArguments() []string {
	args := []string{
		"template", "--include-crds", "--skip-tests",
		"--namespace=" + c.options.Namespace, "--kube-version=" + c.options.KubeVersion,
	}
	for versions := range slices.Chunk(c.options.APIVersions, apiVersionsPerFlag) {
		args = append(args, "--api-versions="+asCSV(versions...))
	}
	args = append(args, c.values.asArguments()...)
	if c.chart.Path != "" {
		return append(args, "--", c.chart.Release, realpath.Of(c.chart.Path))
	}
	return append(args, "--repo="+c.chart.Repository, "--version="+c.chart.Version, "--", c.chart.Release, c.chart.Name)
}

// asCSV quotes and joins values for a flag that helm splits as CSV.
func asCSV(values ...string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ",")
}
