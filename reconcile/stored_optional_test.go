package reconcile

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
	"fleetdeck/reconcile/manifest"
)

// The files under testdata/optional have the keys that only some bundles cause to be written. fleetdeck wrote them,
// for bundles in namespaces of their own; only the user's name and the folder were replaced. They never change.
const (
	optionalFolder    = "testdata/optional"
	optionalNamespace = "stored-keys"
)

func storedOptional(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(optionalFolder, name))
	Check(t, err)
	return string(content)
}

// storedObjects reads a file of ConfigMaps or Secrets.
func storedObjects[T any](t *testing.T, name string) []T {
	t.Helper()
	var objects []T
	for document := range strings.SplitSeq(storedOptional(t, name), "---\n") {
		var decoded T
		Check(t, yaml.Unmarshal([]byte(document), &decoded))
		objects = append(objects, decoded)
	}
	return objects
}

func unzipped(t *testing.T, packed []byte) []byte {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	Check(t, err)
	content, err := io.ReadAll(reader)
	Check(t, err)
	return content
}

// requireWhole fails unless a value that was read from some JSON still has all of it, and nothing else.
func requireWhole(t *testing.T, read any, stored []byte) {
	t.Helper()
	var got, want any
	Check(t, json.Unmarshal(kube.JSON(read), &got))
	Check(t, json.Unmarshal(stored, &want))
	Check(t, Equal(string(kube.JSON(got)), string(kube.JSON(want))))
}

func TestSavedPlansWithOptionalKeysOpenWhole(t *testing.T) {
	for name, keys := range map[string][]string{
		"../v2/plan.json":             {`"version": 2`, `"dependencies"`, `"unplanned"`, `"unowned"`, `"sops"`, `"takes"`},
		"plan-charts.json":            {`"version": 3`, `"hook"`, `"upgrade"`, `"needsSettings"`, `"health"`},
		"plan-broken-dependency.json": {`"error"`},
		"plan-sweep.json":             {`"sweep"`, `"fingerprint"`},
	} {
		content := storedOptional(t, name)
		saved, err := ReadPlan([]byte(content))
		Check(t, err)
		again, err := saved.file.Encode()
		Check(t, err)
		Check(t, Equal(string(again), content))
		Check(t, Contains(content, keys...))
	}
}

func TestTheVersionsInAnInventoryOpenWholeAndStillMatch(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	eu.Apply("test", Namespace("stored-versions"))
	eu.Apply("test", storedOptional(t, "inventory-versions.yaml"))
	inventory, err := store.ReadInventory(t.Context(), eu.Client, store.Location{Bundle: "shop", Namespace: "stored-versions"})
	Check(t, err)
	live, err := kube.Decode([]byte(storedOptional(t, "recorded-metadata.json")))
	Check(t, err)
	entry := inventory.Entry(object.Key{Group: "apps", Kind: "Deployment", Namespace: "stored-versions", Name: "web"})
	Check(t, Equal(entry.Version, fmt.Sprint(object.VersionOf(live))))
	Check(t, Equal(entry.Server, "v1.34"))
}

func TestInventoriesAndRevisionsWithOptionalKeysOpenWhole(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	eu.Apply("test", Namespace(optionalNamespace))
	eu.Apply("test", storedOptional(t, "inventories.yaml"))
	eu.Apply("test", storedOptional(t, "revisions.yaml"))
	for _, head := range storedObjects[corev1.ConfigMap](t, "inventories.yaml") {
		location := store.Location{Bundle: head.Labels["fleetdeck/of"], Namespace: optionalNamespace}
		inventory, err := store.ReadInventory(t.Context(), eu.Client, location)
		Check(t, err)
		requireWhole(t, inventory.Names, []byte(head.Data["names"]))
		if chart, hasChart := head.Data["chart"]; hasChart {
			requireWhole(t, inventory.Chart, []byte(chart))
		}
		for line := range strings.Lines(head.Data["objects"]) {
			var read struct {
				object.Key
				store.Entry
			}
			Check(t, json.Unmarshal([]byte(line), &read.Key))
			read.Entry = inventory.Entry(read.Key)
			requireWhole(t, read, []byte(line))
		}
	}

	revisions, err := store.ReadRevisions(t.Context(), eu.Client, []string{optionalNamespace}, "20270102-073333-bhtq")
	Check(t, err)
	revisionOf := map[string]*store.Revision{}
	for _, revision := range revisions {
		revisionOf[revision.Location.Bundle] = revision
	}
	for _, part := range storedObjects[corev1.Secret](t, "revisions.yaml") {
		requireWhole(t, revisionOf[part.Labels["fleetdeck/of"]], unzipped(t, part.Data["revision.gz"]))
	}
}

func TestHelmRecordsOpenWhole(t *testing.T) {
	var lookedUp []string
	for _, secret := range storedObjects[corev1.Secret](t, "releases.yaml") {
		record, err := helm.Decode(secret.Data["release"])
		Check(t, err)
		packed, err := base64.StdEncoding.AppendDecode(nil, secret.Data["release"])
		Check(t, err)
		requireWhole(t, record, unzipped(t, packed))
		lookedUp = append(lookedUp, record.Note.LookedUp...)
	}
	Check(t, Equal(lookedUp, "[Secret stored-keys/cache]"))
}

func TestTheJournalsOfARestartAndOfAProtectedScaleOpenWhole(t *testing.T) {
	for id, verb := range map[string]string{"20270102-073339-hccn": history.Restart, "20270102-073339-lenx": history.Scale} {
		run, err := history.Journal(optionalFolder).Read(id)
		Check(t, err)
		Check(t, Equal(run.Workload.Verb, verb))

		// Written again, it is the file without its first line, which the last one replaces.
		again := history.Journal(t.TempDir())
		Check(t, again.Append(history.Run{ID: id, Changes: run.Changes, Results: run.Results}))
		run.Changes = nil
		run.Results = nil
		Check(t, again.Append(run))
		written, err := os.ReadFile(filepath.Join(string(again), id+".jsonl"))
		Check(t, err)
		_, want, _ := strings.Cut(storedOptional(t, id+".jsonl"), "\n")
		Check(t, Equal(string(written), want))
	}
}

func TestAStoredChartIsFoundInTheCache(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // without helm, nothing can be pulled
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	cache, err := os.UserCacheDir()
	Check(t, err)
	Check(t, os.CopyFS(filepath.Join(cache, "fleetdeck", "charts"), os.DirFS(filepath.Join(optionalFolder, "charts"))))
	chart := &manifest.Chart{Name: "tool", Repository: "http://127.0.0.1:18879", Version: "1.0.0", Release: "tool"}
	read, err := manifest.Read(t.Context(), manifest.Source{Chart: chart}, manifest.Options{KubeVersion: "v1.34.3"})
	Check(t, err)
	Check(t, Contains(string(kube.JSON(read.Objects)), `"name":"tool"`, `"name":"tool-hook"`))
}
