package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/diff"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/manifest"
)

// workloadPlanner gathers the plan that restarts or scales one workload.
type workloadPlanner struct {
	env      *environment
	spec     Spec
	workload Workload
	verb     string
	// undoes names the run that the plan reverses, if it does.
	undoes     string
	requestFor func(member string) memberRequest

	snapshot *fleet.Snapshot
	bundles  *desired.BundleSet
}

// memberRequest is what is asked of the workload on one member: a restart or a scale.
type memberRequest struct {
	restart *desired.Restart
	scale   *desired.Scale
	// wasProtected keeps the protection that the member had in the run to undo.
	wasProtected bool
}

// workloadCluster is one cluster of the plan, under the first of its names that was chosen.
type workloadCluster struct {
	member *fleet.Member
	// otherNames are the other chosen members that reach it.
	otherNames []string
	// result is nil if the cluster does not have the workload.
	result *diff.Result
}

func (p *workloadPlanner) plan(ctx context.Context) (*Plan, error) {
	if err := p.awaitMembers(ctx); err != nil {
		return nil, err
	}
	cache := &manifest.Cache{}
	defer cache.Close()
	p.bundles = &desired.BundleSet{}
	for _, bundle := range p.spec.allBundles() {
		p.bundles.Others = append(p.bundles.Others, desired.NewRenderer(ctx, bundle.internal(), cache, func() {}))
	}
	clusters := p.chooseClusters()
	async.Each(clusters, p.env.options.Concurrency, func(cluster *workloadCluster) {
		cluster.result = p.planMember(ctx, cluster.member)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	plan := p.collect(clusters)
	if len(plan.results) == 0 && len(plan.Errors) == 0 {
		return nil, errors.New(p.explainAbsence())
	}
	if len(plan.results) == 0 && len(clusters) > 0 {
		plan.Errors = append(plan.Errors, Problem{Message: p.explainAbsence()})
	}
	return plan.finish(p.env.options.Allow), nil
}

// awaitMembers waits until the chosen members have answered or failed. It also waits for protected members and for hubs,
// since a protected member may be another name of a chosen cluster.
func (p *workloadPlanner) awaitMembers(ctx context.Context) error {
	isAwaited := func(member *fleet.Member) bool {
		return member.State == fleet.Connecting && (p.workload.includes(member) || member.Protected)
	}
	p.snapshot = p.env.fleet.Snapshot()
	for !p.snapshot.Complete || slices.ContainsFunc(p.snapshot.Members, isAwaited) {
		next, err := p.env.fleet.Next(ctx, p.snapshot.Revision)
		if err != nil {
			return err
		}
		p.snapshot = next
	}
	return nil
}

// chooseClusters returns each ready cluster once, since a second restart through another of its names would be stale.
func (p *workloadPlanner) chooseClusters() []*workloadCluster {
	var clusters []*workloadCluster
	byName := map[string]*workloadCluster{}
	for _, member := range p.snapshot.Members {
		if member.State != fleet.Ready || !p.workload.includes(member) {
			continue
		}
		aliases := p.snapshot.Aliases(member)
		firstChosen := slices.IndexFunc(aliases, p.workload.includes)
		if cluster := byName[aliases[firstChosen].Name]; cluster != nil {
			cluster.otherNames = append(cluster.otherNames, member.Name)
			continue
		}
		byName[member.Name] = &workloadCluster{member: member}
		clusters = append(clusters, byName[member.Name])
	}
	return clusters
}

// planMember returns nil if the member is known not to have the workload.
func (p *workloadPlanner) planMember(ctx context.Context, member *fleet.Member) *diff.Result {
	request := p.requestFor(member.Name)
	address, live, err := p.readWorkload(ctx, member)
	wanted := &desired.Object{Address: address, Restart: request.restart, Scale: request.scale}
	if err != nil {
		return &diff.Result{Target: desired.WorkloadTarget(p.inputsFor(ctx, member, nil), wanted), Err: err}
	}
	if live == nil {
		return nil
	}
	recorded, recordsErr := protectionReader{
		client:       kube.Client{Transport: member},
		workload:     address.Key,
		bundle:       live.GetLabels()[object.BundleLabel],
		inSettings:   recordLocations(p.spec),
		alsoSearched: stateNamespaceLocations(p.env),
	}.read(ctx)
	inputs := p.inputsFor(ctx, member, recorded.names)
	target := desired.WorkloadTarget(inputs, wanted)
	target.WasProtected = request.wasProtected || recorded.wasProtected || recordsErr != nil
	result := diff.PlanWorkload(ctx, target, live)
	result.Notices = diff.WorkloadNotices(ctx, inputs, result, live)
	if recordsErr != nil {
		result.Notices = append(result.Notices, "counts as protected, since its records could not be read: "+recordsErr.Error())
	}
	return result
}

func (p *workloadPlanner) inputsFor(ctx context.Context, member *fleet.Member, recorded []object.ClusterName) *desired.Inputs {
	return &desired.Inputs{
		Bundles: p.bundles,
		Cluster: desired.NewCluster(p.snapshot, member, recorded),
		Charts:  desired.NewCharts(ctx, member, nil),
	}
}

// readWorkload returns no object and no error if the member is known not to have the workload.
func (p *workloadPlanner) readWorkload(
	ctx context.Context, member *fleet.Member,
) (object.Address, *unstructured.Unstructured, error) {
	address, support := p.addressOn(member)
	switch support {
	case discovery.Absent:
		return address, nil, nil
	case discovery.Unknown:
		return address, nil, fmt.Errorf("API group %s is unknown there: its discovery failed", address.Group)
	}
	live, err := kube.Client{Transport: member}.Get(ctx, address.Path())
	return address, live, err
}

// addressOn returns the workload's address on a member, and whether its kind is Served, Absent or Unknown there. The address
// has a resource only if the kind is served.
func (p *workloadPlanner) addressOn(member *fleet.Member) (object.Address, discovery.Support) {
	wanted := p.workload.Kind
	address := object.Address{
		Key: object.Key{Group: wanted.Group, Kind: wanted.Kind, Namespace: p.workload.Namespace, Name: p.workload.Name},
	}
	served := member.Catalog.Versions(wanted.GroupKind())
	if len(served) == 0 {
		return address, member.Catalog.Support(wanted)
	}
	kind, isServed := member.Catalog.Kind(wanted)
	if !isServed {
		kind = served[0]
	}
	address.Resource = kind.Resource
	if !kind.Namespaced {
		address.Namespace = ""
	}
	return address, discovery.Served
}

// collect returns a plan that has yet to be finished. It does not cover the members that lack the workload.
func (p *workloadPlanner) collect(clusters []*workloadCluster) *Plan {
	plan := newPlan()
	plan.Settled = true
	plan.Bundles = []string{""}
	plan.fixedCommit = new("")
	plan.healthRules = p.env.options.Registry
	plan.verb = p.verb
	plan.undoes = p.undoes
	plan.Errors = sourceProblems(p.snapshot)
	for _, warning := range p.snapshot.Warnings {
		plan.addNotice("", warning)
	}
	for _, cluster := range clusters {
		p.addCluster(plan, cluster)
	}
	for _, member := range p.snapshot.Members {
		if member.State != fleet.Ready && p.workload.includes(member) {
			plan.Members[member.Name] = Standing{Failed: true}
			plan.Errors = append(plan.Errors, notReadyProblem(member))
			plan.addFailure(member.Name, "", member.Problem())
		}
	}
	for _, name := range p.workload.Members {
		if p.snapshot.Member(name) != nil {
			continue
		}
		if p.undoes != "" {
			plan.addNotice(name, "was scaled too, and stays so, since it is not among the selected clusters")
		} else {
			plan.Errors = append(plan.Errors, Problem{Member: name, Message: "is not among the selected clusters"})
		}
	}
	plan.waves = assignWaves(p.spec.Waves, p.snapshot, slices.Sorted(maps.Keys(plan.Members)))
	noteHaltingMembers(plan)
	return plan
}

// noteHaltingMembers names the members that could not be planned, and so will halt their wave.
func noteHaltingMembers(plan *Plan) {
	for _, wave := range plan.waves {
		for _, name := range wave.members {
			if plan.Members[name].Failed {
				plan.addNotice(name, "will halt the run at wave "+wave.Name)
			}
		}
	}
}

func (p *workloadPlanner) addCluster(plan *Plan, cluster *workloadCluster) {
	name := cluster.member.Name
	if cluster.result == nil {
		plan.addNotice(name, "has no "+p.workload.String())
		return
	}
	plan.addResults(name, []*diff.Result{cluster.result}, Standing{})
	plan.noteAbsentProtection(cluster.result.Target)
	for _, other := range cluster.otherNames {
		standing := plan.Members[name]
		standing.Through = name
		plan.Members[other] = standing
		plan.noteAlias(other, name)
	}
}

func (p *workloadPlanner) explainAbsence() string {
	if p.undoes != "" {
		const gone = "run %s scaled %s on %s, but no such cluster that is selected and has answered still has it"
		return fmt.Sprintf(gone, p.undoes, p.workload, printable.FirstFew(p.workload.Members, maxMembersNamed))
	}
	return "none of the selected clusters that answered has " + p.workload.String()
}
