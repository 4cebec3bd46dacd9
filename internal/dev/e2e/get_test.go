package e2e_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

const service = "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {clusterIP: None}\n"

func TestGetListsWhatKubectlLists(t *testing.T) {
	NeedsOldest(t)
	o := newOperatorOfPartitions(t, "eu", "old")
	space := string(o.Space)
	for _, cluster := range o.clusters {
		cluster.Apply("test", o.In(Deployment("web", "web:1")+Job("once", "web:1")+service))
	}
	o.first.Apply("test", o.In(Deployment("search", "search:1")))

	kubectl := exec.Command(Kubectl(t), "get", "all", "-n", space, "-o", "name", "--context", "eu")
	kubectl.Env = []string{"HOME=" + o.home}
	want, err := kubectl.Output()
	Check(t, err)
	printed := o.run(0, "get", "all", "-A", "-n", "default", "--context", "eu").stdout
	Check(t, Equal(regexp.MustCompile(`[a-z.]+/[a-z]+`).FindAllString(printed, -1), fmt.Sprint(strings.Fields(string(want)))))

	o.run(0, "get", "Jobs.batch").words().prints("CLUSTER NAMESPACE NAME STATUS COMPLETIONS DURATION AGE\n",
		"\neu "+space+" once Running 0/1", "\nold "+space+" once - 0/1")
	o.run(0, "get", "ns", space).words().prints("CLUSTER NAME STATUS AGE\neu "+space+" Active", "\nold "+space)
	Check(t, Lacks(o.run(0, "get", "deploy", "search").words().prints("\neu "+space+" search 0/2").stdout, "web", "old"))
	o.run(0, "get", "deploy/search", "-n", space, "-o", "json").compact().prints(
		`{"objects":[{"cluster":"eu","apiVersion":"apps/v1","kind":"Deployment","namespace":"`+space+`","name":"search",`+
			`"columns":{"AGE":"`, `"AVAILABLE":"0","NAME":"search","READY":"0/2","UP-TO-DATE":"0"}}],"errors":[]}`)
	o.run(0, "get", "psp").complains(`no cluster has objects of the kind "psp"`) // only old serves the kind
	o.run(2, "get", "deploy/web", "-n", "default", "-o", "json").compact().prints(`{"objects":[],"errors":[{"cluster":"",`).
		complains("no cluster has deploy/web in namespace default")
	o.run(2, "get", "pods,deploys").complains("error: no ", `kind "deploys"`) // another test's CRD may leave a group unknown
	o.run(2, "get", "pods,").complains("lacks a kind")
	o.run(0, "__complete", "get", "pods,al").prints("pods,all\n")
	o.run(0, "__complete", "get", "deploy", "se").prints("search\n")

	deck := o.dashboard().WaitFor("Clusters 2/2").Press(":", "all", "enter")
	deck.WaitFor("Category all on 2 clusters: 7 objects", "Deployment  search  ready 0/2, up-to-date 0")
	deck.Press("/search", "enter", "enter").WaitFor("Deployment " + space + "/search on eu")
}

func TestGetNamesTheClustersThatFailAndPrintsTheRest(t *testing.T) {
	o := newOperator(t, "eu")
	o.first.Apply("test", o.In(ConfigMap("a", "1")+ConfigMap("b", "1")+ConfigMap("c", "1")))
	through := func(name string, intercept sandbox.Interceptor) sandbox.Context {
		context := o.first.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !strings.Contains(r.URL.Path, "/configmaps") {
				server.ServeHTTP(w, r)
				return
			}
			intercept(w, r, server)
		})
		context.Name = name
		return context
	}
	o.setContexts(
		sandbox.Context{Name: "down", Address: sandbox.FreeAddress()},
		sandbox.Context{Name: "down-too", Address: sandbox.FreeAddress()},
		sandbox.Context{Name: "forbids", Address: o.first.Address, User: "tenant"},
		through("hangs", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }),
		through("pages", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=500", "limit=1", 1)
			server.ServeHTTP(w, r)
		}),
		through("tableless", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			r.Header.Set("Accept", "application/json")
			server.ServeHTTP(w, r)
		}),
	)
	space := string(o.Space)
	o.run(2, "get", "cm", "-n", space, "--context", "hangs", "--timeout", "4s").complains("error: hangs", "no answer within 4s")
	o.run(2, "get", "cm", "-n", space, "--context", "*o*", "--context", "pages", "--context", "tableless").words().
		prints("\npages "+space+" a 1", "\npages "+space+" c 1", "\ntableless "+space+" c - -").
		complains("error: down: unreachable", "error: forbids: configmaps is forbidden")
	o.run(0, "get", "cm/b", "-n", space, "--context", "tableless").words().prints("\ntableless " + space + " b\n")

	o.dashboard("--timeout", "1m").WaitFor("Clusters 4/6").Press(":", "cm", "enter", "n", space, "enter").
		WaitFor("6 objects so far", "down: unreachable", "Also not read: down-too, forbids")

	reader, writer := newPipe(t)
	Check(t, reader.Close())
	cmd := o.command("get", "cm", "-n", space, "--context", "pages")
	cmd.Stdout = writer
	Check(t, cmd.Run())
}

func TestGetShowsNoSensitiveValueAndNoEscapeCode(t *testing.T) {
	o := newOperator(t, "eu")
	group := Unique() + ".example"
	const columns = "    storage: true\n    additionalPrinterColumns: " +
		"[{name: Text, type: string, jsonPath: .spec.token}, {name: Text, type: string, jsonPath: .spec.note}]\n"
	o.first.Apply("test", strings.Replace(CRD(group), "    storage: true\n", columns, 1))
	widget := strings.Replace(Widget(group+"/v1", "w", 1), "size: 1", `token: marker-token, note: "a\u202eb\u009b2J"`, 1)
	o.first.Apply("test", o.In(Annotated(widget, "fleetdeck/sensitive", "spec/token")+Secret("s", "password: marker-password")))
	Eventually(t, func() error { return Contains(o.run(0, "kinds", group).stdout, "served") })
	for _, format := range []string{"text", "json"} {
		printed := o.run(0, "get", "secrets,widgets.v1."+group, "-n", string(o.Space), "-o", format)
		Check(t, Lacks(printed.prints("Opaque", "(hidden)", "TEXT 2", "2J").stdout, "marker-", "bWFya2Vy", "\u202e", "\u009b"))
	}
}

func TestGetReadsEachNamespaceOfAnArgoMember(t *testing.T) {
	o := newOperator(t, "eu")
	other := NewSpace(o.first)
	const secret = `---
apiVersion: v1
kind: Secret
metadata: {name: argo, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: argo, server: "https://%s", namespaces: "%s,%s", config: %q}
`
	credentials := fmt.Sprintf(`{"bearerToken":%q,"tlsClientConfig":{"caData":%q}}`,
		Sandbox(t).Token("tenant"), base64.StdEncoding.EncodeToString(Sandbox(t).CA()))
	o.first.Apply("test", o.In(fmt.Sprintf(secret, o.first.Address, o.Space, other, credentials)+ConfigMap("a", "1")))
	o.first.Apply("test", other.In(ConfigMap("b", "1")))
	GrantAll("tenant", o.Space, o.first)
	GrantAll("tenant", other, o.first)
	o.save("fleetdeck.yaml", fmt.Sprintf("hubs: [{context: eu, namespace: %s}]\n", o.Space))
	o.run(0, "get", "cm", "--context", "argo").words().prints("argo "+string(o.Space)+" a 1", "argo "+string(other)+" b 1")
}

func TestAContextThatMatchesNothingIsTheOnlyErrorAlsoBesideAHub(t *testing.T) {
	o := newOperator(t, "eu")
	for _, command := range []string{"get", "compare", "restart"} {
		failed := o.run(2, command, "deploy/web", "--hub", "eu", "--context", "misspelt")
		failed.complains(`"misspelt" matches no cluster`)
		Check(t, Lacks(failed.stderr, "serves"))
	}
}
