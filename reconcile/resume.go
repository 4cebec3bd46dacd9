package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// SavedPlan is a file that Plan.Save wrote.
type SavedPlan struct {
	// Stdin is the manifests again, for a plan whose Secrets came from standard input.
	Stdin []byte

	file planFile
}

// ReadPlan refuses a file that is damaged or newer than this release.
func ReadPlan(content []byte) (*SavedPlan, error) {
	saved := &SavedPlan{}
	err := json.Unmarshal(content, &saved.file)
	if saved.file.Kind != savedKind {
		return nil, errors.New("is not a whole plan that `fleetdeck plan --out` wrote")
	}
	if err := checkVersion(strconv.Itoa(saved.file.Version), savedVersion); err != nil {
		return nil, err
	}
	for _, u := range saved.file.Units {
		for _, op := range u.Operations {
			if _, fault := kube.Decode(saved.file.Objects[op.Object]); fault != nil && op.Action != Blocked && op.Removal == "" {
				err = fmt.Errorf("the manifest of %s is missing", op.key)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	return saved, nil
}

// Members names those that the plan needs.
func (s *SavedPlan) Members() []string {
	var names []string
	for _, u := range s.file.Units {
		names = append(names, u.Member)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// resumption is one reading of a saved plan against the fleet.
type resumption struct {
	*SavedPlan
	engine *Engine

	mu        sync.Mutex
	sealer    *sealer
	renderers map[digest]*renderer
}

// Resume checks a saved plan against the fleet. Each change that would no longer be
// exactly as saved says so in its Reason, and ends as Stale if it is approved.
func (e *Engine) Resume(ctx context.Context, saved *SavedPlan) (*Plan, error) {
	snapshot, err := e.fleet.Settled(ctx)
	if err != nil {
		return nil, err
	}
	file := saved.file
	plan := &Plan{Members: map[string]Standing{}, Settled: true, fixedCommit: &file.Commit, failures: map[string]failure{}}
	for _, problem := range file.Errors {
		plan.Errors = append(plan.Errors, Problem{problem.Member, "when the plan was made: " + problem.Message})
	}
	for name, f := range file.Failures {
		plan.failures[name] = f
	}
	for _, w := range file.Waves {
		plan.waves = append(plan.waves, wave{Wave{Name: w.Name, Batch: w.Batch, Percent: w.Percent, Timeout: w.Timeout, Soak: w.Soak}, w.Members})
	}
	r := &resumption{SavedPlan: saved, engine: e, sealer: newSealer(file.Salt), renderers: map[digest]*renderer{}}
	var mu sync.Mutex
	async.Each(saved.Members(), e.options.Concurrency, func(name string) {
		member, units := r.member(ctx, snapshot, name)
		mu.Lock()
		defer mu.Unlock()
		plan.addUnits(member, units, Standing{})
		for _, u := range units {
			plan.Bundles = addMissing(plan.Bundles, u.name())
		}
	})
	if len(plan.Bundles) == 0 {
		plan.Bundles = []string{""}
	}
	return plan.finish(e.options.Allow | file.Allow&^AllowProtected), ctx.Err()
}

func (r *resumption) member(ctx context.Context, snapshot *fleet.Snapshot, name string) (*fleet.Member, []*unit) {
	member := snapshot.Member(name)
	var units []*unit
	var foundations []key
	saved := slices.DeleteFunc(slices.Clone(r.file.Units), func(u savedUnit) bool { return u.Member != name })
	for _, from := range saved {
		u := &unit{member: member, targeted: !from.Left, wasProtected: from.Protected, bundle: &Bundle{Name: from.Bundle, StateNamespace: from.StateNamespace}}
		switch {
		case member == nil:
			u.member, u.err = &fleet.Member{Name: name}, errors.New("is in the plan, but not among the clusters that were given")
		case member.State != fleet.Ready:
			u.err = errors.New(member.Problem())
		case hashedIdentity(r.file.Salt, member.Identity) != from.Identity:
			u.err = errors.New("is refused: this name leads to another cluster than the one that was planned")
		default:
			u.aliases = snapshot.Aliases(member)
		}
		for _, op := range from.Operations {
			w := r.want(op)
			w.awaitsCRD, u.wants = w.awaitsCRD && u.member.Catalog.Support(w.gvk()) != discovery.Served, append(u.wants, w)
		}
		units, foundations = append(units, u), append(foundations, foundationsOf(u.wants)...)
	}
	for i, u := range units {
		if u.foundations = foundations; u.err == nil {
			u.err = r.check(ctx, u, saved[i])
		}
	}
	return units[0].member, units
}

func (a savedAddress) want() *want {
	return &want{key: a.key, resource: schema.GroupVersionResource{Group: a.Group, Version: a.Version, Resource: a.Resource}}
}

func (r *resumption) want(op savedOperation) *want {
	w := op.want()
	w.removal, w.ignore, w.awaitsCRD = op.Removal, op.Ignore, op.AwaitsCRD
	if object, err := kube.Decode(r.file.Objects[op.Object]); err == nil {
		w.form = formOf(object.Object)
	}
	return w
}

func (r *resumption) check(ctx context.Context, u *unit, saved savedUnit) (err error) {
	c := &comparer{client: kube.Client{Transport: u.member}, unit: u, options: &r.engine.options}
	if u.name() != "" {
		if u.inventory, err = readInventory(ctx, c.client, u.bundle); err != nil {
			return err
		}
	}
	gaveUp := &neighbours{wants: map[string]map[key]bool{}}
	indexes := make([]int, len(saved.Operations))
	for i, op := range saved.Operations {
		indexes[i], gaveUp.wants[op.From] = i, nil
	}
	u.neighbours = func() *neighbours { return gaveUp }
	secretsFault := r.refillSecrets(ctx, u, saved)
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	operations := make([]*operation, len(indexes))
	async.Each(indexes, objectsAtOnce, func(i int) {
		was, w := saved.Operations[i], u.wants[i]
		if operations[i] = was.shown(w); was.Action == Blocked {
			return
		}
		if secretsFault != nil && operations[i].writesSecret() {
			operations[i].outdated = secretsFault.Error()
			return
		}
		switch now, _, err := c.inspect(ctx, w); {
		case err != nil:
			giveUp(err)
		case now != nil && was.sameAs(now):
			now.needs, now.reason, operations[i] = now.needs|was.Needs, cmp.Or(was.Reason, now.reason), now
		case now != nil && now.action == Blocked:
			operations[i].outdated = now.reason
		default:
			operations[i].outdated = "the object has changed since the plan was made"
		}
	})
	for _, address := range saved.Holds {
		u.wants = append(u.wants, address.want())
	}
	if err = context.Cause(ctx); err == nil {
		u.operations = operations
	}
	return err
}

// shown is the operation as the file has it, for one that will not be sent.
func (s savedOperation) shown(w *want) *operation {
	op := &operation{want: w, action: s.Action, reason: s.Reason, fields: s.Fields, change: digestOf(s.Fields, s.Object)}
	if w.object != nil {
		op.after = masked(w.object.Object)
	}
	return op
}

func (s savedOperation) sameAs(now *operation) bool {
	values := func(all []Field) digest {
		var parts []json.RawMessage
		for _, field := range all {
			parts = append(parts, kube.JSON(field.Path), field.From, field.To)
		}
		return digestOf(parts)
	}
	return now.action == s.Action && now.guard.uid == s.UID && now.liveMark() == s.Live && values(now.fields) == values(s.Fields)
}

// refillSecrets reads the unit's Secrets from their source, and takes them if they are those that were sealed.
func (r *resumption) refillSecrets(ctx context.Context, u *unit, saved savedUnit) error {
	if saved.Source == nil {
		return errors.New("the plan does not say where its Secrets come from")
	}
	if saved.Source.Stdin && r.Stdin == nil {
		return errors.New("its values came from stdin, and are not in the plan; give them again with -f -")
	}
	render := r.renderer(ctx, saved).forMember(u.member, u.aliases)
	if render.err != nil {
		return fmt.Errorf("its values are not in the plan, and their source cannot be read: %w", render.err)
	}
	found := map[key]form{}
	for _, one := range render.items {
		if secret.Is(one.Unstructured.Object) && (one.placement == nil || slices.ContainsFunc(u.aliases, one.placement.Matches)) {
			found[key{Kind: one.GetKind(), Namespace: one.namespaced().object.GetNamespace(), Name: one.GetName()}] = one.namespaced()
		}
	}
	var sealed []digest
	refilled := map[*want]form{}
	for _, w := range u.wants {
		if w.object == nil || !secret.Is(w.object.Object) {
			continue
		}
		read := found[w.key]
		if owners, owned := ownersPath.Get(w.object.Object); owned && read.object != nil {
			read = formOf(ownersPath.With(read.object.Object, owners))
		}
		sealed, refilled[w] = append(sealed, read.digest), read
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sealer.seal(u.member.Identity, sealed) != saved.Seal {
		return errors.New("the Secrets in the manifests are not those that were planned")
	}
	for w, read := range refilled {
		w.form = read
	}
	return nil
}

func (r *resumption) renderer(ctx context.Context, saved savedUnit) *renderer {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := digestOf(saved.Bundle, saved.Source)
	if r.renderers[id] == nil {
		r.renderers[id] = newRenderer(ctx, saved.Source.bundle(saved.Bundle, r.Stdin, r.locate), func() {})
	}
	return r.renderers[id]
}

// locate prefers the working folder, since CI checks out anew for each job.
func (r *resumption) locate(path string) string {
	if _, err := os.Stat(path); err == nil || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.file.Folder, path)
}
