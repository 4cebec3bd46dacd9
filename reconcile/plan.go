package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/planfile"
)

// maxMembersNamed is how many members a warning names.
const maxMembersNamed = 5

// Standing is where a member stands in a plan.
type Standing struct {
	// Planning is true while its changes are missing or may be out of date.
	Planning bool
	// Failed is true if any part of it could not be planned.
	Failed  bool
	Changes int
	// HandEdits counts the objects that have fields added by hand. Those are not pending.
	HandEdits int
	// Protected is true if writing to it needs AllowProtected.
	Protected bool
	// Through names another context for the same cluster, under which its changes are listed.
	Through string
}

// InSync is true only for a member that is known to need nothing. It may have hand edits.
func (s Standing) InSync() bool { return !s.Planning && !s.Failed && s.Changes == 0 }

// Plan is how the fleet differs from a Spec at one moment. It must not be changed.
type Plan struct {
	// Revision counts the plans of one Live.
	Revision uint64
	// Bundles names those that are planned; one without a name is "".
	Bundles []string
	Changes []*Change
	// HandEdits are not pending. Each would, if approved, remove fields that a person added.
	HandEdits []*Change
	// Members has an entry for each member that the plan covers.
	Members map[string]Standing
	// Errors make the plan incomplete. Notices do not.
	Errors  []Problem
	Notices []Problem
	// Kinds are those that the manifests use.
	Kinds []schema.GroupVersionKind
	// Settled is true when no member is still being planned.
	Settled bool
	// Suspended says why a live plan takes no approvals just now.
	Suspended string

	// source is the newest reading of the files. A member that is still planning has results of an older one.
	source  *desired.BundleSet
	results []*diff.Result
	waves   []assignedWave
	// healthRules has those that the plan was made with. A gate takes from it for the kinds that the engine has no rule for.
	healthRules *discovery.Registry
	// failures are by member.
	failures map[string]planfile.Failure
	// unplanned has, by member, the bundles whose changes on its cluster are not known, under whichever name of it.
	unplanned map[string][]planfile.UnplannedBundle
	// allowed is the consent that the changes were shown with.
	allowed Consent
	// undoes names the run that the plan reverses.
	undoes string
	// verb is set on the plan of a restart or a scale.
	verb string
	// fixedCommit is set where the manifests are not the ones on disk.
	fixedCommit *string
}

// assignedWave is a Wave with the names of its members. Its own name is never empty.
type assignedWave struct {
	Wave
	members []string
}

func newPlan() *Plan {
	return &Plan{
		Members:     map[string]Standing{},
		healthRules: &discovery.Registry{},
		failures:    map[string]planfile.Failure{},
		unplanned:   map[string][]planfile.UnplannedBundle{},
	}
}

// Waves returns the members of changes in the order in which a run would reach them, all Queued.
func (p *Plan) Waves(changes []*Change) []Stop {
	remaining := membersOf(changes)
	inNoWave := assignedWave{members: sets.List(remaining)}
	var stops []Stop
	for _, wave := range append(slices.Clip(p.waves), inNoWave) {
		for _, name := range wave.members {
			if remaining.Has(name) {
				stops = append(stops, Stop{Wave: wave.Name, Member: name, Phase: Queued})
				remaining.Delete(name)
			}
		}
	}
	return stops
}

// Order returns the bundles of changes, and those that they wait for, in the order in which each member
// gets them. It is empty if DependsOn puts none of them after another.
func (p *Plan) Order(changes []*Change) []OrderedBundle { return orderBundles(changes) }

// Hooks returns the Helm hooks that a run of the changes would create, in the order in which it would run them.
// A hook that several members have is listed once.
func (p *Plan) Hooks(changes []*Change) []Hook { return listHooks(changes) }

func membersOf(changes []*Change) sets.Set[string] {
	members := sets.New[string]()
	for i, change := range changes {
		if i == 0 || !slices.Equal(change.Members, changes[i-1].Members) { // most changes of a plan have the same
			members.Insert(change.Members...)
		}
	}
	return members
}

// ConsentFor returns all that an operator has to confirm to write changes: what each
// of them needs, and AllowProtected if any of their members is protected.
func (p *Plan) ConsentFor(changes []*Change) Consent {
	var consent Consent
	for _, change := range changes {
		consent |= change.Needs
	}
	for name := range membersOf(changes) {
		if p.Members[name].Protected {
			consent |= AllowProtected
		}
	}
	return consent
}

// Sweeps returns warnings of mass deletes. There is one for each bundle of which the plan deletes all or most objects on
// a member, if changes include any of those deletes. The cause is often a wrong name, namespace or folder, so a front end
// should ask for a separate confirmation. The warnings for the whole plan are also the first of Notices.
func (p *Plan) Sweeps(changes []*Change) []string {
	type sweep struct{ bundle, amount, advice string }
	members := map[sweep]sets.Set[string]{}
	for _, change := range changes {
		for _, op := range change.operations {
			if op.result.Sweep == "" || change.unblockedAction() != Delete {
				continue
			}
			found := sweep{bundle: change.Bundle, amount: op.result.Sweep}
			if !op.Removal.IsUninstall() {
				found.advice = "; check the bundle's name, namespace, folder and clusters"
			}
			if members[found] == nil {
				members[found] = sets.New[string]()
			}
			members[found].Insert(op.member())
		}
	}
	var warnings []string
	for found, names := range members {
		const warning = "bundle %s: the plan deletes %s that it holds on %s%s"
		members := printable.FirstFew(sets.List(names), maxMembersNamed)
		warnings = append(warnings, fmt.Sprintf(warning, found.bundle, found.amount, members, found.advice))
	}
	slices.Sort(warnings)
	return warnings
}

// Propose works out which of the chosen changes can be written, and returns their Approval for the operator to confirm.
// It writes nothing. It leaves out:
//   - blocked changes, the changes that depend on them, and all deletes on their members;
//   - a part of a Helm release, unless all of the release is chosen;
//   - unless includeHeld is true, changes that only lack consent, and deletes of objects that a workload still uses.
func (p *Plan) Propose(chosen []*Change, includeHeld bool) Proposal {
	proposal := selectChanges(chosen, includeHeld)
	noteStillUsed(&proposal, p.Changes, !includeHeld)
	blockIncomplete(&proposal)
	proposal.Approval.Plan = p
	proposal.Approval.Allow = p.ConsentFor(proposal.Approval.Changes)
	return proposal
}

// Save returns the plan as a file's content. It holds no credential and no value of a Secret.
func (p *Plan) Save() ([]byte, error) { return encodePlan(p) }

// commit names those of the files from which some of the plan's changes come. Bundles may have been read at different commits.
func (p *Plan) commit(changes []*Change) string {
	if p.fixedCommit != nil {
		return *p.fixedCommit
	}
	type reading struct {
		source *desired.BundleSet
		bundle *desired.Bundle
	}
	asked := map[reading]bool{}
	var commits []string
	for _, result := range p.resultsBehind(changes) {
		if files := (reading{source: result.Target.Source, bundle: result.Target.Bundle}); !asked[files] {
			asked[files] = true
			commits = distinct.Append(commits, result.Target.Commit())
		}
	}
	return printable.Join(" ", commits...)
}

// resultsBehind returns the results that some changes come from, or all of them if there is no change.
func (p *Plan) resultsBehind(changes []*Change) []*diff.Result {
	if len(changes) == 0 {
		return p.results
	}
	var results []*diff.Result
	for _, change := range changes {
		for _, op := range change.operations {
			results = append(results, op.result)
		}
	}
	return results
}

// The methods below build a plan, before anyone else sees it.

// addResults adds one member, and completes its standing from its results.
func (p *Plan) addResults(member string, results []*diff.Result, standing Standing) {
	for _, result := range results {
		standing.Changes += len(result.Operations)
		standing.HandEdits += len(result.HandEdits)
		standing.Protected = standing.Protected || result.Target.Protected()
		if result.Err != nil {
			standing.Failed = true
			p.Errors = append(p.Errors, problemsOf(member, result.Err)...)
			p.addFailure(member, result.Target.Bundle.Name, result.Err.Error())
			p.addUnplanned(result.Target.Aliases, result.Target.Bundle.Name, result.Target.Order)
		}
		for _, notice := range result.Notices {
			p.addNotice(member, notice)
		}
	}
	p.Members[member] = standing
	p.results = append(p.results, results...)
}

// addFailure notes that a bundle could not be planned on a member, so that a wave does not take the member for sound.
func (p *Plan) addFailure(member, bundle, cause string) {
	bundles := append(slices.Clip(p.failures[member].Bundles), bundle)
	p.failures[member] = planfile.Failure{Bundles: bundles, Cause: cause}
}

// addUnplanned notes that a bundle's changes are not known on a cluster, so that nothing goes there that comes after them.
func (p *Plan) addUnplanned(aliases []*fleet.Member, bundle string, order object.BundleOrder) {
	for _, alias := range aliases {
		p.unplanned[alias.Name] = append(p.unplanned[alias.Name], planfile.UnplannedBundle{Bundle: bundle, Order: order})
	}
}

func (p *Plan) addNotice(member, message string) {
	p.Notices = append(p.Notices, Problem{Member: member, Message: message})
}

func (p *Plan) noteAlias(member, through string) {
	p.addNotice(member, "is the same cluster as "+through+", and is planned once, under that name")
}

// noteAbsentProtection explains a protection that the operator cannot see on any name that is at hand.
func (p *Plan) noteAbsentProtection(target *desired.Target) {
	if slices.ContainsFunc(target.Aliases, func(alias *fleet.Member) bool { return alias.Protected }) {
		return
	}
	for _, absent := range target.Absent {
		if absent.Member.Protected {
			const protected = "is protected as context %q, which may be another name for this cluster, and %s"
			p.addNotice(target.Member.Name, fmt.Sprintf(protected, absent.Member.Name, absent.Absence))
		}
	}
}

// finish orders what was added, and groups the operations into changes. That is the costly part of building a plan.
func (p *Plan) finish(allowed Consent) *Plan {
	slices.SortStableFunc(p.results, func(a, b *diff.Result) int {
		return strings.Compare(a.Target.Member.Name, b.Target.Member.Name)
	})
	p.Errors = sortProblems(p.Errors)
	p.Notices = sortProblems(p.Notices)
	p.allowed = allowed
	p.Changes = groupOperations(p.results, allowed, func(result *diff.Result) []*diff.Operation { return result.Operations })
	p.HandEdits = groupOperations(p.results, allowed, func(result *diff.Result) []*diff.Operation { return result.HandEdits })
	for _, warning := range slices.Backward(p.Sweeps(p.Changes)) {
		p.Notices = slices.Insert(p.Notices, 0, Problem{Message: warning})
	}
	return p
}
