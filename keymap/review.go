package keymap

// Actions for moving through the diffs of a plan. Map.Bindings gives the keys and the help of each.
const (
	FullScreen     Action = "full-screen"
	NextChange     Action = "next-change"
	PreviousChange Action = "previous-change"
	NextRow        Action = "next-row"
	PreviousRow    Action = "previous-row"
)

var reviewBindings = []Binding{
	{
		Action: FullScreen, Keys: []string{"f"}, Scope: Changes | Diff,
		Short: "full screen", Help: "give the diff the whole screen, or go back to the list",
	},
	{
		Action: NextChange, Keys: []string{"n"}, Scope: Changes | Diff,
		Short: "next change", Help: "go to the next change in the diff, and then to the next row",
	},
	{Action: PreviousChange, Keys: []string{"N"}, Scope: Changes | Diff, Help: "go to the previous change"},
	{Action: NextRow, Keys: []string{"]"}, Scope: Diff, Short: "next row", Help: "show the diff of the next row"},
	{Action: PreviousRow, Keys: []string{"["}, Scope: Diff, Help: "show the diff of the previous row"},
}
