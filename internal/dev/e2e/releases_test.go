package e2e_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
)

// recordMarker is in the values, the manifest, the notes and the descriptions of the releases of these tests.
const recordMarker = "hunter2"

// recordByHand takes the name of a release and its record. An annotation holds a copy, as after kubectl apply.
const recordByHand = `apiVersion: v1
kind: Secret
metadata: {name: sh.helm.release.v1.%[1]s.v1, labels: {owner: helm, name: %[1]s, status: deployed, version: "1"},
  annotations: {copy: %[2]q}}
stringData: {release: %[2]q}
`

// helmInstallsSite has the real Helm install or upgrade the release "site" on one cluster.
func helmInstallsSite(o *operator, cluster Cluster, version string) {
	o.t.Helper()
	const chart = "{apiVersion: v2, name: web, version: %s, appVersion: '7', description: %s}"
	o.saveAsItIs("chart/Chart.yaml", fmt.Sprintf(chart, version, recordMarker))
	o.saveAsItIs("chart/templates/login.yaml", Secret("login", `password: "{{ .Values.password }}"`))
	o.saveAsItIs("chart/templates/NOTES.txt", "The password is {{ .Values.password }}.")
	NewHelm(o.t, 4, cluster.Context(), o.Space).Run("upgrade", "--install", "site", filepath.Join(o.home, "chart"),
		"--set", "password="+recordMarker, "--description", recordMarker)
}

// keepSiteInABundle applies a bundle to all clusters, and has its inventory on the first name the release "site".
func keepSiteInABundle(o *operator) (bundle string) {
	bundle = Unique()
	o.save(bundle+"/a.yaml", ConfigMap("a", "1")).save("fleetdeck.yaml", "bundles:\n", o.bundleEntry(bundle, ""))
	o.run(0, "apply", "--all", "--yes")
	release := kube.JSON(helm.ID{Namespace: string(o.Space), Name: "site"})
	o.first.Edit("test", o.ConfigMap("fleetdeck-"+bundle), fmt.Sprintf(`{"data":{"release":%q}}`, release))
	return bundle
}

func TestBundlesListsReleasesAndPicksOutTheMemberThatIsBehind(t *testing.T) {
	o := newOperatorOfPartitions(t, "eu", "us")
	helmInstallsSite(o, o.clusters[1], "1.9.0")
	helmInstallsSite(o, o.first, "1.9.0")
	helmInstallsSite(o, o.first, "1.10.0")
	bundle := keepSiteInABundle(o)
	o.first.Apply("test", o.In(fmt.Sprintf(recordByHand, "other", "damaged")))

	const entry = `{"cluster":%q,"namespace":%q,"name":"site","chart":"web","version":%q,"appVersion":"7","status":"deployed",` +
		`"revision":%d,"bundle":%q,"controller":"","differs":%t,"unreadable":false}`
	entries := fmt.Sprintf(entry, "eu", o.Space, "1.10.0", 2, bundle, false) + "," +
		fmt.Sprintf(entry, "us", o.Space, "1.9.0", 1, "", true)
	o.run(0, "bundles", bundle, "-o", "json").compact().
		prints(`"release":true,"inSettings":true},{"cluster":"us"`, `"release":false`, `"releases":[`+entries+`]`)
	o.run(0, "bundles", "-n", string(o.Space)).
		prints("/site   web           1.10.0", "bundle "+bundle, "1/2  ! differs: us", "/other")

	// A user with rights in one namespace gets the releases there, and a warning.
	GrantAll("tenant", o.Space, o.clusters...)
	o.run(0, "bundles", "--as", "tenant").prints("! differs: us").complains("Secrets may not be listed in all namespaces")

	o.setContexts(o.first.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.Contains(request.URL.Path, "/secrets") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, request)
	}))
	o.run(0, "bundles", bundle, "-o", "json").compact().
		prints(`"release":true`, `"errors":[],"releases":[],"warnings":[{"cluster":"eu","message":"Secrets may not be listed`)

	o.first.Edit("test", o.ConfigMap("fleetdeck-"+bundle), `{"data":{"release":"{"}}`)
	defer o.first.Delete(o.ConfigMap("fleetdeck-" + bundle)) // the whole server shows what its partitions hold
	o.run(2, "bundles", "--as", "tenant").complains(`is damaged in its key "release"`)
}

func TestReleasesAreLiveAndShowNothingElseOfARecord(t *testing.T) {
	o := newOperatorOfPartitions(t, "eu", "us")
	helmInstallsSite(o, o.first, "1.9.0")
	helmInstallsSite(o, o.clusters[1], "1.9.0")
	const escape = "\x1b]0;title\a"
	name := helm.ChartName{Name: "a" + escape, Version: "1" + escape, AppVersion: "2" + escape}
	chart := kube.JSON(map[string]helm.ChartName{"metadata": name})
	o.first.Apply("test", o.In(fmt.Sprintf(recordByHand, "escapes", (&helm.Record{Chart: chart}).Encode())))
	o.first.Apply("test", o.In(fmt.Sprintf(recordByHand, "damaged", recordMarker+"!")))
	namespace := "--namespace=" + string(o.Space)

	var secretRequests atomic.Int32
	counted := o.first.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.Contains(request.URL.Path, "/secrets") {
			secretRequests.Add(1)
		}
		server.ServeHTTP(w, request)
	})
	o.setContexts(counted, o.clusters[1].Context())
	deck := o.dashboard(namespace).WaitFor("Clusters 2/2")
	Check(t, Equal(secretRequests.Load(), "0"))
	deck.Press("6").WaitFor("/site", "2/2", "✓ deployed", "? unreadable", `1\x1b]0;`)
	Check(t, Equal(secretRequests.Load() > 0, "true"))
	deck.Press("!").WaitFor("notice: eu: release " + string(o.Space) + "/damaged")
	deck.Press("esc").WaitFor("STANDS OUT ON").Press("enter", "enter").WaitFor("Unreadable:  its record")
	deck.Press("6", "j", "enter", "enter").WaitFor(`App version: 2\x1b]0;title\a`)
	deck.Press("6", "G")
	helmInstallsSite(o, o.first, "1.10.0")
	deck.WaitFor("≠ 1.10.0", "✓ web 1.10.0 (app 7), deployed", "≠ web 1.9.0 (app 7), deployed, kept by helm: us")
	deck.Press("enter").WaitFor("REVISION", "≠ 1.9.0").Press("enter").WaitFor("/site on us", "Revision:    1").Quit()

	text := o.run(0, "bundles", namespace).prints(`1\x1b]0;title\a`, "(unreadable)")
	json := o.run(0, "bundles", namespace, "-o", "json").prints(`"1\u001b]0;title\u0007"`, `"unreadable": true`)
	Check(t, Lacks(deck.Raw()+text.stdout+text.stderr+json.stdout+json.stderr, recordMarker, escape))
	Check(t, os.RemoveAll(filepath.Join(o.home, "chart")))
	Check(t, filepath.WalkDir(o.home, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder has none
		return Lacks(string(content), recordMarker)
	}))
}
