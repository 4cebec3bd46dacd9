package reconcile

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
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
		if !chosen.Has(name) {
			continue
		}
		if part.Members = append(part.Members, name); c.steps != nil { // one that no plan made has none
			part.steps = append(part.steps, c.steps[i])
		}
	}
	return &part
}

// YAML returns the whole object on one member before and after the change, masked.
// A side on which the object does not exist is empty.
func (c *Change) YAML(member string) (before, after string) {
	i := slices.Index(c.Members, member)
	if i < 0 || c.steps == nil {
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

	spec     *loaded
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
