package roster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fleetdeck/internal/base/roster"
)

// sample has 24 names like prod-eu-1. Each third has another version.
func sample() (*roster.Roster, []roster.Entry) {
	var entries []roster.Entry
	for i := range 24 {
		env := []string{"prod", "dev"}[i/18]
		region := []string{"eu", "us"}[i%2]
		entries = append(entries, roster.Entry{
			Name:   fmt.Sprintf("%s-%s-%d", env, region, i),
			Traits: []roster.Trait{{Key: "version", Text: fmt.Sprint("v1.3", i%3)}, {Key: "env", Text: "env=" + env}},
		})
	}
	return roster.New(entries), entries
}

func namesWhere(entries []roster.Entry, isChosen func(int) bool) []string {
	var names []string
	for i, entry := range entries {
		if isChosen(i) {
			names = append(names, entry.Name)
		}
	}
	return names
}

func TestASetIsWordedByWhatItHasInCommon(t *testing.T) {
	all, entries := sample()
	for want, isChosen := range map[string]func(int) bool{
		"prod-eu-0, prod-us-1": func(i int) bool { return i < 2 },
		"all 24":               func(int) bool { return true },
		"all 24 but prod-us-3": func(i int) bool { return i != 3 },
		"env=prod, all 18":     func(i int) bool { return i < 18 },
		"env=prod, all 18 but prod-us-3; also dev-eu-20":                func(i int) bool { return i < 18 && i != 3 || i == 20 },
		"v1.30 and env=prod, all 6":                                     func(i int) bool { return i < 18 && i%3 == 0 },
		"v1.30 or v1.32, all 16":                                        func(i int) bool { return i%3 != 1 },
		"env=dev or v1.30, all 12":                                      func(i int) bool { return i%3 == 0 || i >= 18 },
		"prod-eu-*, all 9":                                              func(i int) bool { return i < 18 && i%2 == 0 },
		"prod-eu-0, prod-us-1, prod-eu-2 and 5 more, all with env=prod": func(i int) bool { return i < 8 },
	} {
		if got := all.Describe(namesWhere(entries, isChosen)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheFewThatAreLeftOutAreNamedThoughARuleFitsTheRest(t *testing.T) {
	_, entries := sample()
	down := []roster.Entry{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	names := namesWhere(entries, func(int) bool { return true })
	if got := roster.New(append(entries, down...)).Describe(names); got != "all 27 but a, b, c" {
		t.Errorf("got %q", got)
	}
}

func TestAnExactDescriptionListsWhatNoRuleFits(t *testing.T) {
	all, entries := sample()
	names := namesWhere(entries, func(i int) bool { return i < 8 })
	if got := all.DescribeExactly(names); !slices.Equal(strings.Split(got, ", "), names) {
		t.Errorf("got %q", got)
	}
}

func TestSharedIsTrueOfAllTheNames(t *testing.T) {
	all, _ := sample()
	for want, names := range map[string][]string{
		"v1.30 and env=dev": {"dev-eu-18", "dev-us-21"},
		"":                  {"prod-eu-0", "dev-us-19"},
	} {
		if got := all.Shared(names); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
