// Package chartbridge lets the engine call two functions of package manifest without adding them to its public API. Package
// manifest imports this one, so its types Source, Options and Bundle appear here as type parameters.
package chartbridge

import (
	"context"

	"fleetdeck/internal/k8s/helm"
)

// Functions has the two halves of reading a chart. Between them, the engine renders it for a member.
type Functions[Source, Options, Bundle any] struct {
	// Load reads the chart of a source with its values.
	Load func(ctx context.Context, source Source, options Options) (*helm.Chart, error)
	// ReadOutput is manifest.Read with an output in place of the source's chart.
	ReadOutput func(ctx context.Context, source Source, options Options, output *helm.Output) (*Bundle, error)
}

// Manifest holds the Functions of package manifest, once that is initialised.
var Manifest any
