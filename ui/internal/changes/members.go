package changes

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/internal/app/review"
	"fleetdeck/internal/base/printable"
	"fleetdeck/keymap"
	"fleetdeck/ui/internal/screen"
)

// memberList is a screen with the variants and the members of one group, on which it can be approved or skipped for some of them.
type memberList struct {
	screen.Filtered
	screen.Table
	approver *approver
	// review gives the newest plan. group is from that of the time at which the screen was opened.
	review   func(*screen.State) *review.Review
	group    *review.Group
	selected sets.Set[string]

	// builtFor is the filter that the rows were built for. It is reset when a mark changes.
	builtFor screen.Memo[string]
	// members has those of each row, by its ID.
	members map[string][]string
	// detail is about the row with the ID detailOf.
	detail   []screen.Text
	detailOf string
}

func newMemberList(approver *approver, newest func(*screen.State) *review.Review, group *review.Group) *memberList {
	return &memberList{approver: approver, review: newest, group: group, selected: sets.New[string]()}
}

// Scope implements screen.Screen.
func (m *memberList) Scope() keymap.Scope { return keymap.Members }

// HasExpired implements screen.Expirer.
func (m *memberList) HasExpired() bool { return m.approver.hasExpired }

// buildRows lists the variants that several members have, and then the members. The rarest of each are first.
func (m *memberList) buildRows(s *screen.State) {
	if m.builtFor.Is(m.FilterText) {
		return
	}
	m.builtFor.Set(m.FilterText)
	m.members = map[string][]string{}
	m.detailOf = ""
	skipped := m.approver.marks.skippedMembers(m.group)
	newRow := func(id, text, variant string, members []string) screen.Row {
		m.members[id] = members
		flag := " "
		if !slices.ContainsFunc(members, func(name string) bool { return !skipped[name] }) {
			flag = skippedMark
		} else if m.selected.HasAll(members...) {
			flag = screen.SelectedMark
		}
		return screen.Row{ID: id, Cells: screen.Plain.Texts([]string{flag, text, variant})}
	}
	var variantRows, memberRows []screen.Row
	variants := m.group.MainVariants()
	for i, variant := range slices.Backward(variants) {
		members := slices.DeleteFunc(slices.Clone(variant), func(name string) bool {
			return !screen.Matches(m.FilterText, name)
		})
		number := ""
		if len(variants) > 1 {
			number = "variant " + strconv.Itoa(i+1)
		}
		if len(variants) > 1 && len(members) > 0 {
			whole := fmt.Sprintf("%s, on %s", number, printable.Count(len(members), "cluster"))
			variantRows = append(variantRows, newRow("\x00"+number, s.Roster().Describe(members), whole, members))
		}
		if len(variants) == 1 || len(members) > 1 {
			for _, name := range members {
				memberRows = append(memberRows, newRow(name, name, number, []string{name}))
			}
		}
	}
	m.Set([]string{"", screen.ClusterColumn, "DIFF"}, append(variantRows, memberRows...))
}

// Draw implements screen.Screen. Below the rows is the diff of the one at the cursor, if the members have different ones.
func (m *memberList) Draw(s *screen.State, width, height int) []string {
	m.buildRows(s)
	if m.Len() == 0 {
		return s.NoMatch(width, height, m.FilterText)
	}
	drawTable := func(height int) []string { return m.DrawWithTitle(s.Theme, width, height, m.group.Heading()) }
	if len(m.group.Changes) == 1 {
		return drawTable(height)
	}
	if m.detailOf != m.ID() {
		m.detailOf = m.ID()
		m.detail = describeGroup(s, newWording(s), m.only(m.members[m.ID()])).lines()[1:] // the title has the heading
	}
	detail := screen.Detail{Lines: m.detail[:min(len(m.detail), height)], Height: height / 2}
	return s.Theme.WithDetail(width, height, detail, drawTable)
}

func (m *memberList) only(members []string) *review.Group {
	return m.group.Only(sets.New(members...).Has)
}

// Perform implements screen.Screen.
func (m *memberList) Perform(s *screen.State, action keymap.Action) screen.Effect {
	m.buildRows(s)
	if m.Len() == 0 {
		return screen.Effect{}
	}
	current := m.members[m.ID()]
	switch action {
	case keymap.Select:
		m.toggleSelected(current)
	case keymap.Skip:
		m.approver.marks.toggleSkipped(m.only(m.selectedOrCurrent()))
		m.selected.Clear()
		m.builtFor = screen.Memo[string]{}
	case keymap.Approve:
		return m.approve(s, m.only(m.selectedOrCurrent()))
	case keymap.Open, keymap.ShowYAML:
		return screen.Effect{Open: newYAMLPage(m.group.ChangeOn(current[0]), current[0])}
	default:
		m.Move(action)
	}
	return screen.Effect{}
}

// approve opens the summary of a part of the group, as the newest plan has it.
func (m *memberList) approve(s *screen.State, chosen *review.Group) screen.Effect {
	newest := m.review(s)
	current := newest.Find(chosen)
	if current == nil {
		return screen.Effect{Close: true, Message: "This row has changed since you opened it."}
	}
	effect := m.approver.summarise(s, newest, []*review.Group{current}, true)
	effect.Close = effect.Open != nil // the summary takes the place of this screen
	return effect
}

func (m *memberList) toggleSelected(members []string) {
	if m.selected.HasAll(members...) {
		m.selected.Delete(members...)
	} else {
		m.selected.Insert(members...)
	}
	m.builtFor = screen.Memo[string]{}
}

// selectedOrCurrent returns the listed members that are selected, or those of the row at the cursor if there are none.
func (m *memberList) selectedOrCurrent() []string {
	isUnlisted := func(name string) bool { return !screen.Matches(m.FilterText, name) }
	if names := slices.DeleteFunc(sets.List(m.selected), isUnlisted); len(names) > 0 {
		return names
	}
	return m.members[m.ID()]
}

// Copy implements screen.Copier.
func (m *memberList) Copy() string { return printable.Join("\n", m.members[m.ID()]...) }

// NamedSets implements screen.Namer.
func (m *memberList) NamedSets(*screen.State) []screen.NamedSet { return namedSets(m.group) }
