package discovery

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/printable"
)

// Health is how a workload is doing at its newest generation.
type Health string

// The values of Health.
const (
	Healthy       Health = "healthy"
	Progressing   Health = "progressing"
	Failed        Health = "failed"
	HealthUnknown Health = "unknown"
)

// Workload is what an Accessor reads from an object.
type Workload struct {
	Desired, Ready, Updated int64
	// Images are sorted.
	Images []string
	Health Health
	// Reason says why it is not healthy.
	Reason string
	// Paused is true if it is progressing, and will not go on until someone resumes it.
	Paused bool
	// Note says what an operator should know of it although it is healthy.
	Note string
}

// Accessor reads the workloads of one kind.
type Accessor interface {
	// Watchable reports whether the kind can be watched. If not, it is listed from time to time.
	Watchable() bool
	Read(*unstructured.Unstructured) Workload
}

// Registry holds an Accessor for each kind of workload, and the health rules of any kinds. It is safe from many goroutines.
type Registry struct {
	mu        sync.RWMutex
	accessors map[schema.GroupVersionKind]Accessor
	rules     map[schema.GroupVersionKind]*HealthRule
}

// NewRegistry returns a Registry with the built-in kinds. The zero Registry has none.
func NewRegistry() *Registry { return &Registry{accessors: builtInAccessors()} }

// Register adds a kind, or replaces its accessor.
func (r *Registry) Register(gvk schema.GroupVersionKind, accessor Accessor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.accessors == nil {
		r.accessors = map[schema.GroupVersionKind]Accessor{}
	}
	r.accessors[gvk] = accessor
}

// Delete removes a kind.
func (r *Registry) Delete(gvk schema.GroupVersionKind) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.accessors, gvk)
}

// SetHealthRules replaces all health rules. A rule overrules its kind's accessor, and makes no kind a workload.
func (r *Registry) SetHealthRules(rules map[schema.GroupVersionKind]*HealthRule) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rules = maps.Clone(rules)
}

// HealthRuleKinds returns the kinds that have a rule, in order.
func (r *Registry) HealthRuleKinds() []schema.GroupVersionKind {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(r.rules), compareKinds)
}

// HealthRule returns the rule for a kind, or else one for another version of it, or else nil.
func (r *Registry) HealthRule(gvk schema.GroupVersionKind) *HealthRule {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if rule := r.rules[gvk]; rule != nil {
		return rule
	}
	for _, other := range slices.SortedFunc(maps.Keys(r.rules), compareKinds) {
		if other.GroupKind() == gvk.GroupKind() {
			return r.rules[other]
		}
	}
	return nil
}

// Kinds lists the registered kinds, sorted.
func (r *Registry) Kinds() []schema.GroupVersionKind {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(r.accessors), compareKinds)
}

// KindError says why a kind cannot be used. The lists hold names of members, sorted.
type KindError struct {
	Kind          schema.GroupVersionKind
	NotRegistered bool
	NotServed     []string
	Unknown       []string
	// NotWatchable is set by Watchables only.
	NotWatchable bool
}

// maxNamesShown is how many members a message names before it counts the rest.
const maxNamesShown = 5

func (e *KindError) Error() string {
	var reasons []string
	if e.NotRegistered {
		reasons = append(reasons, "is not registered")
	}
	if e.NotWatchable {
		reasons = append(reasons, "cannot be watched")
	}
	if len(e.NotServed) > 0 {
		reasons = append(reasons, "is not served by "+printable.FirstFew(e.NotServed, maxNamesShown))
	}
	if len(e.Unknown) > 0 {
		reasons = append(reasons, "is unknown on "+printable.FirstFew(e.Unknown, maxNamesShown))
	}
	return Name(e.Kind) + " " + strings.Join(reasons, ", and ")
}

// Get returns a kind's accessor if all of members serve it, and otherwise a *KindError.
// Pass the catalogs of the fleet, of its hubs, or none.
func (r *Registry) Get(gvk schema.GroupVersionKind, members Catalogs) (Accessor, error) {
	r.mu.RLock()
	accessor := r.accessors[gvk]
	r.mu.RUnlock()
	fault := &KindError{Kind: gvk, NotRegistered: accessor == nil}
	if accessor == nil {
		return nil, fault
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		switch members[name].Support(gvk) {
		case Unknown:
			fault.Unknown = append(fault.Unknown, name)
		case Absent, OtherVersion:
			fault.NotServed = append(fault.NotServed, name)
		}
	}
	if len(fault.Unknown)+len(fault.NotServed) > 0 {
		return nil, fault
	}
	return accessor, nil
}

// Watchables lists the registered kinds that all of members serve and can watch,
// and gives a *KindError for each of the others.
func (r *Registry) Watchables(members Catalogs) (kinds []schema.GroupVersionKind, leftOut []error) {
	for _, gvk := range r.Kinds() {
		accessor, err := r.Get(gvk, members)
		if err != nil {
			leftOut = append(leftOut, err)
			continue
		}
		watchable := accessor.Watchable()
		for _, catalog := range members {
			kind, _ := catalog.Kind(gvk)
			watchable = watchable && kind.Can("watch")
		}
		if watchable {
			kinds = append(kinds, gvk)
		} else {
			leftOut = append(leftOut, &KindError{Kind: gvk, NotWatchable: true})
		}
	}
	return kinds, leftOut
}
