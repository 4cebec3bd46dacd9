package keymap

// GroupBy chooses what the Clusters view groups its members by.
const GroupBy Action = "group-by"

// groupBindings are those of the groups in the Clusters view.
var groupBindings = []Binding{
	{Action: GroupBy, Keys: []string{"b"}, Scope: Clusters, Short: "group", Help: "group by a label, the version or the state"},
}
