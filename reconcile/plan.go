package reconcile

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/fields"
	"fleetdeck/internal/kube"
	"fleetdeck/internal/printable"
)

// Action is what a change does.
type Action string

// The actions. A blocked change writes nothing.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Blocked Action = "blocked"
)

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// String gives "Deployment shop/web".
func (r Ref) String() string { return printable.Object(r.Kind, r.Namespace, r.Name) }

// Field is one difference, with the values of Secrets masked. A missing side is nil.
type Field struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
	// Owner names the other managers that would lose the field.
	Owner string `json:"owner,omitempty"`
}

// Change is one row of a plan: the same change to one object on one or more members.
type Change struct {
	// ID is the same for an equal change in a later plan of this process. It is not for storing.
	ID string
	Ref
	Action  Action
	Bundle  string
	Members []string
	Fields  []Field
	// Reason says why a change is blocked, or what else there is to know about it.
	Reason string
	// Warnings are the server's, such as deprecations.
	Warnings []string
	// Needs is set on a change that is blocked only for want of consent. With it, the change would be Held.
	Needs Consent
	Held  Action

	steps []step // one for each of Members
}

// step is an operation with its member and bundle.
type step struct {
	*operation
	unit *unit
}

// Only returns the change for some of its members.
func (c *Change) Only(members ...string) *Change {
	part := *c
	part.Members, part.steps = nil, nil
	chosen := sets.New(members...)
	for i, name := range c.Members {
		if chosen.Has(name) {
			part.Members, part.steps = append(part.Members, name), append(part.steps, c.steps[i])
		}
	}
	return &part
}

// YAML returns the whole object on one member before and after the change, masked.
// A side on which the object does not exist is empty.
func (c *Change) YAML(member string) (before, after string) {
	i := slices.Index(c.Members, member)
	if i < 0 {
		return "", ""
	}
	return yamlOf(c.steps[i].before), yamlOf(c.steps[i].after)
}

func yamlOf(encoded []byte) string {
	object, err := kube.Decode(encoded)
	if err != nil {
		return ""
	}
	return fields.YAML(object.Object)
}

// Problem is a fault of a member, or with no Member of a bundle or a source.
type Problem struct {
	Member  string `json:"cluster"`
	Message string `json:"message"`
}

// String puts the member before the message.
func (p Problem) String() string {
	if p.Member == "" {
		return p.Message
	}
	return p.Member + ": " + p.Message
}

// Standing is where a member stands in a plan.
type Standing struct {
	// Planning is true while its changes are missing or may be out of date.
	Planning bool
	// Failed is true if any part of it could not be planned.
	Failed  bool
	Changes int
	// Protected is true if writing to it needs AllowProtected.
	Protected bool
	// Through names another context for the same cluster, under which its changes are listed.
	Through string
}

// InSync is true only for a member that is known to need nothing.
func (s Standing) InSync() bool { return !s.Planning && !s.Failed && s.Changes == 0 }

// Plan is how the fleet differs from a Spec at one moment. It must not be changed.
type Plan struct {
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

	units    []*unit
	waves    []wave
	failures map[string]failure
	allowed  Consent
	// undoes names the run that the plan reverses.
	undoes string
	// fixedCommit is set where the manifests are not the ones on disk.
	fixedCommit *string
}

// failure is why some bundles could not be planned on a member.
type failure struct {
	Bundles []string `json:"bundles"`
	Cause   string   `json:"cause"`
}

func (p *Plan) fail(member, cause string, bundles ...string) {
	if p.failures == nil {
		p.failures = map[string]failure{}
	}
	p.failures[member] = failure{append(slices.Clip(p.failures[member].Bundles), bundles...), cause}
}

func (p *Plan) addUnits(member *fleet.Member, units []*unit, standing Standing) {
	for _, u := range units {
		standing.Changes, standing.Protected = standing.Changes+len(u.operations), standing.Protected || u.protected()
		if u.err != nil {
			standing.Failed = true
			p.Errors = append(p.Errors, problems(member.Name, u.err)...)
			p.fail(member.Name, u.err.Error(), u.name())
		}
		for _, notice := range u.notices {
			p.Notices = append(p.Notices, Problem{member.Name, notice})
		}
	}
	p.Members[member.Name], p.units = standing, append(p.units, units...)
}

// Waves returns the members of changes in the order in which a run would reach them, all Queued.
func (p *Plan) Waves(changes []*Change) []Stop {
	left := sets.New[string]()
	for _, c := range changes {
		left.Insert(c.Members...)
	}
	var stops []Stop
	for _, w := range append(slices.Clip(p.waves), wave{members: sets.List(left)}) {
		for _, name := range w.members {
			if left.Has(name) {
				stops = append(stops, Stop{w.Name, name, Queued})
				left.Delete(name)
			}
		}
	}
	return stops
}

// groupAll turns the units' operations into rows.
func (p *Plan) groupAll(allowed Consent) *Plan {
	p.allowed = allowed
	p.Changes = group(p.units, allowed, func(u *unit) []*operation { return u.operations })
	p.HandEdits = group(p.units, allowed, func(u *unit) []*operation { return u.handEdits })
	return p
}

// group makes one row of equal operations.
func group(units []*unit, allowed Consent, of func(*unit) []*operation) []*Change {
	type identity struct {
		bundle, version, reason string
		key
		action Action
		change digest
	}
	rows := map[identity]*Change{}
	notes := map[*Change][]string{}
	var changes []*Change
	for _, u := range units {
		for _, op := range of(u) {
			id := identity{u.name(), op.resource.Version, op.reason + op.outdated, op.key, op.action, op.change}
			c := rows[id]
			if c == nil {
				sum := digestOf(id.bundle, id.version, id.reason, id.key, id.action, id.change, op.byHand)
				c = &Change{ID: hex.EncodeToString(sum[:]), Ref: op.ref(), Action: op.action, Bundle: id.bundle, Fields: slices.Clone(op.fields), Reason: op.reason}
				if c.Needs = op.needs &^ allowed; c.Needs != 0 {
					c.Action, c.Held, c.Reason = Blocked, op.action, op.refusal(c.Needs)
				}
				if op.outdated != "" {
					c.Reason = "stale: " + op.outdated
				}
				rows[id], changes = c, append(changes, c)
			}
			c.Members, c.steps = append(c.Members, u.member.Name), append(c.steps, step{op, u})
			c.Warnings = addMissing(c.Warnings, op.warnings...)
			if len(op.notes) > 0 {
				notes[c] = addMissing(notes[c], op.notes...)
			}
			for i, field := range op.fields {
				if field.Owner != "" && field.Owner != c.Fields[i].Owner {
					c.Fields[i].Owner = sentence(", ", addMissing(strings.Split(c.Fields[i].Owner, ", "), strings.Split(field.Owner, ", ")...)...)
				}
			}
		}
	}
	for c, texts := range notes {
		c.Reason = sentence("; ", append([]string{c.Reason}, texts...)...)
	}
	slices.SortFunc(changes, func(a, b *Change) int {
		return cmp.Or(strings.Compare(a.Bundle, b.Bundle), compareKeys(a.steps[0].key, b.steps[0].key),
			cmp.Compare(len(b.Members), len(a.Members)), strings.Compare(a.Members[0], b.Members[0]))
	})
	return changes
}

func addMissing[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// sentence joins the parts that are not empty.
func sentence(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// problems makes one Problem of each error that err joins.
func problems(member string, err error) []Problem {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if err == nil {
			return nil
		}
		return []Problem{{member, err.Error()}}
	}
	var all []Problem
	for _, part := range joined.Unwrap() {
		all = append(all, problems(member, part)...)
	}
	return all
}

func sortProblems(all []Problem) []Problem {
	seen := map[Problem]bool{}
	all = slices.DeleteFunc(all, func(p Problem) bool {
		twice := seen[p]
		seen[p] = true
		return twice
	})
	slices.SortStableFunc(all, func(a, b Problem) int { return strings.Compare(a.Member, b.Member) })
	return all
}
