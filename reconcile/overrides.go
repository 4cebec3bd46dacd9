package reconcile

import (
	"errors"
	"slices"
	"sync"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/reconcile/manifest"
)

// Override changes a bundle on some members. All that match apply, in order.
type Override struct {
	Target fleet.Selector
	// Patches are files of strategic-merge or JSON patches.
	Patches []string
	// Values are further values files for a chart.
	Values []string
}

// variant is all that makes one member's render differ from another's.
type variant struct {
	Patches, Values []string
	KubeVersion     string
	APIVersions     []string
}

func (b *Bundle) variantFor(aliases []*fleet.Member) (v variant) {
	for _, override := range b.Overrides {
		if slices.ContainsFunc(aliases, override.Target.Matches) {
			v.Patches, v.Values = append(v.Patches, override.Patches...), append(v.Values, override.Values...)
		}
	}
	return v
}

// forMember shares one render between members whose inputs are equal.
func (r *renderer) forMember(member *fleet.Member, aliases []*fleet.Member) *render {
	v, chart := r.bundle.variantFor(aliases), r.bundle.Manifests.Chart != nil
	if r.base().err != nil || !chart && len(v.Patches) == 0 {
		return r.base()
	}
	if chart {
		v.KubeVersion, v.APIVersions = member.Version, apiVersions(member.Catalog)
	}
	id := digestOf(v)
	r.mu.Lock()
	if r.variants[id] == nil {
		r.variants[id] = sync.OnceValue(func() *render { return r.readVariant(v) })
	}
	read := r.variants[id]
	r.mu.Unlock()
	return read()
}

func apiVersions(catalog *discovery.Catalog) []string {
	var names []string
	for _, kind := range catalog.Kinds() {
		names = append(names, kind.GroupVersion().String(), discovery.Name(kind.GroupVersionKind))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *renderer) readVariant(v variant) *render {
	defer r.onRead()
	read, options := r.base().read, r.options()
	var err error
	if source := r.bundle.Manifests; source.Chart != nil {
		if v.KubeVersion == "" {
			return &render{err: errNoVersion}
		}
		chart := *source.Chart
		chart.Values, source.Chart = slices.Concat(chart.Values, v.Values), &chart
		options.KubeVersion, options.APIVersions = v.KubeVersion, v.APIVersions
		read, err = manifest.Read(r.ctx, source, options)
	}
	if err == nil && len(v.Patches) > 0 {
		read, err = read.Patch(v.Patches, options)
	}
	if err != nil {
		return &render{err: err}
	}
	return r.renderOf(read, r.base().items)
}

var errNoVersion = errors.New("a chart needs the cluster's version, and /version may not be read there")
