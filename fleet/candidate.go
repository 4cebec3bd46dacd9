package fleet

import (
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// report is all that one source, the kubeconfig files or a hub, knows. With problems, it may be out of date.
type report struct {
	candidates []candidate
	problems   []string
}

// candidate is a cluster as its source describes it. It becomes a member if Options.Select chooses it.
type candidate struct {
	name     string // unique in the fleet
	context  string // its name in its source
	source   string
	labels   map[string]string
	settings *settings
	// files are the kubeconfigs, its own first. A hub's member has hub and secret instead.
	files       []string
	hub, secret string

	stale     bool
	protected bool
	isHub     bool
	// outside marks a hub that is no member.
	outside bool
}

// applyRules gives the candidate the labels and the protection of the rules that select it. A rule also
// matches the name in the source, so that it still holds after a name collision has renamed the candidate.
func (c *candidate) applyRules(rules []Rule) {
	for _, rule := range rules {
		if rule.Select.matches(c.name, c.labels) || rule.Select.matches(c.context, c.labels) {
			c.labels = labels.Merge(c.labels, rule.Labels)
			c.protected = c.protected || rule.Protected
		}
	}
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
