package keymap

// Actions for checking an upgrade of Kubernetes. GoDeprecations opens the screen, and the others choose the version.
const (
	GoDeprecations Action = "view-deprecations"
	TargetVersion  Action = "target-version"
	EarlierVersion Action = "earlier-version"
	LaterVersion   Action = "later-version"
)

// deprecationBindings lead to the screen of deprecations, and work on it.
var deprecationBindings = []Binding{
	{Action: GoDeprecations, Keys: []string{"D"}, Scope: Clusters | Kinds, Help: "show what blocks an upgrade of Kubernetes"},
	{
		Action: TargetVersion, Keys: []string{"t"}, Scope: Deprecations,
		Short: "target", Help: "type the version of Kubernetes to upgrade to",
	},
	{
		Action: EarlierVersion, Keys: []string{"["}, Scope: Deprecations,
		Short: "earlier", Help: "check an upgrade to the version before",
	},
	{
		Action: LaterVersion, Keys: []string{"]"}, Scope: Deprecations,
		Short: "later", Help: "check an upgrade to the version after",
	},
}
