package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Selector chooses members. Its zero value chooses all.
type Selector struct {
	globs  []glob
	labels labels.Selector
}

type glob struct {
	text    string
	pattern *regexp.Regexp
}

// wildcards turns the quoted wildcards of a glob into a regular expression.
var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// NewSelector chooses the members that match any of the globs, if there are any,
// and also the label selector, if there is one. In a glob, * stands for any
// characters, / and : included, and ? for one.
func NewSelector(globs []string, labelSelector string) (Selector, error) {
	var s Selector
	for _, text := range globs {
		pattern, err := regexp.Compile("^(?s)" + wildcards.Replace(regexp.QuoteMeta(text)) + "$")
		if err != nil {
			return s, fmt.Errorf("pattern %q is not text", text)
		}
		s.globs = append(s.globs, glob{text: text, pattern: pattern})
	}
	if strings.TrimSpace(labelSelector) != "" {
		var err error
		s.labels, err = labels.Parse(labelSelector)
		if err != nil {
			return s, fmt.Errorf("selector %q: %w; write it as env=prod or \"env in (a, b)\"", labelSelector, err)
		}
	}
	return s, nil
}

// IsZero reports whether the selector is empty, and so chooses all.
func (s Selector) IsZero() bool { return len(s.globs) == 0 && s.labels == nil }

// Matches reports whether the selector chooses a member.
func (s Selector) Matches(m *Member) bool { return s.matches(m.Name, m.Labels) }

func (s Selector) matches(name string, set map[string]string) bool {
	named := len(s.globs) == 0 || slices.ContainsFunc(s.globs, func(g glob) bool { return g.pattern.MatchString(name) })
	return named && (s.labels == nil || s.labels.Matches(labels.Set(set)))
}

// Rule describes the members that it selects. Rules apply in order, and each sees the labels of those before it.
type Rule struct {
	Select Selector
	Labels map[string]string
	// Vars are variables for the bundles. DefaultVars hold only where no rule, earlier or later, has Vars of their name.
	Vars, DefaultVars map[string]Variable
	// Protected members are written to only with separate consent. No later rule takes that back.
	Protected bool
}
