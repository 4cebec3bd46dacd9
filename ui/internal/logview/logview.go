// Package logview is the screen of logs: those of a pod or a workload on many members, merged by time.
package logview

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/app/report"
	"fleetdeck/keymap"
	"fleetdeck/reconcile"
	"fleetdeck/ui/internal/screen"
)

const (
	// maxBufferBytes has room for about 100,000 lines of 100 bytes. A pause may keep as much again.
	maxBufferBytes = 20 << 20
	maxLineBytes   = 16 << 10
	// How many lines are read from the end of each log at the start.
	podTail      = 5000
	workloadTail = 500
)

// Source says whose logs to show.
type Source struct {
	// Object is a Pod or a workload.
	Object inspect.Ref
	// Members are those to read. Without any, those that are selected are read, or else all.
	Members []string
	// Previous starts with what the containers logged before their last restart.
	Previous bool
}

// view is the screen of logs.
type view struct {
	screen.Filtered
	screen.Loading
	members *fleet.Fleet
	source  Source
	// container is empty for all.
	container string

	// buffer is nil until the screen has opened.
	buffer   *logs.Buffer
	snapshot *logs.Snapshot
	// containers are the names that were last known, which outlast a new reading.
	containers []string

	layout      layout
	window      window
	onlyMatches bool
	// searched is the text that the buffer was last told to search for.
	searched string
	// match is the one that the operator has gone to, or nil.
	match *logs.Line
	// wantsMatch is true from the end of typing a search until its matches have come.
	wantsMatch bool
	wordings   screen.Wordings
}

// New returns the screen for a source. It reads while it is open.
func New(members *fleet.Fleet, source Source) screen.Screen {
	v := &view{members: members, source: source}
	v.window.layout = &v.layout
	v.layout.object = source.Object
	v.clear(logs.Query{Object: source.Object, Previous: source.Previous})
	return v
}

func (v *view) clear(query logs.Query) {
	v.snapshot = &logs.Snapshot{Status: &logs.Status{Query: query, Loading: true}, Content: &logs.Content{}}
	v.window.follow()
	v.searched = ""
	v.match = nil
}

// Scope implements screen.Screen.
func (v *view) Scope() keymap.Scope { return keymap.Logs }

// StartLoading implements screen.Loader. It closes the streams of an earlier call, and starts afresh.
func (v *view) StartLoading(s *screen.State) tea.Cmd {
	ctx := v.NewContext(s)
	query := logs.Query{
		Object:       v.source.Object,
		Only:         s.SelectedMembers,
		Container:    v.container,
		Previous:     v.source.Previous,
		Follow:       true,
		Tail:         new(workloadTail),
		MaxLineBytes: maxLineBytes,
	}
	if logs.IsPod(query.Object) {
		query.Tail = new(podTail)
	}
	if len(v.source.Members) > 0 {
		query.Only = map[string]bool{}
		for _, member := range v.source.Members {
			query.Only[member] = true
		}
	}
	v.clear(query)
	v.buffer = logs.NewBuffer(ctx, logs.Read(ctx, v.members, query), maxBufferBytes)
	return screen.Pull(ctx, v.buffer.Next, func(_ *screen.State, snapshot *logs.Snapshot) uint64 {
		v.show(snapshot)
		return snapshot.Revision
	})
}

// show makes a snapshot the one on screen.
func (v *view) show(snapshot *logs.Snapshot) {
	v.snapshot = snapshot
	if len(snapshot.Status.Containers) > 0 {
		v.containers = snapshot.Status.Containers
	}
	v.update()
	if v.wantsMatch && snapshot.Search == v.FilterText {
		v.wantsMatch = false
		v.goToNearestMatch()
	}
}

// update brings the search and the window in line with the snapshot and with the filter, which the root edits.
func (v *view) update() {
	if v.searched != v.FilterText && v.buffer != nil {
		v.searched = v.FilterText
		v.buffer.Search(v.FilterText)
		v.match = nil
	}
	v.layout.setSearch(v.FilterText)
	v.window.lines = v.snapshot.Lines
	if v.isFiltering() {
		v.window.lines = v.snapshot.Matches
	}
}

func (v *view) isFiltering() bool {
	return v.onlyMatches && v.FilterText != "" && v.snapshot.Search != ""
}

// Draw implements screen.Screen.
func (v *view) Draw(s *screen.State, width, height int) []string {
	const minLogHeight = 3
	v.update()
	v.layout.fit(v.snapshot.Origins, v.container == "" && len(v.containers) > 1, width)
	above := header{view: v, state: s}
	out := []string{above.drawHeadline(width)}
	for _, note := range above.notes() {
		if height-len(out) > minLogHeight {
			out = append(out, note.draw(s.Theme, width))
		}
	}
	v.window.height = height - len(out)
	if len(v.window.lines) == 0 {
		message, hint := above.whyEmpty()
		return append(out, s.Theme.Empty(width, v.window.height, message, hint)...)
	}
	for _, row := range v.window.rows() {
		out = append(out, v.layout.draw(s.Theme, row, row.line == v.match))
	}
	return out
}

// Perform implements screen.Screen.
func (v *view) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v.update()
	switch action {
	case keymap.TogglePreviousLog:
		v.source.Previous = !v.source.Previous
		return screen.Effect{Cmd: v.StartLoading(s)}
	case keymap.Refresh:
		return screen.Effect{Cmd: v.StartLoading(s)}
	case keymap.LogContainer:
		return screen.Effect{Open: v.containerPicker()}
	case keymap.OnlyMatches:
		v.onlyMatches = !v.onlyMatches
		if v.onlyMatches && v.FilterText == "" {
			return screen.Effect{Message: "Only the lines that match will show. " + s.KeyHint(keymap.Filter, "search")}
		}
	case keymap.Filter:
		v.wantsMatch = v.FilterText != "" && !v.onlyMatches
		v.show(v.snapshot)
	case keymap.NextMatch:
		return v.stepThroughMatches(s, 1)
	case keymap.PreviousMatch:
		return v.stepThroughMatches(s, -1)
	case keymap.WrapLog:
		v.layout.wraps = !v.layout.wraps
	case keymap.LogTimes:
		v.layout.showsTimes = !v.layout.showsTimes
	case keymap.ScrollLogLeft, keymap.Left:
		v.layout.scrollSideways(-1, v.window.rows())
	case keymap.ScrollLogRight, keymap.Right:
		v.layout.scrollSideways(1, v.window.rows())
	default:
		v.move(action)
	}
	return screen.Effect{}
}

func (v *view) move(action keymap.Action) {
	page := max(1, v.window.height-1)
	switch action {
	case keymap.FollowLog:
		if v.window.isPaused {
			v.follow()
		} else {
			v.pause()
		}
	case keymap.Bottom:
		v.follow()
	case keymap.Top:
		v.pause()
		v.window.showStart()
	case keymap.Up:
		v.scrollUp(1)
	case keymap.PageUp:
		v.scrollUp(page)
	case keymap.Down:
		v.scrollDown(1)
	case keymap.PageDown:
		v.scrollDown(page)
	}
}

// pause keeps the lines that the screen has, so that none is dropped while the operator reads.
func (v *view) pause() {
	if !v.window.isPaused && v.buffer != nil {
		v.buffer.Pause(v.snapshot.Content)
	}
	v.window.pause()
}

func (v *view) follow() {
	if v.buffer != nil {
		v.buffer.Resume()
	}
	v.window.follow()
	v.match = nil
}

func (v *view) scrollUp(rows int) {
	if !v.window.showsStart() {
		v.pause()
		v.window.scroll(-rows)
	}
}

// scrollDown goes on into the lines that have come during a pause, and follows once there are none.
func (v *view) scrollDown(rows int) {
	switch {
	case !v.window.isPaused:
	case !v.window.showsEnd():
		v.window.scroll(rows)
	case v.snapshot.Newer > 0 && v.buffer != nil:
		v.buffer.Pause(nil)
	default:
		v.follow()
	}
}

// goToNearestMatch goes to the last match up to the bottom of the screen, or else to the first below it.
func (v *view) goToNearestMatch() {
	rows := v.window.rows()
	if len(rows) == 0 || len(v.snapshot.Matches) == 0 {
		return
	}
	index, isMatch := slices.BinarySearchFunc(v.snapshot.Matches, rows[len(rows)-1].line, logs.Compare)
	if !isMatch {
		index = max(0, index-1)
	}
	v.goToMatch(index)
}

// stepThroughMatches goes to a later match for 1, and to an earlier one for -1. It wraps around at the ends.
func (v *view) stepThroughMatches(s *screen.State, step int) screen.Effect {
	matches := v.snapshot.Matches
	switch {
	case v.FilterText == "":
		return screen.Effect{Message: s.KeyHint(keymap.Filter, "search")}
	case v.snapshot.Search != v.FilterText:
		v.wantsMatch = true
	case len(matches) == 0:
		return screen.Effect{Message: "Nothing matches."}
	case v.matchIndex() < 0:
		v.goToNearestMatch()
	default:
		v.goToMatch((v.matchIndex() + step + len(matches)) % len(matches))
	}
	return screen.Effect{}
}

// matchIndex is negative unless the operator has gone to a match.
func (v *view) matchIndex() int {
	if v.match == nil {
		return -1
	}
	index, found := slices.BinarySearchFunc(v.snapshot.Matches, v.match, logs.Compare)
	if !found {
		return -1
	}
	return index
}

func (v *view) goToMatch(index int) {
	v.pause()
	v.match = v.snapshot.Matches[index]
	v.window.reveal(v.match, v.layout.revealMatch(v.match))
}

func (v *view) containerPicker() screen.Screen {
	const all = "all containers" // no container can have that name
	return &screen.Picker{
		Title:    "Show the log of",
		Headings: []string{"CONTAINER"},
		Rows: func(*screen.State) []screen.Row {
			var rows []screen.Row
			for _, name := range slices.Concat([]string{all}, v.containers) {
				rows = append(rows, screen.Row{ID: name, Cells: []screen.Text{screen.Plain.Text(name)}})
			}
			return rows
		},
		OnPick: func(s *screen.State, name string) screen.Effect {
			v.container = name
			if name == all {
				v.container = ""
			}
			return screen.Effect{Close: true, Cmd: v.StartLoading(s)}
		},
	}
}

// IsAvailable implements screen.ActionLimiter.
func (v *view) IsAvailable(_ *screen.State, action keymap.Action) bool {
	isSearching := v.FilterText != ""
	switch action {
	case keymap.NextMatch, keymap.OnlyMatches:
		return isSearching
	case keymap.LogContainer:
		return len(v.containers) > 1 && !isSearching
	case keymap.FollowLog:
		return !v.window.isPaused
	case keymap.LogTimes:
		return len(v.containers) <= 1 && !isSearching // the footer has room for one of the two
	}
	return true
}

// Copy implements screen.Copier. It gives whole lines with whole names, up to the last on screen.
func (v *view) Copy() string {
	const maxBytes = 64 << 10 // terminals refuse much more
	rows := v.window.rows()
	if len(rows) == 0 {
		return ""
	}
	return v.layout.asText(v.window.lines[:rows[len(rows)-1].index+1], maxBytes)
}

// Problems implements screen.Reporter.
func (v *view) Problems() (errors, notices []reconcile.Problem) {
	for _, problem := range v.snapshot.Status.Problems {
		errors = append(errors, reconcile.Problem{Member: problem.Member, Message: problem.Message()})
	}
	return errors, report.ProblemsOf("", omissionsOf(v.snapshot))
}

// NamedSets implements screen.Namer.
func (v *view) NamedSets(*screen.State) []screen.NamedSet {
	errors, _ := v.Problems()
	sets := screen.MergedSets(report.ShareProblems(errors))
	if awaited := v.snapshot.Status.Awaited; len(awaited) > 0 {
		sets = append(sets, screen.NamedSet{Title: "no answer yet", Names: awaited})
	}
	if members := v.layout.members; len(members) > 0 {
		sets = append(sets, screen.NamedSet{Title: "with lines here", Names: members})
	}
	return sets
}
