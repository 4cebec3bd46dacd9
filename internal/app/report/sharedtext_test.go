package report

import (
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
	"fleetdeck/reconcile/history"
)

func TestOnlyTheProblemsOfManyMembersAreMerged(t *testing.T) {
	everyone := strings.Fields("a b c d e f g")
	for _, test := range []struct{ forbidden, want string }{
		{"a b", "[first a: forbidden b: forbidden g: slow]"},
		{"f e d c b a", "[first all 7 but g: forbidden g: slow]"},
		{"a a a a a a", "[first a: forbidden g: slow]"},
	} {
		problems := []reconcile.Problem{{Message: "first"}}
		for name := range strings.FieldsSeq(test.forbidden) {
			problems = append(problems, reconcile.Problem{Member: name, Message: "forbidden"})
		}
		problems = append(problems, reconcile.Problem{Member: "g", Message: "slow"})
		Check(t, Equal(ProblemsToPrint(rosterOfNames(everyone), problems), test.want))
	}
}

func TestTheDetailsOfALargeRunNameItsMembersOnce(t *testing.T) {
	web := history.Object{Kind: "Deployment", Namespace: "shop", Name: "web"}
	run := history.Run{Members: strings.Fields("a b c d e f g")}
	run.Changes = []history.Change{{Action: "update", Object: web, Members: run.Members}}
	for _, name := range run.Members {
		run.Results = append(run.Results, history.Result{Member: name, Action: "update", Object: web, Outcome: "done"})
	}
	run.Results[2].Outcome = "failed"
	Check(t, Contains(fmt.Sprint(RunDetails(run)),
		"update on all 7", "done     all 7 but c: update", "failed   c: update", "Its 7 clusters: a, b, c, d, e, f, g"))
}
