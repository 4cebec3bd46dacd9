package reconcile_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// overrideOn gives a ConfigMap another value on the clusters that a glob matches.
func overrideOn(r *rig, glob, name, value string) {
	patch := Write(r.t, filepath.Join(r.t.TempDir(), "patch.yaml"), ConfigMap(name, value))
	r.bundle.Overrides = append(r.bundle.Overrides, reconcile.Override{Target: match(r.t, glob), Patches: []string{patch}})
}

// behindGateway has a rig reach eu and us at one address, as a user who may not read kube-system.
func behindGateway(r *rig) (gateway *Gateway, user string) {
	user = Unique()
	GrantAll(user, r.Space, r.clusters["eu"], r.clusters["us"])
	gateway = NewGateway(r.first)
	r.contexts = []sandbox.Context{
		gateway.Route("viewer", r.clusters["eu"], user),
		gateway.Route("tenant", r.clusters["us"], user),
	}
	return gateway, user
}

func TestClustersBehindOneAddressEachGetTheirOwnOverride(t *testing.T) {
	for name, hidden := range map[string]bool{"with flow schemas": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu", "us").named()
			gateway, _ := behindGateway(r)
			gateway.HidesFlowSchemas.Store(hidden)
			overrideOn(r, "us", "settings", "for-us")
			r.converge(ConfigMap("settings", "plain"))
			r.clusters["eu"].Expect(r.ConfigMap("settings"), "data.value", "plain")
			r.clusters["us"].Expect(r.ConfigMap("settings"), "data.value", "for-us")
		})
	}
}

func TestASavedPlanTellsApartTheClustersBehindOneAddress(t *testing.T) {
	r := newRig(t, "eu", "us")
	gateway, user := behindGateway(r)
	r.contexts = r.contexts[:1]
	content := r.save(keep, Secret("key", "a: b")).plan().saved()

	gateway.Route("viewer", r.clusters["us"], user)
	r.loadPlan(content).says("error eu: is refused: its address may lead to another cluster")

	gateway.Route("viewer", r.clusters["eu"], user)
	r.loadPlan(content).is("create ConfigMap keep [eu]", "create Secret key [eu]")

	// The first release saved no fingerprint.
	older := regexp.MustCompile(`"fingerprint": "\w+",`).ReplaceAll(content, nil)
	Check(t, Equal(json.Valid(older) && len(older) < len(content), "true"))
	r.loadPlan(older).apply()
	r.first.Expect(r.Core("secrets", "key"), "kind", "Secret")
}

func TestAnAddressThatMovesAfterThePlanGetsNoWrite(t *testing.T) {
	for name, mayReadKubeSystem := range map[string]bool{"as an admin": true, "as a tenant": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "eu", "us").named()
			gateway, user := behindGateway(r)
			if mayReadKubeSystem {
				GrantAll(user, "kube-system", r.clusters["eu"], r.clusters["us"])
			}
			r.contexts = []sandbox.Context{gateway.Route("viewer", r.first, user)}
			plan := r.save(keep).plan().is("create ConfigMap keep [eu]")

			gateway.Route("viewer", r.clusters["us"], user) // and no socket is closed
			progress := plan.run(approveAll)
			Check(t, Equal(outcomes(progress), "eu keep skipped"))
			Check(t, Contains(progress.Errors, "its address now leads to another cluster"))
			Check(t, Equal(r.clusters["us"].Names(r.Path()+"/configmaps"), "[]"))
			Check(t, Equal(r.clusters["us"].Names("/apis/coordination.k8s.io/v1/namespaces/"+string(r.Space)+"/leases"), "[]"))
		})
	}
}

func TestARunDoesNotFollowALiveFleetToAnotherClusterAtTheSameAddress(t *testing.T) {
	r := newRig(t, "eu", "us")
	gateway, user := behindGateway(r)
	r.contexts = r.contexts[:1]
	r.fleetOptions.Live = true
	plan := r.save(keep).plan().is("create ConfigMap keep [eu]")
	gateway.Route("viewer", r.clusters["us"], user)
	Eventually(t, func() error { return Contains(plan.run(approveAll).Results, "its name now leads to another cluster") })
	Check(t, Equal(r.clusters["us"].Names(r.Path()+"/configmaps"), "[]"))
}

func TestAPlanWarnsOfProtectionThatMatchesNoCluster(t *testing.T) {
	r := newRig(t, "eu")
	r.fleetOptions.Rules = []fleet.Rule{{Select: match(t, "ue"), Protected: true}}
	r.save(keep).plan().is("create ConfigMap keep [eu]").says(`clusters, entry 1: "ue" matches no cluster, so it protects none`)
}
