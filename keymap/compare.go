package keymap

// Actions for comparing one object across all members.
const (
	// CompareAll opens the comparison of the object at the cursor.
	CompareAll Action = "compare-all"
	// VariantObject shows the whole object, as one member of the variant at the cursor has it.
	VariantObject Action = "variant-object"
)

// compareBindings lead to the comparison of an object on all members, and work in it.
var compareBindings = []Binding{
	{
		Action: CompareAll, Keys: []string{"="}, Scope: Object | Objects | Changes | Workloads,
		Short: "compare all", Help: "compare the object on all clusters",
	},
	{
		Action: VariantObject, Keys: []string{"v"}, Scope: Comparison,
		Short: "YAML", Help: "show the whole object on one of the variant's clusters",
	},
}
