package fleet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
)

// report is all that one source, the kubeconfig files or a hub, knows. With problems, it may be out of date.
type report struct {
	candidates []candidate
	problems   []string
	// warnings do not make it out of date.
	warnings []string
}

// candidate is a cluster as its source describes it. It becomes a member if Options.Select chooses it.
type candidate struct {
	name     string // unique in the fleet
	context  string // its name in its source
	source   string
	labels   map[string]string
	vars     map[string]Variable
	settings *settings
	// files are the kubeconfigs, its own first. A hub's member has hub and secret instead.
	files       []string
	hub, secret string
	// namespace is that of its context in a kubeconfig file.
	namespace string
	// rereadSecret gives the settings that the Secret has now, or nil.
	rereadSecret func(context.Context) *settings
	// clusterObject is the "namespace/name" of its Cluster, if Cluster API has made it.
	clusterObject string

	// matchedRules are the indexes of the rules that select it.
	matchedRules []int

	stale     bool
	protected bool
	isHub     bool
	// outside marks a hub that is no member.
	outside bool
}

// applyRules gives the candidate the labels, variables and protection of the rules that select it. A rule also
// matches the name in the source, so that it still holds after a name collision has renamed the candidate.
func (c *candidate) applyRules(rules []Rule) {
	for i, rule := range rules {
		if rule.Select.matches(c.name, c.labels) || rule.Select.matches(c.context, c.labels) {
			c.labels = labels.Merge(c.labels, rule.Labels)
			c.vars = withVariables(rule.DefaultVars, withVariables(c.vars, rule.Vars))
			c.protected = c.protected || rule.Protected
			c.matchedRules = append(c.matchedRules, i)
		}
	}
}

// unmatchedRules says which rules, or patterns of them, select no candidate. A mistake there leaves a cluster unprotected.
func unmatchedRules(rules []Rule, candidates []*candidate) []string {
	matched := map[int]bool{}
	for _, c := range candidates {
		for _, i := range c.matchedRules {
			matched[i] = true
		}
	}
	var warnings []string
	for i, rule := range rules {
		parts := unmatchedGlobs(rule.Select, candidates)
		if len(parts) == 0 && !matched[i] && rule.Select.labels != nil {
			parts = []string{fmt.Sprintf("selector %q", rule.Select.labels)}
		}
		effect := "labels"
		if rule.Protected {
			effect = "protects"
		} else if len(rule.Labels) == 0 && len(rule.Vars) > 0 {
			effect = "sets variables for"
		}
		for _, part := range parts {
			const warning = "clusters, entry %d: %s matches no cluster, so it %s none"
			warnings = append(warnings, fmt.Sprintf(warning, i+1, part, effect))
		}
	}
	return warnings
}

// unmatchedGlobs quotes the globs of a rule that match no candidate by either of its names.
func unmatchedGlobs(selector Selector, candidates []*candidate) []string {
	var unmatched []string
	for _, g := range selector.globs {
		matchesGlob := func(c *candidate) bool { return g.pattern.MatchString(c.name) || g.pattern.MatchString(c.context) }
		if !slices.ContainsFunc(candidates, matchesGlob) {
			unmatched = append(unmatched, strconv.Quote(g.text))
		}
	}
	return unmatched
}

// nameFileCandidates makes one candidate of a context that several files repeat, and adds the file to the
// names of different candidates that share one. No name then depends on the order of the files.
func nameFileCandidates(candidates []candidate) []candidate {
	byName := map[string][]candidate{}
	for _, c := range candidates {
		repeated := slices.ContainsFunc(byName[c.name], func(other candidate) bool { return other.settings.equal(c.settings) })
		if !repeated {
			byName[c.name] = append(byName[c.name], c)
		}
	}
	var named []candidate
	for _, sameName := range byName {
		for _, c := range sameName {
			if len(sameName) > 1 {
				c.name = nameWithFile(c, byName)
			}
			named = append(named, c)
		}
	}
	return named
}

// nameWithFile returns "context@file", with the file's whole path if its base name would not be enough.
func nameWithFile(c candidate, byName map[string][]candidate) string {
	short := c.name + "@" + filepath.Base(c.source)
	sharesBaseName := slices.ContainsFunc(byName[c.name], func(other candidate) bool {
		return other.source != c.source && filepath.Base(other.source) == filepath.Base(c.source)
	})
	if byName[short] != nil || sharesBaseName {
		return c.context + "@" + c.source
	}
	return short
}

// renameCollisions gives a longer name to every hub's candidate whose name another has too.
// A context of a file always keeps its own.
func renameCollisions(all []*candidate, longerName func(*candidate) string) {
	uses := map[string]int{}
	for _, c := range all {
		uses[c.name]++
	}
	for _, c := range all {
		if c.hub != "" && uses[c.name] > 1 {
			c.name = longerName(c)
		}
	}
}
