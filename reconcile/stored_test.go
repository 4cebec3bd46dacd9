package reconcile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/store"
)

// The files under testdata/v1 were written by the release that introduced version 1
// of each format, for one run of the bundle in testdata/v1/shop. They never change.
const (
	storedFolder = "testdata/v1"
	storedRun    = "20261225-105508-kx4r"
)

func stored(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(storedFolder, name))
	Check(t, err)
	return content
}

func TestVersion1OfTheInventoryAndRevisionOpen(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	inventory := string(stored(t, "inventory.yaml"))
	eu.Apply("test", Namespace("stored-v1")+"---\n"+inventory+"---\n"+string(stored(t, "revision.yaml")))
	read, err := store.ReadInventory(t.Context(), eu.Client, store.Location{Bundle: "shop", Namespace: "stored-v1"})
	Check(t, err)
	Check(t, Equal(fmt.Sprint(read.Entries.Len(), " ", read.Member), "3 eu"))
	type line struct {
		object.Key
		store.Entry
	}
	for key, entry := range read.Entries.All() {
		Check(t, Contains(inventory, string(kube.JSON(line{Key: key, Entry: entry}))))
	}

	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(t, eu.Context())}})
	Check(t, err)
	defer members.Close()
	plan, err := New(members, Options{}).Undo(t.Context(), storedRun, nil)
	Check(t, err)
	var restored []string
	for _, c := range plan.Changes {
		restored = append(restored, fmt.Sprint(c.Name, " ", c.operations[0].Applied["data"]))
	}
	Check(t, Equal(fmt.Sprint(restored, plan.Errors), "[pruned map[value:1] updated map[value:1] key map[value:b25l]] []"))
}

// testdata/v2/revision.yaml is of a run of the same bundle, in the namespace stored-v2. It never changes either.
func TestVersion2OfTheRevisionOpens(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	revision, err := os.ReadFile("testdata/v2/revision.yaml")
	Check(t, err)
	space := Space("stored-v2")
	eu.Apply("test", Namespace(string(space))+space.In(ConfigMap("updated", "2"))+"---\n"+string(revision))

	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(t, eu.Context())}})
	Check(t, err)
	defer members.Close()
	plan, err := New(members, Options{}).Undo(t.Context(), "20261226-213218-afdk", nil)
	Check(t, err)
	var restored []string
	for _, c := range plan.Changes {
		content := c.operations[0].Content
		note := object.StringAt(content, "metadata", "annotations", "note")
		restored = append(restored, fmt.Sprint(c.Action, " ", c.Name, " ", content["data"], note))
	}
	const want = "[create pruned map[value:1]by-hand update updated map[value:1] create key map[value:b25l]] []"
	Check(t, Equal(fmt.Sprint(restored, plan.Errors), want))
}

// The files under testdata/v3 are of the install and the uninstall of a Helm release. They never change either.
func TestVersion3OfTheRevisionAndOfASavedPlanOpen(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	eu.Apply("test", Namespace("stored-v3"))
	for _, name := range []string{"inventory.yaml", "revision.yaml"} {
		eu.Apply("test", string(stored(t, "../v3/"+name)))
	}
	inventory, err := store.ReadInventory(t.Context(), eu.Client, store.Location{Bundle: "shop", Namespace: "stored-v3"})
	Check(t, err)
	Check(t, Equal(inventory.Release, "stored-v3/shop"))

	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(t, eu.Context())}})
	Check(t, err)
	defer members.Close()
	plan, err := New(members, Options{}).Undo(t.Context(), "20270101-231329-qejd", nil)
	Check(t, err)
	var restored []string
	for _, c := range plan.Changes {
		restored = append(restored, fmt.Sprint(c.Action, " ", c.Kind, " ", c.Name))
	}
	Check(t, Equal(fmt.Sprint(restored, plan.Errors), "[create ConfigMap conf create Release shop] []"))

	content := stored(t, "../v3/plan.json")
	saved, err := ReadPlan(content)
	Check(t, err)
	again, err := saved.file.Encode()
	Check(t, err)
	Check(t, Equal(string(again), string(content)))
}

func TestVersion1OfTheJournalOpens(t *testing.T) {
	run, err := history.Journal(storedFolder).Read(storedRun)
	Check(t, err)
	summary := fmt.Sprint(run.Outcome, " ", run.User, run.Bundles, run.Members, run.Namespaces,
		len(run.Changes), len(run.Results))
	Check(t, Equal(summary, "done ci@runner[shop] [eu] [stored-v1] 4 4"))
	Check(t, Contains(string(kube.JSON(run)),
		`"fields":[{"path":"data.value","from":"1","to":"2"}]`,
		`"action":"delete","apiVersion":"v1","kind":"ConfigMap","namespace":"stored-v1","name":"pruned","outcome":"done"`))
}

func TestVersion1OfASavedPlanOpensWhole(t *testing.T) {
	content := stored(t, "plan.json")
	saved, err := ReadPlan(content)
	Check(t, err)
	again, err := json.MarshalIndent(saved.file, "", " ")
	Check(t, err)
	Check(t, Equal(string(again)+"\n", string(content)))

	// Its Secrets are still recognised.
	saved.file.Folder = storedFolder
	reader := newPlanReader(saved)
	member := &fleet.Member{Identity: string(stored(t, "identity"))}
	unit := saved.file.Units[0]
	Check(t, Equal(reader.sealer.Identity(member.Identity), unit.Identity))
	restored := reader.restoreUnit(t.Context(), &desired.Target{Member: member, Aliases: []*fleet.Member{member}}, unit)
	Check(t, restored.secretsErr)
}
