package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

// withPartitions gives the operator members m1, m2 and so on, each with objects of its own.
func withPartitions(o *operator, count int) []Cluster {
	var members []Cluster
	var contexts []sandbox.Context
	for i := range count {
		members = append(members, Get(o.t, "eu").Partition(fmt.Sprint("m", i+1)))
		contexts = append(contexts, members[i].Context())
	}
	o.Space = NewSpace(members...)
	o.setContexts(contexts...)
	return members
}

func TestAnImageChangeOnFortyMembersWithOneHotfixIsOneRowOfTwoVariants(t *testing.T) {
	o := newOperator(t)
	members := withPartitions(o, 40)
	source := []string{"-f", "web.yaml", "--substitute", "--timeout", "2m"}
	o.save("web.yaml", Deployment("web", "web:1.8.2")).run(0, append(source, "apply", "--all", "--yes")...)
	members[6].Edit("kubectl-set", o.Deployment("web"),
		`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:1.8.3-hotfix"}]}}}}`)
	o.save("web.yaml", Deployment("web", "web:1.9.0", `env: [{name: HOST, value: "${cluster}.example"}]`))

	o.run(1, append(source, "plan")...).prints(
		"2 variants: m7 | the other 39", "web:1.8.3-hotfix  # m7, taken from kubectl-set",
		"value: ${cluster}.example", "1 to update")
	summary := o.run(1, append(source, "plan", "--summary")...).prints("update on 40 clusters · +4 -2 · 2 variants: m7 |")
	Check(t, Equal(strings.Count(summary.stdout, "\n"), "2"))
	exact := o.run(1, append(source, "plan", "-o", "json")...).compact().prints(`"m40.example"`, `,38,39],"variants":2}]`)
	Check(t, Lacks(exact.stdout, "${cluster}"))

	deck := o.dashboard(source...).Press("3").WaitFor("Changes 1]", "2 variants: m7 | the other 39", "hotfix  # m7")
	deck.Press("enter", "j", "a").WaitFor("all 40 but m7").Confirm().WaitFor("finished: 39 done").Quit()
	members[6].Expect(o.Deployment("web"), Image, "web:1.8.3-hotfix")
	members[39].Expect(o.Deployment("web"), Image, "web:1.9.0")
	members[39].Expect(o.Deployment("web"), "spec.template.spec.containers[name=web].env[name=HOST].value", "m40.example")
}

func TestSkippingAWorkloadKeepsTheConfigMapThatItStillUses(t *testing.T) {
	o := newOperator(t)
	members := withPartitions(o, 2)
	source := []string{"-f", "web.yaml", "--name", "shop", "--state-namespace", string(o.Space)}
	saveWith := func(configMap string) {
		user := Deployment("web", "web:1", "envFrom: [{configMapRef: {name: "+configMap+"}}]")
		o.save("web.yaml", ConfigMap(configMap, "1"), user)
	}
	saveWith("conf-old")
	o.run(0, append(source, "apply", "--all", "--yes")...)
	saveWith("conf-new")

	deck := o.dashboard(source...).Press("3").WaitFor("Changes 3]")
	deck.Press("/", "kind:deploy cluster:m2", "enter").WaitFor("update on 1 cluster").Press("x", "esc").WaitFor("conf-new")
	deck.Press("A").WaitFor("Left out: 1 blocked change", "conf-old is still used on m2 by Deployment")
	deck.Confirm().WaitFor("finished: 4 done")
	members[1].Expect(o.ConfigMap("conf-old"), "data.value", "1")
	deck.Press("esc").WaitFor("Changes 2]").Press("/", "action:delete", "enter").WaitFor("delete on 1 cluster", "m2")
	deck.Press("A").WaitFor("Blocked: ConfigMap", "is still used on m2")
	deck.Press("a").WaitFor("Write this? 1 to delete", "is still used on m2")
}

func TestAFewMembersAreNamedBesideTheirValues(t *testing.T) {
	o := newOperator(t)
	withPartitions(o, 3)
	o.save("fleetdeck.yaml", "vars: {size: small}\nclusters: [{match: m2, vars: {size: large}}]\n")
	o.save("conf.yaml", ConfigMap("conf", "${size}"))
	o.run(1, "plan", "-f", "conf.yaml", "--substitute").prints("${size} is each cluster's own: small (m1, m3), large (m2)")
}

func TestMembersWhoseSecretsDifferAreVariantsThoughAllIsMasked(t *testing.T) {
	o := newOperator(t)
	members := withPartitions(o, 3)
	saveSecret := func(password string) {
		labels := fmt.Sprintf(`labels: {owner: "%s-${cluster}"}`, password[:3])
		o.save("db.yaml", WithMetadata(Secret("db", fmt.Sprintf("password: %q", password)), labels))
	}
	saveSecret("old-password")
	created := o.run(1, "plan", "-f", "db.yaml", "--substitute").prints("owner: old-${cluster}", "password: (hidden)")
	Check(t, Lacks(created.stdout, "variants"))
	saveSecret("old-${cluster}")
	o.run(1, "plan", "-f", "db.yaml", "--substitute").prints("3 variants, whose hidden values differ")

	saveSecret("old-password")
	o.run(0, "apply", "-f", "db.yaml", "--substitute", "--all", "--yes")
	members[1].Edit("person", o.Core("secrets", "db"), `{"stringData":{"password":"own-password"}}`)
	saveSecret("new-password")
	updated := o.run(1, "plan", "-f", "db.yaml", "--substitute").prints("2 variants, whose hidden values differ: m2 | m1, m3")
	Check(t, Lacks(updated.stdout, "-password"))
}

func TestACRDsDiffOpensWithWhatComesAndGoes(t *testing.T) {
	o := newOperator(t, "eu")
	group := Unique() + ".example"
	withSpec := func(crd, spec string) string {
		properties := "properties: {spec: {type: object, " + spec + "}}"
		return strings.Replace(crd, "x-kubernetes-preserve-unknown-fields: true", properties, 1)
	}
	const oldSpec = "properties: {size: {type: integer}, old: {type: object, properties: {a: {type: string}}}}"
	o.save("crd.yaml", withSpec(CRD(group), oldSpec))
	o.run(0, "apply", "-f", "crd.yaml", "--all", "--yes").prints("+ version v1, in which objects are stored\n    + version v2\n")
	renamed := strings.Replace(CRD(group), "name: v2", "name: v3", 1)
	o.save("crd.yaml", withSpec(renamed, "required: [size], properties: {size: {type: string}, colour: {type: string}}"))

	o.run(1, "plan", "-f", "crd.yaml").prints(`  eu
    Warning: versions go. What still uses them will fail:
    - version v2
    Warning: fields go. Objects lose what they hold in them:
    - v1 spec.old
    Objects that were valid may no longer be:
    ! v1 spec.size becomes required
    ! v1 spec.size becomes string, from integer
    New versions:
    + version v3
    New fields:
    + v1 spec.colour
    In full:
`)
	o.run(1, "plan", "-f", "crd.yaml", "--summary").prints("· +1 -1 fields ! v2 v1")
}

func TestMarkdownNamesEveryChangeBeforeAnyDiffAndTheRiskyFirst(t *testing.T) {
	const count = 700
	o := newOperator(t, "eu")
	o.save("shop/all.yaml", ConfigMap("old", "1")).run(0, o.namedBundleArgs("shop", "apply", "--yes")...)
	manifests := []string{Deployment("web", "web:1")}
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("a-config-map-with-a-long-name-%d-end", i))
		manifests = append(manifests, ConfigMap(names[i], "1"))
	}
	o.save("shop/all.yaml", manifests...)

	comment := o.run(1, o.namedBundleArgs("shop", "plan", "-o", "markdown", "--timeout", "2m")...).stdout

	list, diffs, _ := strings.Cut(comment, "```diff")
	Check(t, Contains(list, names...))
	Check(t, Contains(list, fmt.Sprintf("- ConfigMap %[1]s: old\n+ Deployment %[1]s: web\n", o.Space)))
	Check(t, Contains(diffs, "image: web:1", "the diff is missing for"))
	Check(t, Equal(len(comment) < 65_536, "true"))
}

func TestANoteNamesTheClustersForWhichItHolds(t *testing.T) {
	o := newOperator(t, "eu", "us")
	group := Unique() + ".example"
	o.save("crd/a.yaml", CRD(group)).run(0, "apply", "-f", "crd", "--context", "eu", "--yes")
	o.save("shop/a.yaml", CRD(group), Widget(group+"/v1", "w", 1))
	o.run(1, "plan", "-f", "shop").prints("  on us: not validated where its CRD does not exist yet\n")
	o.run(1, "plan", "-f", "shop", "-o", "json").prints("does not exist yet (only on us)")
}
