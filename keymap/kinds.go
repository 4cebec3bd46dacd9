package keymap

// The actions of the columns and the schemas in the Kinds view.
const (
	ShareColumns   Action = "share-columns"
	CompareSchemas Action = "compare-schemas"
)

// matrixBindings are those of the columns and the schemas in the Kinds view.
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
