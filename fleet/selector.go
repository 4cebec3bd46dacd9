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

// NewSelector chooses the members that match any of the globs, if there are any,
// and also the label selector, if there is one. In a glob, * stands for any
// characters, / and : included, and ? for one.
func NewSelector(globs []string, labelSelector string) (Selector, error) {
	var s Selector
	for _, text := range globs {
		pattern, err := regexp.Compile("^(?s)" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(text)) + "$")
		if err != nil {
			return s, fmt.Errorf("pattern %q is not text", text)
		}
		s.globs = append(s.globs, glob{text, pattern})
	}
	if strings.TrimSpace(labelSelector) != "" {
		var err error
		if s.labels, err = labels.Parse(labelSelector); err != nil {
			return s, fmt.Errorf("selector %q: %w; write it as env=prod or \"env in (a, b)\"", labelSelector, err)
		}
	}
	return s, nil
}

// IsZero reports whether the selector says nothing, and so chooses all.
func (s Selector) IsZero() bool { return len(s.globs) == 0 && s.labels == nil }

// Matches reports whether the selector chooses a member.
func (s Selector) Matches(m *Member) bool { return s.matches(m.Name, m.Labels) }

func (s Selector) matches(name string, set map[string]string) bool {
	named := len(s.globs) == 0 || slices.ContainsFunc(s.globs, func(g glob) bool { return g.pattern.MatchString(name) })
	return named && (s.labels == nil || s.labels.Matches(labels.Set(set)))
}

// Unmatched says which parts of a selector match no member of any source,
// whether Options.Select chose that member or not.
func (s *Snapshot) Unmatched(selector Selector) []string {
	if !s.Complete {
		return nil
	}
	var lines []string
	for _, g := range selector.globs {
		if !slices.ContainsFunc(s.known, func(c *candidate) bool { return !c.outside && g.pattern.MatchString(c.name) }) {
			lines = append(lines, fmt.Sprintf("%q matches no cluster", g.text))
		}
	}
	if selector.labels != nil && len(lines) == 0 && !slices.ContainsFunc(s.known, func(c *candidate) bool { return selector.matches(c.name, c.labels) }) {
		lines = append(lines, fmt.Sprintf("selector %q matches no cluster", selector.labels))
	}
	return lines
}

// Rule describes the members that it selects. Rules apply in order, and each sees the labels of those before it.
type Rule struct {
	Select Selector
	Labels map[string]string
	// Protected members are written to only with separate consent. No later rule takes that back.
	Protected bool
}

// applyRules also goes by a member's name in its source, so that a namesake which appears cannot take a rule away from it.
func (c *candidate) applyRules(rules []Rule) {
	for _, rule := range rules {
		if rule.Select.matches(c.name, c.labels) || rule.Select.matches(c.context, c.labels) {
			c.labels, c.protected = labels.Merge(c.labels, rule.Labels), c.protected || rule.Protected
		}
	}
}
