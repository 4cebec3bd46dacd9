package keymap

// Actions that work only in the Kinds view.
const (
	// ShareColumns switches between one column for each member, and one for each set of members that serve the same kinds.
	ShareColumns Action = "share-columns"
	// CompareSchemas starts or stops comparing the schemas of CRDs.
	CompareSchemas Action = "compare-schemas"
)

// matrixBindings work in the Kinds view.
var matrixBindings = []Binding{
	{
		Action: ShareColumns, Keys: []string{"o"}, Scope: Kinds,
		Short: "columns", Help: "give each cluster its own column, or let those that answer alike share one",
	},
	{
		Action: CompareSchemas, Keys: []string{"s"}, Scope: Kinds,
		Short: "schemas", Help: "read and compare the schemas of CRDs, or stop showing them",
	},
}
