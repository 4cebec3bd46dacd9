package inspect_test

import (
	"os"
	"strings"
	"testing"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	. "fleetdeck/internal/dev/testbed"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// namedCRD returns the manifest of a kind whose plural is its name in lower case and an s.
func namedCRD(group, kind, shortName string) string {
	plural := strings.ToLower(kind) + "s"
	names := strings.NewReplacer(
		"kind: Widget, plural: widgets", "kind: "+kind+", plural: "+plural+", shortNames: ["+shortName+"]",
		"widgets.", plural+".")
	return names.Replace(CRD(group))
}

// wholeMember waits until every API group of a cluster answers. One does not while its CRD comes or goes.
func wholeMember(t *testing.T, cluster Cluster) *fleet.Member {
	t.Helper()
	member := &fleet.Member{Name: cluster.Name}
	Eventually(t, func() error {
		var err error
		member.Catalog, err = discovery.Fetch(t.Context(), cluster.Client.Transport, nil)
		Check(t, err)
		return Equal(len(member.Catalog.UnknownGroups()), "0")
	})
	return member
}

func TestKindsAreNamedAsKubectlTakesThem(t *testing.T) {
	eu := Get(t, "eu")
	old := Get(t, "old")
	eu.Apply("test", namedCRD("a.example", "Widget", "wd")+namedCRD("a.example", "Deployment", "gadget")+
		namedCRD("a.example.org", "Gadget", "gd")+namedCRD("a.example", "Sprocket", "sp"))
	old.Apply("test", namedCRD("b.example", "Widget", "wb")+namedCRD("a.example.org", "Sprocket", "sp"))
	var members []*fleet.Member
	Eventually(t, func() error {
		members = nil
		for _, cluster := range []Cluster{eu, old} {
			members = append(members, wholeMember(t, cluster))
		}
		return Contains(inspect.ServedKinds(members), "a.example/v1, Kind=Widget", "b.example/v1, Kind=Widget",
			"a.example/v1, Kind=Deployment", "Kind=Gadget", "a.example/v1, Kind=Sprocket", "a.example.org/v1, Kind=Sprocket")
	})

	for name, want := range map[string]string{
		"deploy":                "apps//Deployment shop/x",
		"deployments":           "apps//Deployment shop/x",
		"Deployment":            "apps//Deployment shop/x",
		"deployment.apps":       "apps//Deployment shop/x",
		"DEPLOY.apps":           "apps//Deployment shop/x",
		"deployments.v1.apps":   "apps/v1/Deployment shop/x",
		"deployments.a.example": "a.example//Deployment shop/x",
		"pods.v1.":              "/v1/Pod shop/x",
		"events":                "//Event shop/x",
		"events.events.k8s.io":  "events.k8s.io//Event shop/x",
		"sc.storage":            "storage.k8s.io//StorageClass x",
		"crd":                   "apiextensions.k8s.io//CustomResourceDefinition x",
		"wb":                    "b.example//Widget shop/x",
		"gadget":                "a.example.org//Gadget shop/x",
		"sprockets.a.example":   "a.example//Sprocket shop/x",
		"widgets":               `the kind "widgets" is ambiguous; write widgets.a.example or widgets.b.example`,
		"sp":                    `the kind "sp" is ambiguous; write sprockets.a.example or sprockets.a.example.org`,
		"deployments.v9.apps":   `no cluster serves a kind "deployments.v9.apps"`,
		"deploys":               `no cluster serves a kind "deploys"`,
		"all":                   `"all" is a category of kinds; name one kind`,
		".":                     `no cluster serves a kind "."`,
	} {
		kind, err := inspect.ResolveKind(members, name)
		got := kind.Group + "/" + kind.Version + "/" + kind.Ref("shop", "x").String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}

	_, err := inspect.ResolveKind(append(members, &fleet.Member{Name: "down"}), "deploys")
	Check(t, Equal(err, `no kind "deploys" was found, but the kinds of down are not all known`))
}

func TestCategoriesAndListsOfKinds(t *testing.T) {
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		cluster := Get(t, name)
		category := Unique()
		cluster.Apply("test", strings.Replace(CRD(category+".example"), "kind: Widget, plural: widgets",
			"kind: Widget, plural: widgets, categories: ["+category+"]", 1))
		t.Cleanup(func() { cluster.Delete(CRDPath(category + ".example")) })
		var members []*fleet.Member
		Eventually(t, func() error {
			members = []*fleet.Member{wholeMember(t, cluster)}
			return Contains(inspect.ServedKinds(members).Categories(), category)
		})
		const all = "pods replicationcontrollers services daemonsets.apps deployments.apps replicasets.apps statefulsets.apps " +
			"horizontalpodautoscalers.autoscaling cronjobs.batch jobs.batch"
		for names, want := range map[string]string{
			"all":            all,
			"ALL,po,ns":      all + " namespaces",
			"svc,po,Service": "services pods",
			category:         "widgets." + category + ".example",
			"po,nothing":     "no cluster serves a kind \"nothing\"; `fleetdeck kinds` lists those that they do",
		} {
			kinds, err := inspect.ResolveKinds(members, names)
			var got []string
			for _, kind := range kinds {
				got = append(got, kind.FullName)
			}
			if err != nil {
				got = append(got, err.Error())
			}
			Check(t, Equal(strings.Join(got, " "), want))
		}
	})
}
