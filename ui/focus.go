package ui

import (
	"slices"

	"fleetdeck/fleet"
	"fleetdeck/ui/internal/screen"
)

// focus keeps the members that are on screen in the fleet's focus, so that one which freezes is soon noticed.
type focus struct {
	fleet *fleet.Fleet
	names []string
	// release is nil until some members have been on screen.
	release func()
}

// follow moves the focus to the members that a screen has shown in its last frame.
func (f *focus) follow(s *screen.State, top screen.Screen) {
	names := shownMembers(s, top)
	if slices.Equal(names, f.names) {
		return
	}
	release := f.fleet.Focus(names)
	f.end()
	f.names = names
	f.release = release
}

func (f *focus) end() {
	if f.release != nil {
		f.release()
	}
}

// shownMembers gives all of a small fleet on any screen, since the tab bar counts them.
func shownMembers(s *screen.State, top screen.Screen) []string {
	var names []string
	if len(s.Fleet.Members) <= screen.MaxShownMembers {
		for _, member := range s.Fleet.Members {
			names = append(names, member.Name)
		}
	} else if shower, showsMembers := top.(screen.MemberShower); showsMembers {
		names = shower.ShownMembers()
	}
	return names
}
