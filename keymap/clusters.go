package keymap

// Actions that work only in the Clusters view.
const (
	// GroupBy chooses what the view groups its members by.
	GroupBy Action = "group-by"
	// K9s opens the member in k9s.
	K9s Action = "k9s"
)

// clusterBindings work in the Clusters view.
var clusterBindings = []Binding{
	{Action: GroupBy, Keys: []string{"b"}, Scope: Clusters, Short: "group", Help: "group by a label, the version or the state"},
	{
		Action: K9s, Keys: []string{"K"}, Scope: Clusters, Deliberate: true,
		Help: "open the cluster in k9s, read-only if it is protected",
	},
}
