package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
)

// collector gathers the state of the bundles and the results of the members into one plan.
type collector struct {
	plan    *Plan
	members *fleet.Snapshot
	orders  *desired.Orders
	// broken are the bundles that no member can get.
	broken  []*desired.Bundle
	renders map[*desired.Render]bool
	// placements are those that have been checked against the members.
	placements map[bundlePlacement]bool
}

// bundlePlacement is one value of the annotation fleetdeck/clusters in one bundle.
type bundlePlacement struct {
	bundle, value string
}

// newCollector starts a plan with what the bundles have to say. allowed is the consent that is given in advance.
func newCollector(bundles *desired.BundleSet, members *fleet.Snapshot, allowed Consent) *collector {
	c := &collector{
		plan:       newPlan(),
		members:    members,
		renders:    map[*desired.Render]bool{},
		placements: map[bundlePlacement]bool{},
	}
	c.plan.source = bundles
	c.plan.Settled = members.Complete
	c.plan.Errors = sourceProblems(members)
	for _, warning := range members.Warnings {
		c.plan.addNotice("", warning)
	}
	c.orders = bundles.Orders()
	for _, renderer := range bundles.Planned {
		c.addBundle(renderer, allowed)
		if _, err := c.orders.Of(renderer.Bundle); err != nil {
			c.broken = append(c.broken, renderer.Bundle)
			c.plan.Errors = distinct.Append(c.plan.Errors, problemsOf("", err)...)
		}
	}
	return c
}

func (c *collector) addBundle(renderer *desired.Renderer, allowed Consent) {
	plan := c.plan
	bundle := renderer.Bundle
	plan.Bundles = append(plan.Bundles, bundle.Name)
	base := renderer.FinishedBase()
	if base == nil {
		plan.Settled = false
		return
	}
	if base.Err != nil {
		c.broken = append(c.broken, bundle)
		plan.Errors = append(plan.Errors, problemsOf("", base.Err)...)
	}
	if allowed&AllowEmpty == 0 {
		plan.Errors = append(plan.Errors, problemsOf("", renderer.CheckNotEmpty())...)
	}
	c.noteUnmatched(subjectOf(bundle), bundle.Members)
	for _, override := range bundle.Overrides {
		c.noteUnmatched(subjectOf(bundle), override.Target)
	}
	c.addRender(bundle, base)
}

// subjectOf is how a notice names a bundle, which may have no name.
func subjectOf(bundle *desired.Bundle) string {
	return strings.TrimSpace("bundle " + bundle.Name)
}

// addRender takes a bundle's base or a member's render, and checks each placement that no other render has had.
func (c *collector) addRender(bundle *desired.Bundle, render *desired.Render) {
	c.renders[render] = true
	for _, value := range slices.Sorted(maps.Keys(render.Placements)) {
		placement := bundlePlacement{bundle: bundle.Name, value: value}
		if !c.placements[placement] {
			c.placements[placement] = true
			c.noteUnmatched(subjectOf(bundle), *render.Placements[value])
		}
	}
}

// noteUnmatched adds a notice for each part of a selector that matches no member.
func (c *collector) noteUnmatched(subject string, selector fleet.Selector) {
	for _, line := range c.members.Unmatched(selector) {
		c.plan.addNotice("", subject+": "+line)
	}
}

func (c *collector) addMember(member *fleet.Member, results []*diff.Result, planning bool) {
	plan := c.plan
	standing := Standing{Planning: planning, Through: plannedThrough(results)}
	standing.Failed = slices.ContainsFunc(c.broken, func(bundle *desired.Bundle) bool { return bundle.Members.Matches(member) })
	if standing.Through != "" {
		plan.noteAlias(member.Name, standing.Through)
	}
	if member.State != fleet.Ready && !planning {
		standing.Failed = true
		plan.Errors = append(plan.Errors, notReadyProblem(member))
	}
	nothingKnown := member.State != fleet.Ready || planning && len(results) == 0
	aliases := c.members.Aliases(member)
	for _, renderer := range plan.source.Planned {
		bundle := renderer.Bundle
		lacksResult := nothingKnown && bundle.Members.Matches(member)
		if lacksResult {
			plan.addFailure(member.Name, bundle.Name, cmp.Or(member.Problem(), "is not planned yet"))
		}
		isBroken := slices.Contains(c.broken, bundle) && slices.ContainsFunc(aliases, bundle.Members.Matches)
		if lacksResult || isBroken || isOnSilentAlias(bundle, results) {
			order, _ := c.orders.Of(bundle) // despite a fault, it has the dependencies that are known
			plan.addUnplanned(aliases, bundle.Name, order)
		}
	}
	for _, failure := range member.Catalog.Failures() {
		plan.addNotice(member.Name, failure)
	}
	for _, result := range results {
		c.addRender(result.Target.Bundle, result.Target.Render)
	}
	if len(results) > 0 && standing.Through == "" {
		plan.noteAbsentProtection(results[0].Target)
	}
	plan.addResults(member.Name, results, standing)
	plan.Settled = plan.Settled && !planning
}

// isOnSilentAlias reports whether a bundle selects a member's cluster only by a name that does not answer.
func isOnSilentAlias(bundle *desired.Bundle, results []*diff.Result) bool {
	if len(results) == 0 {
		return false
	}
	target := results[0].Target
	isSelectedAndSilent := func(absent fleet.AbsentAlias) bool {
		isSilent := absent.Absence == fleet.AliasDown || absent.Absence == fleet.AliasConnecting
		return isSilent && bundle.Members.Matches(absent.Member)
	}
	return slices.ContainsFunc(target.Absent, isSelectedAndSilent) && !slices.ContainsFunc(target.Aliases, bundle.Members.Matches)
}

// plannedThrough names another context for the cluster, if all of a member's bundles are planned under other names.
func plannedThrough(results []*diff.Result) string {
	plannedHere := slices.ContainsFunc(results, func(result *diff.Result) bool { return result.Target.Through == "" })
	if plannedHere || len(results) == 0 {
		return ""
	}
	return results[0].Target.Through
}

// complete adds what depends on all members. The plan has yet to be finished.
func (c *collector) complete(waves []Wave) *Plan {
	plan := c.plan
	for name, standing := range plan.Members {
		if shared, covered := plan.Members[standing.Through]; covered {
			shared.Through = standing.Through
			plan.Members[name] = shared
		}
	}
	if len(waves) > 0 {
		plan.waves = assignWaves(waves, c.members, slices.Sorted(maps.Keys(plan.Members)))
	}
	for _, wave := range waves {
		c.noteUnmatched("wave "+wave.Name, wave.Target)
	}
	var notices []string
	for render := range c.renders {
		notices = distinct.Append(notices, render.Notices...)
		plan.Kinds = distinct.Append(plan.Kinds, render.Kinds...)
	}
	slices.Sort(notices)
	for _, notice := range notices {
		plan.addNotice("", notice)
	}
	slices.SortFunc(plan.Kinds, func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) })
	return plan
}
