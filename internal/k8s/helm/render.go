package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/textfile"
)

const (
	renderTimeout = 2 * time.Minute
	notesFile     = "NOTES.txt"
	// clockShift changes every part of a date, so that a second render shows where the time has gone.
	clockShift = 397*24*time.Hour + time.Hour + time.Minute + time.Second
)

// Lookup implements the template function lookup. It returns an empty mapping for an object that does not exist. The caller
// may change what it returns. A render returns its error unchanged.
type Lookup func(apiVersion, kind, namespace, name string) (map[string]any, error)

// Situation is what a chart learns of the cluster, and of its release there.
type Situation struct {
	KubeVersion string
	// APIVersions has group versions and their kinds. Without any, the chart gets those that Helm knows.
	APIVersions []string
	Revision    int
	IsUpgrade   bool
	// Lookup may be nil, and then finds nothing.
	Lookup Lookup
}

// renderer makes one Output. It is for one goroutine.
type renderer struct {
	chart     *Chart
	situation Situation
	slot      slot
	// secrets are those that lookup has found, and lookupErr is its first error.
	secrets   []map[string]any
	lookupErr error
}

// renderInBackground stops waiting after a while, since a template cannot be interrupted.
func (r *renderer) renderInBackground(ctx context.Context) (*Output, error) {
	if err := r.slot.take(ctx); err != nil {
		return nil, err
	}
	defer r.slot.release()
	ctx, cancel := context.WithTimeout(ctx, renderTimeout)
	defer cancel()
	var output *Output
	ended := make(chan error, 1)
	go async.Guard(func() {
		defer r.slot.release()
		var err error
		output, err = r.render(ctx)
		ended <- err
	})
	select {
	case err := <-ended:
		return output, err
	case <-ctx.Done():
		return nil, fmt.Errorf("%s: its templates did not end: %w", r.chart.Title, ctx.Err())
	}
}

func (r *renderer) render(ctx context.Context) (*Output, error) {
	keepValuesOutOfLog()
	lookup := func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		return r.lookup(ctx, apiVersion, kind, namespace, name)
	}
	output, err := r.runTemplates(ctx, template.FuncMap{"lookup": lookup})
	if err != nil {
		return nil, r.explain(err)
	}
	later := func() time.Time { return time.Now().Add(clockShift) }
	again, err := r.runTemplates(ctx, template.FuncMap{"lookup": lookup, "now": later})
	if err != nil && r.lookupErr == nil { // the chart may check a date
		again, err = r.runTemplates(ctx, template.FuncMap{"lookup": lookup})
	}
	if err != nil {
		return nil, r.explain(err)
	}
	output.LookedUp = r.secrets
	lookedUp := r.exposedLookedUpValues(ctx, output)
	output.HidesLookedUpValues = len(lookedUp) > 0
	hidden := withValues(r.chart.Decrypted, lookedUp)
	output.Decrypted = hidden
	if output.equal(again) {
		return output, nil
	}
	first := objectsOf(output)
	second := objectsOf(again)
	output.Decrypted = withValues(hidden, exposedGeneratedValues(first, second))
	again.Decrypted = withValues(hidden, exposedGeneratedValues(second, first))
	again.LookedUp = output.LookedUp
	output.Again = again
	return output, nil
}

func (r *renderer) explain(err error) error {
	if r.lookupErr != nil {
		return fmt.Errorf("%s: %w", r.chart.Title, r.lookupErr)
	}
	return r.chart.explain(err, r.secrets)
}

// runTemplates does what `helm install` and `helm upgrade` do before they write.
func (r *renderer) runTemplates(ctx context.Context, functions template.FuncMap) (*Output, error) {
	chart, err := r.chart.enabled()
	if err != nil {
		return nil, err
	}
	capabilities, err := r.capabilities()
	if err != nil {
		return nil, err
	}
	required := chart.Metadata.KubeVersion
	if required != "" && !chartutil.IsCompatibleRange(required, capabilities.KubeVersion.String()) {
		return nil, fmt.Errorf("chart requires kubeVersion: %s, and the cluster has %s", required, r.situation.KubeVersion)
	}
	release := common.ReleaseOptions{
		Name:      r.chart.Release.Name,
		Namespace: r.chart.Release.Namespace,
		Revision:  max(r.situation.Revision, 1),
		IsInstall: !r.situation.IsUpgrade,
		IsUpgrade: r.situation.IsUpgrade,
	}
	values, err := commonutil.ToRenderValues(chart, r.chart.Values, release, capabilities)
	if err != nil {
		return nil, err
	}
	files, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, chart, values)
	if err != nil {
		return nil, err
	}
	return r.splitOutput(files, path.Join(chart.Name(), "templates", notesFile))
}

func (r *renderer) capabilities() (*common.Capabilities, error) {
	version, err := common.ParseKubeVersion(r.situation.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	if len(r.situation.APIVersions) > 0 {
		capabilities.APIVersions = r.situation.APIVersions
	}
	return capabilities, nil
}

// splitOutput parts the rendered files into notes, hooks and ordinary objects. The notes of subcharts are dropped.
func (r *renderer) splitOutput(files map[string]string, notesPath string) (*Output, error) {
	output := &Output{Chart: r.chart, Action: Install, Notes: files[notesPath]}
	if r.situation.IsUpgrade {
		output.Action = Upgrade
	}
	size := 0
	for name, text := range files {
		size += len(text)
		if strings.HasSuffix(name, notesFile) {
			delete(files, name)
		}
	}
	if size > textfile.MaxSize {
		return nil, errors.New("its output is larger than the limit of 64 MiB")
	}
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	var documents []Document
	for _, manifest := range manifests {
		documents = append(documents, Document{Source: manifest.Name, Text: manifest.Content})
	}
	output.Manifest = JoinDocuments(documents)
	output.Hooks = hooks
	return output, nil
}

// lookup calls Situation.Lookup, and remembers the Secrets that it finds. It frees its slot while it waits for the cluster.
func (r *renderer) lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	if r.situation.Lookup == nil {
		return map[string]any{}, nil
	}
	r.slot.release()
	found, err := r.situation.Lookup(apiVersion, kind, namespace, name)
	err = cmp.Or(err, r.slot.take(ctx))
	if err != nil {
		r.lookupErr = err
		return nil, err
	}
	r.secrets = append(r.secrets, sensitiveObjectsIn(found)...)
	return found, nil
}

// exposedLookedUpValues returns the values of looked-up Secrets that appear in the output outside the data of a Secret. It
// leaves out those that also appear when lookup finds no Secret, such as a user name that the chart has by itself.
func (r *renderer) exposedLookedUpValues(ctx context.Context, output *Output) []string {
	if len(r.secrets) == 0 {
		return nil
	}
	exposed := exposedValues(objectsOf(output), hiddenValuesOf(r.secrets))
	if len(exposed) == 0 {
		return nil
	}
	findNoSecret := func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := r.lookup(ctx, apiVersion, kind, namespace, name)
		if len(sensitiveObjectsIn(found)) > 0 {
			return map[string]any{}, nil
		}
		return found, err
	}
	withoutSecrets, err := r.runTemplates(ctx, template.FuncMap{"lookup": findNoSecret})
	if err != nil {
		return exposed
	}
	return without(exposed, exposedValues(objectsOf(withoutSecrets), exposed))
}
