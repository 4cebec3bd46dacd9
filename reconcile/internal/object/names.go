package object

// ClusterName is a name that a cluster goes by, with the labels that it has under that name.
// Inventories and saved plans store it.
type ClusterName struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// ClusterNames is what a plan has found out about the names of one cluster. A run enters it in the inventory.
type ClusterNames struct {
	// Current are the names that are known to lead to the cluster.
	Current []ClusterName `json:"current,omitempty"`
	// Former are recorded names that are known to lead to it no longer.
	Former []string `json:"former,omitempty"`
	// Doubted are recorded names that hold changes back until the operator confirms that they are gone.
	Doubted []string `json:"doubted,omitempty"`
}
