package keymap

import "slices"

// defaults has a binding for every action, in the order of the footer and the help.
var defaults = slices.Concat(viewBindings, addedBindings, commonBindings)

// yielding are the bindings that lose a default key when the personal settings give that key to another action.
var yielding = append(slices.Clone(addedBindings), goReleasesBinding)

// addedBindings came after the first release, and all yield. Every new action belongs here, so that its default key cannot
// conflict with settings that worked before.
var addedBindings = slices.Concat(
	clusterBindings, matrixBindings, deprecationBindings, podBindings, logBindings, compareBindings, reviewBindings,
	[]Binding{
		{Action: Fold, Keys: []string{"z"}, Scope: Clusters | Changes, Help: "fold or unfold the group"},
		{Action: Names, Keys: []string{"w"}, Scope: everywhere, Help: "list by name the clusters that the row counts"},
	},
)

// goReleasesBinding yields too, but is listed with the keys of the other views.
var goReleasesBinding = Binding{Action: GoReleases, Keys: []string{"6"}, Scope: exceptSummary, Help: "go to Releases"}

// viewBindings are the main ones of each view.
var viewBindings = []Binding{
	{
		Action: Select, Keys: []string{"space"}, Scope: Clusters | Changes | Members | Diff | Pods,
		Short: "select", Help: "select the row; selected clusters narrow the other views",
	},
	{
		Action: Approve, Keys: []string{"a"}, Scope: Changes | Members | Diff,
		Short: "approve", Help: "approve the selection, or else the row",
	},
	{
		Action: ApproveAll, Keys: []string{"A"}, Scope: Changes | Diff,
		Short: "approve all", Help: "approve all that is listed and not skipped",
	},
	{
		Action: Skip, Keys: []string{"x"}, Scope: Changes | Members | Diff,
		Short: "skip", Help: "leave the selection, or else the row, out of approvals",
	},
	{
		Action: Confirm, Keys: []string{"y"}, Scope: Summary, Deliberate: true,
		Short: "write these changes", Help: "confirm the summary",
	},
	{
		Action: Pause, Keys: []string{"p"}, Scope: Run,
		Short: "pause", Help: "hold back the clusters that the run has not started on",
	},
	{
		Action: GoOn, Keys: []string{"o"}, Scope: Run, Deliberate: true,
		Short: "go on", Help: "end a pause, or go on past what halted the run",
	},
	{
		Action: Retry, Keys: []string{"t"}, Scope: Run, Deliberate: true,
		Short: "retry", Help: "try the batch that halted the run again",
	},
	{
		Action: Abort, Keys: []string{"c"}, Scope: Run,
		Short: "cancel", Help: "abort the run: stop new writes and retries",
	},
	{
		Action: Undo, Keys: []string{"u"}, Scope: Run | History,
		Short: "undo", Help: "plan the reverse of the run, and abort it if it is under way",
	},
	{
		Action: OnlyDiffers, Keys: []string{"d"}, Scope: Kinds | Releases,
		Short: "only differing", Help: "show only the rows that differ, or all",
	},
	{
		Action: OnlyUsed, Keys: []string{"u"}, Scope: Kinds,
		Short: "only used", Help: "show only the kinds that the bundles use, or all",
	},
	{
		Action: Open, Keys: []string{"enter"}, Scope: everyList,
		Short: "open", Help: "open the row",
	},
	{
		Action: ShowYAML, Keys: []string{"v"}, Scope: Changes | Members | Diff,
		Short: "YAML", Help: "show the whole object",
	},
	{Action: Drop, Keys: []string{"d"}, Scope: Changes, Help: "turn what was added by hand into a removal to approve, or back"},
	{
		Action: Sort, Keys: []string{"o"}, Scope: Clusters,
		Short: "sort", Help: "sort by the next column",
	},
	{
		Action: Details, Keys: []string{"v"}, Scope: Clusters,
		Short: "details", Help: "show all that is known of the cluster",
	},
	{
		Action: Shell, Keys: []string{"s"}, Scope: Clusters, Deliberate: true,
		Short: "shell", Help: "open a shell in which kubectl acts on the cluster",
	},
	{
		Action: SignIn, Keys: []string{"i"}, Scope: Clusters, Deliberate: true,
		Short: "sign in", Help: "run the cluster's credential plugin with the terminal",
	},
	{
		Action: Everywhere, Keys: []string{"m"}, Scope: Kinds | Workloads | Objects,
		Short: "all clusters", Help: "list the kind on all clusters, or again on one",
	},
	{
		Action: Namespace, Keys: []string{"n"}, Scope: Objects,
		Short: "namespace", Help: "choose a namespace",
	},
	{
		Action: Events, Keys: []string{"e"}, Scope: Object,
		Short: "events", Help: "show the object's events",
	},
	{
		Action: Compare, Keys: []string{"c"}, Scope: Object,
		Short: "compare", Help: "compare the object with another cluster's",
	},
	{Action: DetailDown, Keys: []string{"J"}, Scope: Changes, Help: "scroll the diff down"},
	{Action: DetailUp, Keys: []string{"K"}, Scope: Changes, Help: "scroll the diff up"},
}

// commonBindings work on most screens.
var commonBindings = []Binding{
	{
		Action: Filter, Keys: []string{"/"}, Scope: exceptSummary,
		Short: "filter", Help: "filter the rows, or search the text",
	},
	{
		Action: NextMatch, Keys: []string{"n"}, Scope: Page | Object | Logs,
		Short: "next match", Help: "go to the next match",
	},
	{Action: Back, Keys: []string{"esc"}, Scope: everywhere, Help: "clear the filter or the selection, or go back"},
	{Action: Up, Keys: []string{"up", "k"}, Scope: everywhere, Help: "move up"},
	{Action: Down, Keys: []string{"down", "j"}, Scope: everywhere, Help: "move down"},
	{Action: Left, Keys: []string{"left", "h"}, Scope: Kinds, Help: "move left"},
	{Action: Right, Keys: []string{"right", "l"}, Scope: Kinds, Help: "move right"},
	{Action: PageUp, Keys: []string{"pgup", "ctrl+b"}, Scope: everywhere, Help: "move a page up"},
	{Action: PageDown, Keys: []string{"pgdown", "ctrl+f"}, Scope: everywhere, Help: "move a page down"},
	{Action: Top, Keys: []string{"g", "home"}, Scope: everywhere, Help: "go to the top"},
	{Action: Bottom, Keys: []string{"G", "end"}, Scope: everywhere, Help: "go to the bottom"},
	{Action: GoClusters, Keys: []string{"1"}, Scope: exceptSummary, Help: "go to Clusters"},
	{Action: GoKinds, Keys: []string{"2"}, Scope: exceptSummary, Help: "go to Kinds"},
	{Action: GoChanges, Keys: []string{"3"}, Scope: exceptSummary, Help: "go to Changes"},
	{Action: GoWorkloads, Keys: []string{"4"}, Scope: exceptSummary, Help: "go to Workloads"},
	{Action: GoHistory, Keys: []string{"5"}, Scope: exceptSummary, Help: "go to History"},
	goReleasesBinding,
	{Action: NextView, Keys: []string{"tab"}, Scope: exceptSummary, Help: "go to the next view"},
	{Action: LastView, Keys: []string{"shift+tab"}, Scope: exceptSummary, Help: "go to the previous view"},
	{Action: GoRun, Keys: []string{"R"}, Scope: exceptSummary, Help: "show the latest run"},
	{Action: Problems, Keys: []string{"!"}, Scope: exceptSummary, Help: "list all errors and notices"},
	{Action: Refresh, Keys: []string{"r"}, Scope: exceptSummary, Help: "read files and clusters again"},
	{
		Action: Palette, Keys: []string{":"}, Scope: exceptSummary,
		Help: "find an action, a cluster or a kind by a few of its letters",
	},
	{Action: Copy, Keys: []string{"C"}, Scope: everywhere, Help: "copy the name, the diff or the text"},
	{Action: Suspend, Keys: []string{"ctrl+z"}, Scope: everywhere, Help: "suspend to the shell"},
	{Action: Help, Keys: []string{"?"}, Scope: exceptSummary, Help: "list the keys"},
	{Action: Quit, Keys: []string{"q", "ctrl+c"}, Scope: everywhere, Help: "quit"},
}
