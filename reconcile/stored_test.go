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
	eu.Apply("test", Namespace("stored-v1")+"---\n"+string(stored(t, "inventory.yaml"))+"---\n"+string(stored(t, "revision.yaml")))
	read, err := readInventory(t.Context(), eu.Client, &Bundle{Name: "shop", StateNamespace: "stored-v1"})
	Check(t, err)
	Check(t, Equal(fmt.Sprint(len(read.entries), " ", read.member), "3 eu"))
	for k, e := range read.entries {
		Check(t, Contains(string(stored(t, "inventory.yaml")), string(kube.JSON(inventoryLine{k, e}))))
	}

	members, err := fleet.Open(t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(t, eu.Context())}})
	Check(t, err)
	defer members.Close()
	plan, err := New(members, Options{}).Undo(t.Context(), storedRun, nil)
	Check(t, err)
	var restored []string
	for _, c := range plan.Changes {
		restored = append(restored, fmt.Sprint(c.Name, " ", c.steps[0].send["data"]))
	}
	Check(t, Equal(fmt.Sprint(restored, plan.Errors), "[pruned map[value:1] updated map[value:1] key map[value:b25l]] []"))
}

func TestVersion1OfTheJournalOpens(t *testing.T) {
	run, err := history.Journal(storedFolder).Read(storedRun)
	Check(t, err)
	Check(t, Equal(fmt.Sprint(run.Outcome, " ", run.User, run.Bundles, run.Members, run.Namespaces, len(run.Changes), len(run.Results)), "done ci@runner[shop] [eu] [stored-v1] 4 4"))
	Check(t, Contains(string(kube.JSON(run)), `"fields":[{"path":"data.value","from":"1","to":"2"}]`, `"action":"delete","apiVersion":"v1","kind":"ConfigMap","namespace":"stored-v1","name":"pruned","outcome":"done"`))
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
	r := &resumption{SavedPlan: saved, sealer: newSealer(saved.file.Salt), renderers: map[digest]*renderer{}}
	member, from := &fleet.Member{Identity: string(stored(t, "identity"))}, saved.file.Units[0]
	u := &unit{member: member, aliases: []*fleet.Member{member}}
	for _, op := range from.Operations {
		u.wants = append(u.wants, r.want(op))
	}
	Check(t, Equal(hashedIdentity(saved.file.Salt, member.Identity), from.Identity))
	Check(t, r.refillSecrets(t.Context(), u, from))
}
