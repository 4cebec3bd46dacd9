package reconcile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/apply"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
)

// Action is what a change does: "create", "update", "replace", "delete" or "blocked".
type Action string

// The actions. A blocked change writes nothing.
const (
	Create  Action = Action(object.Create)
	Update  Action = Action(object.Update)
	Replace Action = Action(object.Replace)
	Delete  Action = Action(object.Delete)
	Blocked Action = Action(object.Blocked)
)

// Consent is a set of dangers that have to be confirmed apart from the change itself.
type Consent uint

// The dangers.
const (
	// AllowEmpty deletes the objects of a bundle that has no manifests left.
	AllowEmpty Consent = Consent(object.AllowEmpty)
	// AllowCascade deletes a Namespace, a CRD or a volume with all that is in it, or an object that takes one along.
	AllowCascade Consent = Consent(object.AllowCascade)
	// AllowReplace deletes and creates an object whose immutable fields differ.
	AllowReplace Consent = Consent(object.AllowReplace)
	// AllowAdopt changes an object that belongs to another tool or bundle.
	AllowAdopt Consent = Consent(object.AllowAdopt)
	// AllowProtected writes to a protected member. Planning needs none.
	AllowProtected Consent = Consent(object.AllowProtected)
)

// String names the flags that give the consent.
func (c Consent) String() string { return object.Consent(c).String() }

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// String gives "Deployment shop/web".
func (r Ref) String() string { return printable.Object(r.Kind, r.Namespace, r.Name) }

func refOf(address object.Address) Ref {
	apiVersion := address.Resource.GroupVersion().String()
	return Ref{APIVersion: apiVersion, Kind: address.Kind, Namespace: address.Namespace, Name: address.Name}
}

func refsOf(addresses []object.Address) []Ref {
	var refs []Ref
	for _, address := range addresses {
		refs = append(refs, refOf(address))
	}
	return refs
}

// Field is one difference, with the values of Secrets masked. A missing side is nil.
type Field struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
	// Owner names the other field managers that would lose the field.
	Owner string `json:"owner,omitempty"`
}

// Change is exactly the same change to one object on one or more members.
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
	// Takes are the objects that go with a delete or a replace, or with an update that scales a StatefulSet down,
	// on any of Members.
	Takes []Ref
	// Warnings are the server's, such as deprecations.
	Warnings []string
	// Needs is the consent that is missing, on a change that is blocked for no other reason.
	Needs Consent
	// Held is the action that runs once that consent is given.
	Held Action
	// HiddenID stands for the values that are masked in the change, such as those of a Secret. Two changes whose diffs
	// look the same differ in those values if their HiddenIDs differ. It is empty if nothing is masked.
	// It is only for comparing within this process, and not for storing or showing.
	HiddenID string

	// operations has one for each of Members. It is nil in a Change that no plan made.
	operations []plannedOperation
}

// plannedOperation is an operation with the result, and so the member and bundle, that it is part of.
type plannedOperation struct {
	*diff.Operation
	result *diff.Result
}

func (op plannedOperation) member() string { return op.result.Target.Member.Name }

// Only returns the change for some of its members.
func (c *Change) Only(members ...string) *Change {
	chosen := sets.New(members...).Intersection(sets.New(c.Members...))
	part := *c
	part.Members = slices.DeleteFunc(slices.Clone(c.Members), func(name string) bool { return !chosen.Has(name) })
	if c.operations != nil {
		part.operations = slices.DeleteFunc(slices.Clone(c.operations), func(op plannedOperation) bool {
			return !chosen.Has(op.member())
		})
		cascade := part.cascade()
		part.Takes = refsOf(cascade.Addresses())
		if len(part.operations) > 0 && c.Reason == c.explain(c.cascade()) { // a proposal may have given it another reason
			part.Reason = part.explain(cascade)
		}
	}
	return &part
}

// YAML returns the whole object on one member before and after the change, masked.
// A side on which the object does not exist is empty.
func (c *Change) YAML(member string) (before, after string) {
	encodedBefore, encodedAfter := c.JSON(member)
	return yamlOf(encodedBefore), yamlOf(encodedAfter)
}

// JSON returns what YAML does, as JSON. The bytes must not be changed.
func (c *Change) JSON(member string) (before, after json.RawMessage) {
	op, isPlanned := c.operationOn(member)
	if !isPlanned {
		return nil, nil
	}
	return op.Before, op.After
}

// OverrideVars returns the variables that the overrides of the change's bundle give a member. They win over its own.
func (c *Change) OverrideVars(member string) map[string]fleet.Variable {
	op, isPlanned := c.operationOn(member)
	if !isPlanned {
		return nil
	}
	return op.result.Target.OverrideVars()
}

func (c *Change) operationOn(member string) (op plannedOperation, isPlanned bool) {
	i := slices.IndexFunc(c.operations, func(op plannedOperation) bool { return op.member() == member })
	if i < 0 {
		return plannedOperation{}, false
	}
	return c.operations[i], true
}

// asApproved returns the change for the members that it lists now. It refuses one that says anything else than its plan did.
func (c *Change) asApproved() (*Change, error) {
	if c.operations == nil {
		return nil, fmt.Errorf("%s: the change comes from no plan", c.Ref)
	}
	planned := make([]string, len(c.operations))
	for i, op := range c.operations {
		planned[i] = op.member()
	}
	if len(planned) > 0 && !c.describes(c.operations[0].Operation) {
		return nil, fmt.Errorf("%s: the change has been edited since it was planned; only its members may be narrowed", c.Ref)
	}
	if slices.Equal(c.Members, planned) {
		return c, nil
	}
	if unplanned := sets.New(c.Members...).Delete(planned...); unplanned.Len() > 0 {
		return nil, fmt.Errorf("%s: the change was not planned for %s", c.Ref, strings.Join(sets.List(unplanned), ", "))
	}
	narrowed := *c
	narrowed.Members = planned
	return narrowed.Only(c.Members...), nil
}

// describes reports whether the change has the object, the action and the diff of an operation.
func (c *Change) describes(op *diff.Operation) bool {
	sameFields := slices.EqualFunc(c.Fields, op.Fields, func(shown Field, planned object.Field) bool {
		return shown.Path == planned.Path && bytes.Equal(shown.From, planned.From) && bytes.Equal(shown.To, planned.To)
	})
	return sameFields && c.Ref == refOf(op.Address) && c.unblockedAction() == Action(op.Action)
}

// cascade returns what the change takes along on its members, or nil.
func (c *Change) cascade() *diff.Cascade {
	var cascades []*diff.Cascade
	for _, op := range c.operations {
		if op.Cascade != nil {
			cascades = append(cascades, op.Cascade)
		}
	}
	return diff.JoinCascades(cascades)
}

func yamlOf(encoded []byte) string {
	decoded, err := kube.Decode(encoded)
	if err != nil {
		return ""
	}
	return fields.YAML(decoded.Object)
}

// unblockedAction is what the change does once it has all consent. It is Blocked for one that consent would not help.
func (c *Change) unblockedAction() Action { return cmp.Or(c.Held, c.Action) }

// holdsBackDeletes reports whether the deletes on the change's members rest on it.
func (c *Change) holdsBackDeletes() bool {
	if len(c.operations) == 0 { // the change comes from no plan of this engine
		return c.unblockedAction() != Delete
	}
	return apply.HoldsBackDeletes(c.operations[0].Operation)
}

// summarise gathers what may differ between the members of the change.
func (c *Change) summarise() {
	for _, op := range c.operations {
		c.Warnings = distinct.Append(c.Warnings, op.Warnings...)
		for i, field := range op.Fields {
			c.Fields[i].Owner = joinManagers(c.Fields[i].Owner, field.Owner)
		}
	}
	cascade := c.cascade()
	c.Takes = refsOf(cascade.Addresses())
	c.Reason = c.explain(cascade)
}

// explain gives the reason of the change's operations, with what they take along and their notes.
func (c *Change) explain(cascade *diff.Cascade) string {
	var notes diff.Notes
	for _, op := range c.operations {
		notes.Add(op.member(), op.Operation)
	}
	first := c.operations[0]
	reason := first.Explain(cascade, object.Consent(c.Needs))
	if first.StaleBecause != "" {
		reason = "stale: " + first.StaleBecause
	}
	return printable.Join("; ", reason, notes.String())
}

// joinManagers joins two values of Field.Owner.
func joinManagers(known, more string) string {
	if more == "" || more == known {
		return known
	}
	return printable.Join(", ", distinct.Append(strings.Split(known, ", "), strings.Split(more, ", ")...)...)
}

// changeIdentity is all that operations must have in common to be one Change.
type changeIdentity struct {
	bundle, version, reason string
	key                     object.Key
	action                  object.Action
	shown                   object.Digest
}

// groupOperations makes one Change of equal operations. operationsOf picks them from a result.
func groupOperations(results []*diff.Result, allowed Consent, operationsOf func(*diff.Result) []*diff.Operation) []*Change {
	byIdentity := map[changeIdentity]*Change{}
	var changes []*Change
	for _, result := range results {
		for _, op := range operationsOf(result) {
			id := changeIdentity{
				bundle:  result.Target.Bundle.Name,
				version: op.Resource.Version,
				reason:  op.Reason + op.StaleBecause,
				key:     op.Key,
				action:  op.Action,
				shown:   op.ShownDigest,
			}
			change := byIdentity[id]
			if change == nil {
				change = newChange(id, op, allowed)
				byIdentity[id] = change
				changes = append(changes, change)
			}
			change.Members = append(change.Members, result.Target.Member.Name)
			change.operations = append(change.operations, plannedOperation{Operation: op, result: result})
		}
	}
	for _, change := range changes {
		change.summarise()
	}
	slices.SortFunc(changes, compareChanges)
	return changes
}

// newChange has no members yet.
func newChange(id changeIdentity, op *diff.Operation, allowed Consent) *Change {
	change := &Change{
		ID:     object.DigestOf(id.bundle, id.version, id.reason, id.key, id.action, id.shown, op.RemovesHandEdits).Hex(),
		Ref:    refOf(op.Address),
		Action: Action(op.Action),
		Bundle: id.bundle,
		Needs:  Consent(op.Needs) &^ allowed,
	}
	for _, field := range op.Fields {
		change.Fields = append(change.Fields, Field(field))
	}
	if op.HiddenDigest != (object.Digest{}) {
		change.HiddenID = op.HiddenDigest.Hex()
	}
	if change.Needs != 0 {
		change.Held = change.Action
		change.Action = Blocked
	}
	return change
}

// compareChanges orders by bundle and object. Of the changes to one object, that with the most members is first.
func compareChanges(a, b *Change) int {
	return cmp.Or(
		strings.Compare(a.Bundle, b.Bundle),
		object.CompareKeys(a.operations[0].Key, b.operations[0].Key),
		cmp.Compare(len(b.Members), len(a.Members)),
		strings.Compare(a.Members[0], b.Members[0]),
	)
}
