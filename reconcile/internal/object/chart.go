package object

// ChartState is how a chart without a Helm release was rendered for a run. Inventories and saved plans store it.
type ChartState struct {
	Revision  int  `json:"revision"`
	IsUpgrade bool `json:"upgrade,omitempty"`
	// Digest is that of the objects, without their hidden values and without what differs in each render.
	Digest string `json:"digest,omitempty"`
}
