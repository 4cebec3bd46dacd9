package ui

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/review"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// rolloutPlan changes an image and a host name on all members, of which prod-us-1 runs a hotfix.
// A second bundle changes a label of twelve objects, and the rules of a role.
func rolloutPlan(snapshot *fleet.Snapshot) *reconcile.Plan {
	plan := &reconcile.Plan{Bundles: []string{"monitoring", "shop"}, Settled: true, Members: map[string]reconcile.Standing{}}
	add := func(bundle string, ref reconcile.Ref, members []string, changing ...reconcile.Field) *reconcile.Change {
		change := &reconcile.Change{
			ID: fmt.Sprint(len(plan.Changes)), Bundle: bundle, Ref: ref, Action: reconcile.Update,
			Members: members, Fields: changing,
		}
		plan.Changes = append(plan.Changes, change)
		return change
	}
	field := func(path, from, to string) reconcile.Field {
		return reconcile.Field{Path: path, From: json.RawMessage(from), To: json.RawMessage(to)}
	}
	var all, prod []string
	for _, member := range snapshot.Members {
		all = append(all, member.Name)
		if member.Labels["env"] == "prod" && member.Name != "prod-ap-2" {
			prod = append(prod, member.Name)
		}
		plan.Members[member.Name] = reconcile.Standing{Changes: 14}
		image := field(Image, `"web:1.8.2"`, `"web:1.9.0"`)
		if member.Name == "prod-us-1" {
			image.From = json.RawMessage(`"web:1.8.3-hotfix"`)
		}
		const hostPath = "spec.template.spec.containers[name=web].env[name=HOST].value"
		host := field(hostPath, `"shop.example"`, `"`+member.Name+`.example"`)
		add("shop", sampleWeb, []string{member.Name}, host, image)
	}
	legacy := add("shop", reconcile.Ref{Kind: "Service", Namespace: "shop", Name: "legacy"}, prod)
	legacy.Action = reconcile.Delete
	legacy.Reason = "has left the manifests"
	add("monitoring", reconcile.Ref{Kind: "ClusterRole", Name: "prometheus-operator-with-a-rather-long-name"}, all,
		field("rules[2].verbs", `["get","list"]`, `["get","list","watch"]`))
	for i := range 12 {
		add("monitoring", reconcile.Ref{Kind: "ServiceMonitor", Namespace: "monitoring", Name: fmt.Sprint("exporter-", i)}, all,
			field(`metadata.labels["app.kubernetes.io/version"]`, fmt.Sprintf(`"0.%d.0"`, i/10), `"1.0.0"`))
	}
	return plan
}

func rolloutModel(t testing.TB, size int) *model {
	snapshot := labelledFleet(t, size)
	return staticModel(t, snapshot, rolloutPlan(snapshot), sampleTime)
}

func TestFramesOfAGroupedChange(t *testing.T) {
	for _, size := range fleetSizes {
		m := rolloutModel(t, size)
		press(m, "3")
		requireFrame(t, fmt.Sprint("review-", size), m, 120, 30)
		requireFrame(t, fmt.Sprint("review-", size), m, 80, 24)
		Check(t, Contains(plainText(m.View()), "2 variants: prod-us-1 |", "hotfix  # prod-us-1"))
	}
	for name, keys := range map[string]string{"variants": "enter", "labels": "G", "full": "f", "summary": "A", "bundle": "z"} {
		m := rolloutModel(t, 40)
		press(m, "3 "+keys)
		requireFrame(t, "review-40-"+name, m, 80, 24)
	}
}

func TestWhatIsApprovedFollowsVariantsSkipsFoldsAndFilters(t *testing.T) {
	for keys, want := range map[string][]string{
		"a":                              {"1 to update, on 40 clusters"},
		"enter a":                        {"1 to update, on 1 cluster", "Clusters: prod-us-1"},
		"enter j a":                      {"1 to update, on 39 clusters", "Clusters: all 40 but prod-us-1"},
		"enter x esc A":                  {"14 to update, 1 to delete", "update on 39", "Not seen in the list: 14 of 15"},
		"x enter x esc a":                {"1 to update, on 1 cluster"},
		"z a":                            {"1 to update, 1 to delete, on 40 clusters"},
		"G a":                            {"12 to update, on 40 clusters"},
		"n n n A":                        {"14 to update, 1 to delete", "(env=prod, all 30 but prod-ap-2)"},
		"f ] x [ A":                      {"Write this? 14 to update, on 40"},
		"/ !value:hotfix enter a":        {"1 to update, on 39 clusters"},
		"/ cluster:env=staging enter A":  {"14 to update, on 10 clusters"},
		"/ action:delete enter a w down": {"Written to: 29 clusters"},
	} {
		m := rolloutModel(t, 40)
		m.Update(tea.WindowSizeMsg{Width: 160, Height: 60})
		press(m, "3 "+keys)
		if err := Contains(plainText(m.View()), want...); err != nil {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestWhatIsSkippedStaysOutOfAnApproval(t *testing.T) {
	const role = "/ clusterrole enter "
	const staging = "/ cluster:env=staging enter G k "
	for keys, want := range map[string]string{
		// The third line is the first member of the large variant, which is the second line.
		"enter j j x k a":               "1 to update, on 38 clusters",
		"enter j j x k space a":         "1 to update, on 38 clusters",
		"enter x a":                     "That is skipped.",
		"x k space A":                   "13 to update, 1 to delete",
		role + "x enter x esc a":        "1 to update, on 1 cluster",
		role + "enter x esc x a":        "That is skipped.",
		role + "x x a":                  "1 to update, on 40 clusters",
		staging + "x esc " + role + "a": "1 to update, on 30 clusters",
		role + "x esc " + staging + "x esc " + role + "a":           "1 to update, on 10 clusters",
		role + "x esc " + staging + "space esc " + role + "a a":     "1 to update, on 10 clusters",
		role + "x esc " + staging + "enter x esc esc " + role + "a": "1 to update, on 1 cluster",
	} {
		m := rolloutModel(t, 40)
		m.Update(tea.WindowSizeMsg{Width: 160, Height: 60})
		press(m, "3 "+keys)
		if frame := plainText(m.View()); !strings.Contains(frame, want) {
			t.Errorf("%s: want %q in\n%s", keys, want, frame)
		}
	}
}

func TestAMarkMadeUnderAFilterDoesNotSpreadToTheMembersThatItHid(t *testing.T) {
	m := rolloutModel(t, 40)
	press(m, "3 / cluster:env=staging enter G k space esc g j a")
	Check(t, Contains(plainText(m.View()), "The selection has ended"))

	snapshot := labelledFleet(t, 40)
	plan := rolloutPlan(snapshot)
	plan.HandEdits = plan.Changes[len(plan.Changes)-1:]
	plan.Changes = nil
	m = staticModel(t, snapshot, plan, sampleTime)
	press(m, "3 / cluster:env=staging enter d A")
	Check(t, Contains(plainText(m.View()), "1 to update, on 10 clusters"))
	press(m, "esc esc A")
	Check(t, Lacks(plainText(m.View()), "Write this?"))
}

func TestSelectingAHeadingGivesNoConsent(t *testing.T) {
	snapshot := labelledFleet(t, 4)
	plan := rolloutPlan(snapshot)
	held := plan.Changes[slices.IndexFunc(plan.Changes, func(c *reconcile.Change) bool { return c.Name == "legacy" })]
	held.Action = reconcile.Blocked
	held.Held = reconcile.Delete
	held.Needs = reconcile.AllowCascade
	m := staticModel(t, snapshot, plan, sampleTime)
	press(m, "3 k space a")
	Check(t, Contains(plainText(m.View()), "Write this? 1 to update, on 4 clusters"))
	press(m, "esc esc j j space a")
	Check(t, Contains(plainText(m.View()), "Write this? 1 to delete"))
}

func TestTheSummaryCountsNoRowAsUnseenOnceAllWereShown(t *testing.T) {
	m := rolloutModel(t, 40)
	m.Update(tea.WindowSizeMsg{Width: 160, Height: 60})
	press(m, "3 n n n")
	Check(t, Contains(plainText(m.View()), "15 of 15 seen"))
	press(m, "A")
	Check(t, Lacks(plainText(m.View()), "ot seen"))
}

func TestTheKeyForTheNextChangePassesNoneBy(t *testing.T) {
	snapshot := labelledFleet(t, 4)
	plan := rolloutPlan(snapshot)
	plan.Changes = plan.Changes[:1]
	plan.Changes[0].Fields = nil
	var unseen []string
	for i := range 40 {
		items := make([]string, 1+i*i%37)
		for k := range items {
			items[k] = fmt.Sprintf("item-%d-%d.", i, k)
		}
		unseen = append(unseen, items...)
		encoded, _ := json.Marshal(items)
		plan.Changes[0].Fields = append(plan.Changes[0].Fields, reconcile.Field{Path: fmt.Sprintf("f%d.list", i), To: encoded})
	}
	m := staticModel(t, snapshot, plan, sampleTime)
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	press(m, "3 f")
	for range 100 {
		frame := plainText(m.View())
		unseen = slices.DeleteFunc(unseen, func(item string) bool { return Contains(frame, item) == nil })
		press(m, "n")
	}
	Check(t, Equal(unseen, "[]"))
}

func TestTheKeyForTheNextChangePassesNoHeadingBy(t *testing.T) {
	snapshot := labelledFleet(t, 4)
	for length := range 30 {
		plan := rolloutPlan(snapshot)
		plan.Changes = plan.Changes[:4]
		for _, change := range plan.Changes {
			change.Fields = []reconcile.Field{
				{Path: "data.text", From: json.RawMessage(`"a\nb\nc\nd"`), To: json.RawMessage(`"a\nb\nc\ne"`)},
				{Path: "tail", To: json.RawMessage(`"` + strings.Repeat(`line\n`, 30) + `"`)},
			}
		}
		longer := `"` + strings.Repeat(`line\n`, length+1) + `a\nb\nc"`
		odd := reconcile.Field{Path: "odd", From: json.RawMessage(`"a\nb\nc"`), To: json.RawMessage(longer)}
		plan.Changes[0].Fields = append(plan.Changes[0].Fields, odd)
		m := staticModel(t, snapshot, plan, sampleTime)
		m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
		var frames string
		for _, key := range []string{"3 f", "n", "n", "n"} {
			press(m, key)
			frames += plainText(m.View())
		}
		Check(t, Contains(frames, "On all 4 clusters:"))
	}
}

// BenchmarkGroupedKeyToFrame moves on and off a row of 1,000 changes with a variable and two variants.
func BenchmarkGroupedKeyToFrame(b *testing.B) {
	m := rolloutModel(b, 1000)
	m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
	press(m, "3")
	for i := 0; b.Loop(); i++ {
		press(m, []string{"j", "k"}[i%2])
	}
}

func TestASkipOutlastsAnEditOfTheChange(t *testing.T) {
	m := rolloutModel(t, 40)
	m.Update(tea.WindowSizeMsg{Width: 160, Height: 60})
	press(m, "3 enter x esc")
	edited := rolloutPlan(m.state.Fleet)
	for _, change := range edited.Changes {
		change.ID += " edited"
	}
	m.state.SetPlan(review.New(edited, m.state.Fleet, nil))
	press(m, "a")
	Check(t, Contains(plainText(m.View()), "Clusters: all 40 but prod-us-1", "Left out: what you skipped of 1 change"))
}

func TestASkipOutlastsAnotherActionOnTheObject(t *testing.T) {
	for keys, want := range map[string]string{
		"enter x esc":   "14 to update, 1 to delete, on 40 clusters",
		"x":             "13 to update, 1 to delete, on 40 clusters",
		"x x":           "1 to create, 14 to update, 1 to delete, on 40 clusters",
		"x enter x esc": "1 to create, 13 to update, 1 to delete, on 40 clusters",
	} {
		m := rolloutModel(t, 40)
		m.Update(tea.WindowSizeMsg{Width: 160, Height: 60})
		press(m, "3 "+keys)
		later := rolloutPlan(m.state.Fleet)
		hotfix := slices.IndexFunc(later.Changes, func(c *reconcile.Change) bool { return c.Members[0] == "prod-us-1" })
		later.Changes[hotfix].ID += " deleted by hand"
		later.Changes[hotfix].Action = reconcile.Create
		m.state.SetPlan(review.New(later, m.state.Fleet, nil))
		press(m, "A")
		if title := "Write this? " + want; !strings.Contains(plainText(m.View()), title) {
			t.Errorf("after %q, the summary lacks %q", keys, title)
		}
	}
}

func TestApprovingWhatHasBeenEditedMeanwhileSaysSo(t *testing.T) {
	for keys, want := range map[string]string{"space j": "The selection has ended", "enter": "has changed since you opened it"} {
		m := rolloutModel(t, 40)
		m.Update(tea.WindowSizeMsg{Width: 160, Height: 60})
		press(m, "3 "+keys)
		edited := rolloutPlan(m.state.Fleet)
		for _, change := range edited.Changes {
			change.ID += " edited"
		}
		m.state.SetPlan(review.New(edited, m.state.Fleet, nil))
		press(m, "a")
		Check(t, Contains(plainText(m.View()), want))
		press(m, "a")
		Check(t, Contains(plainText(m.View()), "Write this?"))
	}
}

// longDiffModel starts on a diff of 13,000 lines on 1,000 members, of which one differs.
func longDiffModel(b *testing.B) *model {
	snapshot := labelledFleet(b, 1000)
	plan := rolloutPlan(snapshot)
	members := plan.Changes[len(plan.Changes)-1].Members
	usual := &reconcile.Change{ID: "usual", Ref: reconcile.Ref{Kind: "Long"}, Action: reconcile.Update, Members: members[1:]}
	for i := range 4333 {
		usual.Fields = append(usual.Fields, reconcile.Field{
			Path: fmt.Sprintf("spec.properties.field%d.description", i),
			From: json.RawMessage(`"` + strings.Repeat("What it was for. ", 10) + `Once."`),
			To:   json.RawMessage(`"` + strings.Repeat("What it was for. ", 10) + `Now."`),
		})
	}
	odd := &reconcile.Change{ID: "odd", Ref: usual.Ref, Action: usual.Action, Members: members[:1], Fields: usual.Fields[1:]}
	plan.Changes = append([]*reconcile.Change{usual, odd}, plan.Changes...)
	m := staticModel(b, snapshot, plan, sampleTime)
	m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
	press(m, "3")
	return m
}

// BenchmarkLongDiffKeyToFrame moves on and off the long diff.
func BenchmarkLongDiffKeyToFrame(b *testing.B) {
	m := longDiffModel(b)
	for i := 0; b.Loop(); i++ {
		press(m, []string{"j", "k"}[i%2])
	}
}

// manyRowsModel has 300 more rows than the rollout, on 1,000 members. Half of them change only a label.
func manyRowsModel(b *testing.B) *model {
	snapshot := labelledFleet(b, 1000)
	plan := rolloutPlan(snapshot)
	labelChange := plan.Changes[len(plan.Changes)-1]
	for i := range 300 {
		change := *labelChange
		change.ID = fmt.Sprint("more-", i)
		change.Name = change.ID
		change.Members = slices.Clone(change.Members)
		if i%2 == 0 {
			change.Fields = []reconcile.Field{{Path: "spec.interval", From: json.RawMessage("1"), To: json.RawMessage("2")}}
		}
		plan.Changes = append(plan.Changes, &change)
	}
	m := staticModel(b, snapshot, plan, sampleTime)
	m.Update(tea.WindowSizeMsg{Width: 250, Height: 60})
	press(m, "3")
	return m
}

// BenchmarkOpeningKeyToFrame measures the first press of each key that works on a whole plan or a whole diff.
func BenchmarkOpeningKeyToFrame(b *testing.B) {
	for _, tested := range []struct {
		name        string
		newModel    func(*testing.B) *model
		before, key string
	}{
		{"summary", manyRowsModel, "", "A"},
		{"labels", manyRowsModel, "", "G"},
		{"filter", manyRowsModel, "/ cluster:", "p"},
		{"variant", longDiffModel, "", "enter"},
	} {
		b.Run(tested.name, func(b *testing.B) {
			var total time.Duration
			for b.Loop() { // with the timer stopped for each new model, a quick key would take minutes to measure
				m := tested.newModel(b)
				press(m, tested.before)
				start := time.Now()
				press(m, tested.key)
				total += time.Since(start)
			}
			b.ReportMetric(float64(total.Nanoseconds())/float64(b.N), "ns/op")
		})
	}
}
