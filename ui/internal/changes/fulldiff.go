package changes

import (
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// fullDiff gives the whole screen to the diff at the cursor of a view. The keys that act on that row still work.
type fullDiff struct {
	screen.Filtered
	view *View
}

// Scope implements screen.Screen.
func (f *fullDiff) Scope() keymap.Scope { return keymap.Diff }

// HasExpired implements screen.Expirer.
func (f *fullDiff) HasExpired() bool { return f.view.HasExpired() }

// Draw implements screen.Screen.
func (f *fullDiff) Draw(s *screen.State, width, height int) []string {
	v := f.view
	v.buildRows(s)
	if v.Len() == 0 {
		return v.drawEmpty(s, width, height)
	}
	body := v.drawDiff(s, f.FilterText, width, height-1)
	return append([]string{v.drawCurrentRow(s, width)}, body...)
}

// Perform implements screen.Screen.
func (f *fullDiff) Perform(s *screen.State, action keymap.Action) screen.Effect {
	v := f.view
	v.buildRows(s)
	if action == keymap.FullScreen {
		return screen.Effect{Close: true}
	}
	if v.Len() == 0 {
		return screen.Effect{}
	}
	switch action {
	case keymap.NextRow:
		v.Move(keymap.Down)
	case keymap.PreviousRow:
		v.Move(keymap.Up)
	case keymap.NextChange:
		return f.goToNext(s)
	case keymap.Select, keymap.Skip, keymap.Approve, keymap.ApproveAll, keymap.ShowYAML, keymap.PreviousChange:
		return v.Perform(s, action)
	default:
		return v.diffPage(s).Perform(s, action)
	}
	return screen.Effect{}
}

// goToNext goes to the next match while the diff is being searched, and else to the next change.
func (f *fullDiff) goToNext(s *screen.State) screen.Effect {
	if f.FilterText == "" {
		return f.view.Perform(s, keymap.NextChange)
	}
	return f.view.diffPage(s).Perform(s, keymap.NextMatch)
}

// Copy implements screen.Copier.
func (f *fullDiff) Copy() string { return f.view.Copy() }

// NamedSets implements screen.Namer.
func (f *fullDiff) NamedSets(s *screen.State) []screen.NamedSet { return f.view.NamedSets(s) }
