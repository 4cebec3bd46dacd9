package releases

import (
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/helm"
)

func TestWhichMembersDiffer(t *testing.T) {
	// Each member is "version" or "version:status", and is named by its position. The version "-" is unreadable.
	for name, test := range map[string]struct{ members, differ, standOut string }{
		"all alike":                           {"1.0.0 1.0.0", "[]", "[]"},
		"one behind":                          {"1.1.0 1.0.0 1.1.0", "[1]", "[1]"},
		"one ahead":                           {"1.0.0 1.0.0 1.1.0", "[2]", "[2]"},
		"in a tie the older version":          {"1.9.0 1.10.0", "[0]", "[0]"},
		"in a tie the pre-release":            {"2.0.0 2.0.0-rc.1", "[1]", "[1]"},
		"in a tie what is no version":         {"latest 0.1.0", "[0]", "[0]"},
		"in a tie the one that has failed":    {"1.0.0:failed 1.0.0", "[0]", "[0]"},
		"failed everywhere":                   {"1.0.0:failed 1.0.0:failed", "[]", "[0 1]"},
		"unreadable records do not count":     {"- - 1.0.0", "[]", "[0 1]"},
		"an unreadable one still has a state": {"-:failed 1.0.0 1.0.0", "[0]", "[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			var holdings []Holding
			for i, member := range strings.Fields(test.members) {
				version, status, _ := strings.Cut(member+":deployed", ":")
				status, _, _ = strings.Cut(status, ":")
				state := State{Status: helm.Status(status)}
				if version != "-" {
					state.Chart = helm.ChartName{Name: "web", Version: version}
				}
				holdings = append(holdings, Holding{Member: fmt.Sprint(i), Instances: []Instance{{State: state}}})
			}
			row := NewSurvey(holdings, len(holdings)).Rows[0]
			var differ []string
			for _, instance := range row.Instances {
				if instance.Differs {
					differ = append(differ, instance.Member)
				}
			}
			Check(t, Equal(differ, test.differ))
			Check(t, Equal(row.StandingOut(), test.standOut))
		})
	}
}

func TestOnlyAMemberThatWasListedInFullLacksARelease(t *testing.T) {
	survey := NewSurvey([]Holding{
		{Member: "has", Instances: []Instance{{}}, IsComplete: true},
		{Member: "lacks", IsComplete: true},
		{Member: "forbidden"},
	}, 4)
	Check(t, Equal(survey.Lacking(&survey.Rows[0]), "[lacks]"))
}
