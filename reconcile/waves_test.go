package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/planfile"
)

func TestAMemberIsInTheFirstWaveThatSelectsIt(t *testing.T) {
	selector := func(glob string) fleet.Selector {
		selected, err := fleet.NewSelector([]string{glob}, "")
		Check(t, err)
		return selected
	}
	waves := []Wave{
		{Name: "canary", Target: selector("prod-eu")},
		{Target: selector("prod-*")},
		{Name: "empty", Target: selector("prod-us")},
	}
	names := []string{"dev", "prod-ap", "prod-eu", "prod-us"}
	snapshot := &fleet.Snapshot{}
	for _, name := range names {
		snapshot.Members = append(snapshot.Members, &fleet.Member{Name: name})
	}
	var got []string
	for _, wave := range assignWaves(waves, snapshot, names) {
		got = append(got, fmt.Sprint(wave.Name, wave.members))
	}
	Check(t, Equal(got, "[canary[prod-eu] 2[prod-ap prod-us] empty[]]"))
}

func TestTheSizeOfABatch(t *testing.T) {
	for _, test := range []struct {
		wave          Wave
		members, want int
	}{
		{Wave{}, 7, 7},
		{Wave{}, 0, 1},
		{Wave{Batch: 3}, 7, 3},
		{Wave{Batch: 25, Percent: true}, 8, 2},
		{Wave{Batch: 25, Percent: true}, 9, 3},
		{Wave{Batch: 1, Percent: true}, 9, 1},
		{Wave{Batch: 100, Percent: true}, 9, 9},
		{Wave{Batch: 25, Percent: true}, 0, 1},
	} {
		if got := batchSize(test.wave, test.members); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

// memberState is how a member stands to the one object of the bundle shop.
type memberState int

const (
	changing memberState = iota
	inSync
	blockedThere
	lacksObject
	unreachable
)

// scheduleFor schedules the approval of all changes on members in some states.
func scheduleFor(states map[string]memberState, waves []assignedWave, wait bool) []batch {
	plan := newPlan()
	plan.waves = waves
	wanted := &desired.Object{Address: object.Address{Key: object.Key{Kind: "Deployment", Namespace: "shop", Name: "web"}}}
	var tasks []*apply.Task
	for name, state := range states {
		if state == unreachable {
			plan.failures[name] = planfile.Failure{Bundles: []string{"shop"}, Cause: "is unreachable"}
			continue
		}
		result := &diff.Result{Target: &desired.Target{Member: &fleet.Member{Name: name}, Bundle: &desired.Bundle{Name: "shop"}}}
		plan.results = append(plan.results, result)
		if state != lacksObject {
			result.Objects = []*desired.Object{wanted}
		}
		if state == blockedThere {
			result.Operations = []*diff.Operation{diff.Blocked(wanted, "refused")}
		}
		if state == changing {
			result.Operations = []*diff.Operation{{Object: wanted, Action: object.Update}}
			tasks = append(tasks, &apply.Task{Operation: result.Operations[0], Planned: result, OnEnd: func(*apply.Task) {}})
		}
	}
	return scheduleBatches(Approval{Plan: plan, Wait: wait}, tasks)
}

// canaryThenProd has a in the first wave, and b, c and d in the second, two at a time.
var canaryThenProd = []assignedWave{
	{Wave: Wave{Name: "canary"}, members: []string{"a"}},
	{Wave: Wave{Name: "prod", Batch: 2}, members: []string{"b", "c", "d"}},
}

func describeBatch(b batch) string {
	var words []string
	for _, member := range b.members {
		words = append(words, member.Member)
	}
	if b.gated {
		words = append(words, "gate")
	}
	return b.Name + ": " + strings.Join(words, " ")
}

func TestTheOrderOfBatches(t *testing.T) {
	for name, test := range map[string]struct {
		states map[string]memberState
		wait   bool
		want   []string
	}{
		"waves in order, and then the rest": {
			states: map[string]memberState{
				"a": changing, "b": changing, "c": changing, "d": changing, "y": changing, "z": changing,
			},
			want: []string{"canary: a gate", "prod: b c gate", "prod: d gate", ": y z"},
		},
		"the rest are waited for on request": {
			states: map[string]memberState{"z": changing},
			wait:   true,
			want:   []string{": z gate"},
		},
		"a canary that is in sync is checked": {
			states: map[string]memberState{"a": inSync, "b": changing},
			want:   []string{"canary: a gate", "prod: b gate"},
		},
		"a canary that is down keeps its place": {
			states: map[string]memberState{"a": unreachable, "b": changing},
			want:   []string{"canary: a gate", "prod: b gate"},
		},
		"a canary without the object is passed over": {
			states: map[string]memberState{"a": lacksObject, "b": changing},
			want:   []string{"prod: b gate"},
		},
		"in a wave, checks come before writes": {
			states: map[string]memberState{"b": changing, "c": blockedThere, "d": inSync},
			want:   []string{"prod: c d gate", "prod: b gate"},
		},
		"nothing follows the last write": {
			states: map[string]memberState{"a": changing, "b": inSync, "c": unreachable, "z": inSync},
			want:   []string{"canary: a gate"},
		},
	} {
		var got []string
		for _, next := range scheduleFor(test.states, canaryThenProd, test.wait) {
			got = append(got, describeBatch(next))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, test.want)
		}
	}
}

func TestWhatOnACanaryHaltsTheRun(t *testing.T) {
	for _, test := range []struct {
		canary  memberState
		outcome object.Outcome
		want    string
	}{
		{canary: inSync},
		{canary: changing, outcome: object.Done},
		{canary: changing, outcome: object.Stale, want: "1 change did not go through"},
		{canary: changing, outcome: object.Unknown, want: "1 change did not go through"},
		{canary: unreachable, want: "is unreachable"},
		{canary: blockedThere, want: "Deployment shop/web is blocked there, so later clusters would get it untried"},
	} {
		batches := scheduleFor(map[string]memberState{"a": test.canary, "b": changing}, canaryThenProd, false)
		canary := batches[0].members[0]
		for _, task := range canary.tasks {
			task.End(test.outcome, "")
		}
		if got := canary.trouble(batches[1:]); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
