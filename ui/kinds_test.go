package ui

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// kindsModel shows the Kinds view of a fleet at 120x30.
func kindsModel(t testing.TB, snapshot *fleet.Snapshot) *model {
	m := staticModel(t, snapshot, &reconcile.Plan{Settled: true}, sampleTime)
	m.Update(tea.WindowSizeMsg{Width: 120, Height: 30})
	press(m, "2")
	return m
}

// wordsOf gives a frame with single blanks between its words.
func wordsOf(m *model) string { return strings.Join(strings.Fields(plainText(m.View())), " ") }

func showFleet(m *model, snapshot *fleet.Snapshot) {
	m.state.Fleet = snapshot
	m.state.Version++
	m.View()
}

func TestKindsFrames(t *testing.T) {
	for _, size := range fleetSizes {
		m := kindsModel(t, fleetWithKinds(t, size, secondLacksCertificate))
		requireFrame(t, fmt.Sprint("kinds-", size), m, 120, 30)
		requireFrame(t, fmt.Sprint("kinds-", size), m, 80, 24)
	}
	requireFrame(t, "kinds-scattered-200", kindsModel(t, fleetWithKinds(t, 200, everySeventhLacksAKind)), 120, 30)
}

func TestTheFirstScreenOfTwoHundredMembersShowsWhoLacksAKind(t *testing.T) {
	m := kindsModel(t, fleetWithKinds(t, 200, secondLacksCertificate))
	Check(t, Contains(wordsOf(m),
		"KIND ON 119 · v1.34 70 · v1.32 10 · v1.24 prod-ap-10 ›Certificate cert-manager.io/v1 199/200",
		"HTTPRoute gateway.networking.k8s.io/v1 190/200 ✓ served ✓ served - absent ✓ served",
		"CronJob batch/v1beta1 removed in 1.25 10/200 ~ other ~ other ✓ served ~ other",
		"absent on prod-ap-10",
	))
	press(m, "/ h t t p enter")
	Check(t, Contains(wordsOf(m), "ON 190 · v1.32 or v1.34 10 · v1.24 ›HTTPRoute", "absent on v1.24, all 10"))
	press(m, "w")
	Check(t, Contains(wordsOf(m), sampleRoute+" is absent: 10 clusters prod-ap-20 prod-ap-35"))
}

func TestAColumnOpensIntoItsMembersAndAKeyGivesEachItsOwn(t *testing.T) {
	m := kindsModel(t, fleetWithKinds(t, 40, secondLacksCertificate))
	press(m, "l l enter")
	Check(t, Contains(wordsOf(m), "14 · v1.32 prod-ap-5 prod-us-10", "Certificate on prod-ap-5: served"))
	press(m, "esc")
	Check(t, Contains(wordsOf(m), "14 · v1.32 2 · v1.24"))
	press(m, "o")
	Check(t, Contains(wordsOf(m), " of 40 ON ", "39/40", "absent on prod-ap-10"))
	press(m, "o")
	Check(t, Contains(wordsOf(m), "14 · v1.32 2 · v1.24"))
	press(m, "enter enter")
	Check(t, Equal(m.navigation.top().Scope(), "a list of objects"))
}

func TestCohortsWithoutRoomShareTheLastColumn(t *testing.T) {
	m := kindsModel(t, fleetWithKinds(t, 200, everySeventhLacksAKind))
	Check(t, Contains(wordsOf(m), "8 · v1.24 29 others ›Kind100", "- prod-ap-1, staging-ap-5 Kind101"))
	press(m, "l l l l l enter")
	Check(t, Lacks(wordsOf(m), " others "))
	press(m, "esc")
	Check(t, Contains(wordsOf(m), " others ›Kind100"))
}

func TestAUsedKindThatIsLackingComesFirst(t *testing.T) {
	m := kindsModel(t, fleetWithKinds(t, 40, secondLacksCertificate))
	m.state.Plan = &reconcile.Plan{Kinds: []schema.GroupVersionKind{
		{Group: "apps", Version: "v1", Kind: "Deployment"},
		{Group: "example.com", Version: "v2", Kind: "Nowhere"},
	}}
	m.state.Version++
	Check(t, Contains(wordsOf(m), "›Nowhere example.com/v2 0/40 ›- absent - absent - absent - absent Certificate"))
}

func TestMembersThatAreDownShareAColumnAndTheCursorStaysAtTheTop(t *testing.T) {
	whole := fleetWithKinds(t, 40, secondLacksCertificate)
	starting := &fleet.Snapshot{Members: slices.Clone(whole.Members)}
	for i, member := range whole.Members[1:] {
		starting.Members[i+1] = &fleet.Member{Name: member.Name, State: fleet.Connecting}
	}
	m := kindsModel(t, starting)
	Check(t, Contains(wordsOf(m), "ON 39 · connecting prod-ap-1 ›Deployment apps/v1 1/40 ›? unknown", "still connecting"))
	showFleet(m, whole)
	Check(t, Contains(wordsOf(m), "›Certificate cert-manager.io/v1 39/40 ›✓ served"))
}

func TestRandomKeysInALargeMatrixNeverPanicOrOverflow(t *testing.T) {
	snapshots := []*fleet.Snapshot{
		fleetWithKinds(t, 200, everySeventhLacksAKind),
		fleetWithKinds(t, 7, secondLacksCertificate),
		fleetWithKinds(t, 1, secondLacksCertificate),
		{},
	}
	keys := strings.Fields("h l l l j k g G o d u w enter enter esc esc 2")
	m := kindsModel(t, snapshots[0])
	random := rand.New(rand.NewPCG(15, 15))
	for range 3000 * Rounds(1) {
		switch random.IntN(20) {
		case 0:
			m.Update(tea.WindowSizeMsg{Width: 15 + random.IntN(200), Height: 5 + random.IntN(40)})
		case 1:
			showFleet(m, pickOne(random, snapshots))
		case 2:
			m.Update(tea.MouseMsg{X: random.IntN(200), Y: 2 + random.IntN(30), Button: tea.MouseButtonLeft})
		case 3:
			*m.navigation.top().Filter() = pickOne(random, []string{"", "", "kind10", "cron", "none"})
		default:
			m.Update(keyPress(pickOne(random, keys)))
		}
		Check(t, checkFrame(m.View(), m.frame.width, m.frame.height))
	}
}

// BenchmarkKindsKeyToFrame has 1,000 members in some thirty cohorts, and 300 kinds. A fresh snapshot arrives before each key.
// With "latency" nothing in it concerns the matrix. With "state" a member has changed, and the columns are worked out again.
func BenchmarkKindsKeyToFrame(b *testing.B) {
	for _, keys := range []string{"j k", "d", "o", "enter esc"} {
		for _, news := range []string{"latency", "state"} {
			b.Run(keys+"/"+news, func(b *testing.B) {
				snapshots := []*fleet.Snapshot{fleetWithKinds(b, 1000, everySeventhLacksAKind), {}}
				for _, member := range snapshots[0].Members {
					snapshots[1].Members = append(snapshots[1].Members, new(*member))
				}
				if news == "state" {
					snapshots[1].Members[1].Version = "v1.35.0"
				}
				m := kindsModel(b, snapshots[0])
				m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
				cycle := strings.Fields(keys)
				for i := 0; b.Loop(); i++ {
					m.state.Fleet = snapshots[i%2]
					m.state.Version++
					press(m, cycle[i%len(cycle)])
				}
			})
		}
	}
}
