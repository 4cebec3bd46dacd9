package object

// Ignore leaves some fields as they are once an object exists. An empty Kind, Namespace or Name matches any.
// Revisions and saved plans store the rules of a Helm release.
type Ignore struct {
	Kind      string   `json:"kind,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name,omitempty"`
	Paths     []string `json:"paths"`
}
