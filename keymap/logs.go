package keymap

// Actions that work only on the screen of logs. Map.Bindings gives the keys and the help of each.
const (
	TogglePreviousLog Action = "log-toggle-previous"
	FollowLog         Action = "log-follow"
	OnlyMatches       Action = "log-only-matches"
	PreviousMatch     Action = "log-previous-match"
	WrapLog           Action = "log-wrap"
	LogContainer      Action = "log-container"
	LogTimes          Action = "log-times"
	ScrollLogLeft     Action = "log-left"
	ScrollLogRight    Action = "log-right"
)

// logBindings work on the screen of logs.
var logBindings = []Binding{
	{
		Action: TogglePreviousLog, Keys: []string{"p"}, Scope: Logs,
		Short: "previous", Help: "show the logs from before the last restart, or the current ones",
	},
	{Action: FollowLog, Keys: []string{"f", "space"}, Scope: Logs, Short: "pause", Help: "pause, or follow the newest lines"},
	{
		Action: OnlyMatches, Keys: []string{"o"}, Scope: Logs,
		Short: "only matches", Help: "show only the lines that match the search, or all",
	},
	{Action: PreviousMatch, Keys: []string{"N"}, Scope: Logs, Help: "go to the previous match"},
	{Action: WrapLog, Keys: []string{"W"}, Scope: Logs, Short: "wrap", Help: "wrap long lines, or cut them at the edge"},
	{Action: LogContainer, Keys: []string{"c"}, Scope: Logs, Short: "container", Help: "choose a container"},
	{Action: LogTimes, Keys: []string{"t"}, Scope: Logs, Short: "times", Help: "show or hide the time of each line"},
	{Action: ScrollLogLeft, Keys: []string{"left", "h"}, Scope: Logs, Help: "scroll long lines to the left"},
	{Action: ScrollLogRight, Keys: []string{"right", "l"}, Scope: Logs, Help: "scroll long lines to the right"},
}
