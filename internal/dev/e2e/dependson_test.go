package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

func TestEverySummaryShowsTheOrderOfBundles(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry("app", "dependsOn: db"), o.bundleEntry("db", "match: '*'"))
	o.save("app/a.yaml", ConfigMap("app", "1")).save("db/a.yaml", ConfigMap("db", "1"))
	o.run(1, "plan").prints("order: db → app")
	o.run(1, "plan", "-o", "markdown").prints("order: db → app")
	o.run(1, "plan", "-o", "json").compact().prints(`"order":[{"bundle":"db","step":1,"dependsOn":[],`,
		`{"bundle":"app","step":2,"dependsOn":["db"],"writes":true,"deletes":false}]`)
	o.run(2, "apply", "--yes", "--all", "--bundle", "app").prints("order: db (only its health) → app", "it depends on bundle db")

	o.dashboard().Press("3").WaitFor("Changes 2]").Press("A").WaitFor("order: db → app").Confirm().WaitFor("finished: 2 done")
	o.run(0, "plan", "-o", "json").compact().prints(`"order":[]`)
	o.save("db/a.yaml").run(1, "plan", "--allow-empty").complains("bundle db is to be removed, but what depends on it stays")
	o.save("app/a.yaml").run(0, "apply", "--yes", "--all", "--allow-empty").prints("order of deletes: app → db")
}

func TestCreateNamespaceAsAFlag(t *testing.T) {
	o := newOperator(t, "eu")
	space := Space(Unique())
	Write(t, filepath.Join(o.home, "shop", "a.yaml"), ConfigMap("settings", "1"))
	o.run(0, "apply", "--yes", "--all", "-f", "shop", "-n", string(space), "--create-namespace").
		prints("create Namespace " + string(space))
	o.first.Expect(space.ConfigMap("settings"), "data.value", "1")
	o.run(0, "plan", "-f", "shop", "-n", string(space), "--create-namespace")
}

func TestASavedPlanWritesADecryptedObjectWhoseKindHasComeClusterScoped(t *testing.T) {
	o := newOperator(t, "eu")
	key := o.withAgeKey()
	group := string(o.Space) + ".example.com"
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry("app", "dependsOn: db, sops: true"), o.bundleEntry("db", ""))
	o.save("db/a.yaml", ConfigMap("db", "1"))
	o.saveAsItIs("app/w.yaml", key.Encrypt("yaml", Widget(group+"/v1", "w", 731942), "--encrypted-regex=^size$"))
	o.run(1, "plan", "--out", "saved.plan").prints("not validated")
	o.first.Apply("operator", strings.Replace(CRD(group), "Namespaced", "Cluster", 1))
	o.first.Await(CRDPath(group), "status.conditions[type=Established].status", "True")
	o.run(0, "apply", "--plan", "saved.plan", "--yes")
	o.first.Expect("/apis/"+group+"/v1/widgets/w", "spec.size", "731942")
}
