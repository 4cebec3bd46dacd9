package review_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/app/review"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// sampleMembers are m0 to m9. The even ones are in region eu and the odd ones in us, and each has its number as shard.
func sampleMembers() *fleet.Snapshot {
	snapshot := &fleet.Snapshot{}
	for i := range 10 {
		snapshot.Members = append(snapshot.Members, &fleet.Member{
			Name:   fmt.Sprint("m", i),
			Labels: map[string]string{"region": []string{"eu", "us"}[i%2]},
			Vars:   map[string]fleet.Variable{"shard": {Text: fmt.Sprint(i), Typed: true}},
		})
	}
	return snapshot
}

// planOf makes the updates of one object from each member's fields, written as "path from to" in JSON and joined by "; ".
func planOf(fieldsOn func(i int, region string) string) *reconcile.Plan {
	plan := &reconcile.Plan{}
	for i, member := range sampleMembers().Members {
		text := fieldsOn(i, member.Labels["region"])
		at := slices.IndexFunc(plan.Changes, func(change *reconcile.Change) bool { return change.ID == text })
		if at < 0 {
			at = len(plan.Changes)
			change := &reconcile.Change{ID: text, Ref: reconcile.Ref{Kind: "Thing", Name: "web"}, Action: reconcile.Update}
			for field := range strings.SplitSeq(text, "; ") {
				parts := strings.SplitN(field, " ", 3)
				from := json.RawMessage(cmp.Or(parts[1], "null"))
				change.Fields = append(change.Fields, reconcile.Field{Path: parts[0], From: from, To: json.RawMessage(parts[2])})
			}
			plan.Changes = append(plan.Changes, change)
		}
		plan.Changes[at].Members = append(plan.Changes[at].Members, member.Name)
	}
	return plan
}

func textOf(group *review.Group) string {
	wording := review.Wording(report.Roster(sampleMembers().Members).Describe)
	lines := append([]string{wording.Variants(group)}, wording.Legend(group)...)
	for _, line := range wording.Diff(group) {
		lines = append(lines, line.String())
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// onM3 returns odd for member m3, and usual for the others.
func onM3(i int, odd, usual string) string {
	if i == 3 {
		return odd
	}
	return usual
}

func TestWhatIsCommonIsShownOnceAndTheRarestFirst(t *testing.T) {
	for name, c := range map[string]struct {
		fieldsOn func(i int, region string) string
		want     string
	}{
		"a hotfix beside a host name": {
			func(i int, _ string) string {
				return fmt.Sprintf(`host  "m%d.example"; image %s "web:2"`, i, onM3(i, `"web:1-fix"`, `"web:1"`))
			}, `2 variants: m3 | the other 9
${cluster} is each cluster's own name
Differs between clusters:
- image: web:1-fix  # m3
- image: web:1  # the other 9
+ image: web:2
On all 10 clusters:
+ host: ${cluster}.example`,
		},
		"a member with the value of another region": {
			func(i int, region string) string { return fmt.Sprintf(`host  "queue.%s.eu"`, onM3(i, "eu", region)) },
			`2 variants: m3 | the other 9
${region} is each cluster's own: eu (5), us (4)
+ host: queue.eu.eu  # m3
+ host: queue.${region}.eu  # the other 9`,
		},
		"a number that happens to equal a variable": {
			func(i int, _ string) string { return "replicas " + onM3(i, "3", "2") + " 5" },
			"2 variants: m3 | the other 9\n- replicas: 3  # m3\n- replicas: 2  # the other 9\n+ replicas: 5",
		},
		"a number that is the variable": {
			func(i int, _ string) string { return fmt.Sprint("replicas 50 ", i) },
			"${shard} is each cluster's own: 0, 1, 2, 3 and 6 more\n- replicas: 50\n+ replicas: ${shard}",
		},
		"a number variable as text, and a member with another value": {
			func(i int, _ string) string { return fmt.Sprintf(`workers  "%s"`, onM3(i, "40", fmt.Sprint(i))) },
			"2 variants: m3 | the other 9\n${shard} is each cluster's own: 0, 1, 2, 4 and 5 more\n" +
				"+ workers: \"40\"  # m3\n+ workers: ${shard}  # the other 9",
		},
		"a text where the others have a number": {
			func(i int, _ string) string { return "port  " + onM3(i, `"3"`, fmt.Sprint(i)) },
			"2 variants: m3 | the other 9\n${shard} is each cluster's own: 0, 1, 2, 3 and 6 more\n" +
				"+ port: \"3\"  # m3\n+ port: ${shard}  # the other 9",
		},
		"a checksum on each member beside a hotfix": {
			func(i int, _ string) string {
				return fmt.Sprintf(`checksum  "%c"; image %s "web:2"; port 1 2`, 'a'+i, onM3(i, `"web:1-fix"`, `"web:1"`))
			}, `10 variants; 2 apart from each cluster's own values: m3 | the other 9
Differs between clusters:
- image: web:1-fix  # m3
- image: web:1  # the other 9
+ image: web:2
On all 10 clusters:
- port: 1
+ port: 2
Each cluster's own values:
+ checksum: a  # m0
+ checksum: b  # m1
+ checksum: c  # m2
+ checksum: d  # m3
+ checksum: e  # m4
+ checksum: f  # m5
+ checksum: g  # m6
+ checksum: h  # m7
+ checksum: i  # m8
+ checksum: j  # m9`,
		},
		"a few members that each have another value": {
			func(i int, _ string) string {
				if i < 7 {
					return "port 1 2"
				}
				return fmt.Sprintf("port 1 2; replicas %d 5", 100-i)
			}, `4 variants: m9 | m8 | m7 | the other 7
On m7, m8, m9:
- replicas: 93  # m7
- replicas: 92  # m8
- replicas: 91  # m9
+ replicas: 5
On all 10 clusters:
- port: 1
+ port: 2`,
		},
		"a variable in a path": {
			func(_ int, region string) string { return "rules[host=" + region + ".example].port 80 443" },
			"${region} is each cluster's own: eu (5), us (5)\n  rules[host=${region}.example]:\n-   port: 80\n+   port: 443",
		},
		"a reference that is plain text": {
			func(_ int, region string) string { return `run  "echo ${region} ` + region + `"` },
			`2 variants: m1, m3, m5, m7, m9 | m0, m2, m4, m6, m8
+ run: echo ${region} eu  # m0, m2, m4, m6, m8
+ run: echo ${region} us  # m1, m3, m5, m7, m9`,
		},
		"a field that only one member changes": {
			func(i int, _ string) string { return "a 1 2" + onM3(i, "; z true false", "") },
			"2 variants: m3 | the other 9\nOn m3:\n- z: true\n+ z: false\nOn all 10 clusters:\n- a: 1\n+ a: 2",
		},
		"a block that differs in one line": {
			func(i int, _ string) string { return `item  {"a":1,"b":` + onM3(i, "true", "false") + `,"c":1}` },
			"2 variants: m3 | the other 9\n+ item:\n+   a: 1\n+   b: true  # m3\n+   b: false  # the other 9\n+   c: 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			groups := review.New(planOf(c.fieldsOn), sampleMembers(), nil).Groups
			Check(t, Equal(len(groups), "1"))
			Check(t, Equal(textOf(groups[0]), c.want))
		})
	}
}

func TestAReviewThatReusesAnEarlierOneHasTheNewChangesAndLabels(t *testing.T) {
	fieldsOn := func(_ int, region string) string { return `host  "` + region + `"` }
	earlier := review.New(planOf(fieldsOn), sampleMembers(), nil)
	plan := planOf(fieldsOn)
	relabelled := sampleMembers()
	relabelled.Members[3].Labels["region"] = "ap"

	group := review.New(plan, relabelled, earlier).Groups[0]

	Check(t, Equal(slices.Equal(group.Changes, plan.Changes), "true"))
	Check(t, Contains(textOf(group), "+ host: us  # m3"))
}

func TestOneLineSaysWhatAnUpdateTakesAlong(t *testing.T) {
	plan := planOf(func(int, string) string { return "spec.replicas 3 1" })
	plan.Changes[0].Reason = "2 objects would go with it"
	plan.Changes[0].Takes = []reconcile.Ref{{Kind: "PersistentVolumeClaim", Name: "data-1"}}
	group := review.New(plan, sampleMembers(), nil).Groups[0]
	Check(t, Contains(review.Wording(listed).OneLine(group), "2 objects would go with it"))
}

func TestAFilterNarrowsByFieldValueActionAndMember(t *testing.T) {
	plan := planOf(func(i int, _ string) string { return `spec.image ` + onM3(i, `"web:hotfix"`, `"web:1"`) + ` "web:2"` })
	old := reconcile.Ref{Kind: "Service", Name: "old"}
	plan.Changes = append(plan.Changes, &reconcile.Change{ID: "old", Ref: old, Action: reconcile.Delete, Members: []string{"m1"}})
	groups := review.New(plan, sampleMembers(), nil).Groups
	var filter review.Filter
	for text, want := range map[string]string{
		"field: !":                    "[web 10 old 1]",
		"field:Image":                 "[web 10]",
		"!field:image":                "[old 1]",
		"value:hotfix":                "[web 1]",
		"!value:hotfix thing":         "[web 9]",
		"action:delete":               "[old 1]",
		"!action:delete !cluster:m3":  "[web 9]",
		"cluster:region=eu":           "[web 5]",
		"member:m? !member:region=eu": "[web 5 old 1]",
		"!cluster:m33":                "[]",
		"!action:deletes":             "[]",
		"!action:delete,":             "[]",
		"kind:secret":                 "[]",
	} {
		var got []string
		for _, group := range filter.Apply(text, groups, sampleMembers()) {
			got = append(got, fmt.Sprint(group.Name, " ", len(group.Members)))
		}
		if err := Equal(got, want); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAnOddValueOfAVariableIsNamed(t *testing.T) {
	members := sampleMembers()
	for i, member := range members.Members {
		member.Labels["tag"] = onM3(i, "debug", "stable")
	}
	plan := planOf(func(i int, _ string) string { return `image  "web:` + onM3(i, "debug", "stable") + `"` })
	group := review.New(plan, members, nil).Groups[0]

	Check(t, Contains(review.Wording(listed).OneLine(group), "${tag} is debug on <m3>"))
	Check(t, Equal(textOf(group.Only(func(member string) bool { return member == "m3" })), "+ image: web:debug"))
}

func TestMembersWithOneDiffAreNotSplitByAVariableThatFitsByAccident(t *testing.T) {
	for _, values := range [][]string{{"1", "1", "2", "3"}, {`"10"`, `"10"`, `"20"`, `"30"`}} {
		plan := planOf(func(i int, _ string) string { return "pool " + values[min(i, 3)] + " 50" })
		plan.Changes[2].Members = []string{"m3"}
		Check(t, Contains(textOf(review.New(plan, sampleMembers(), nil).Groups[0]), "| m0, m1\n", "# m0, m1\n"))
	}
}

func TestAVariableDoesNotHideThatATextBecomesANumber(t *testing.T) {
	plan := planOf(func(i int, _ string) string { return fmt.Sprintf(`port "%d" %d`, i, i) })
	Check(t, Contains(textOf(review.New(plan, sampleMembers(), nil).Groups[0]), `- port: "3"`, "+ port: ${shard}"))
}
