package store

import (
	"crypto/rand"
	"maps"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func TestAnInventoryLargerThanOneConfigMap(t *testing.T) {
	t.Parallel()
	eu := testbed.Get(t, "eu")
	location := Location{Bundle: "large", Namespace: string(testbed.NewSpace(eu))}
	large := &Inventory{location: location}
	for range 50_000 {
		large.Entries.Set(object.Key{Kind: "ConfigMap", Name: rand.Text()}, Entry{UID: types.UID(rand.Text())})
	}
	testbed.Check(t, large.write(t.Context(), eu.Client, "run"))
	read, err := ReadInventory(t.Context(), eu.Client, location)
	testbed.Check(t, err)
	if len(read.parts) == 0 || !maps.Equal(read.Entries.byKey, large.Entries.byKey) {
		t.Fatalf("read %d entries from %d further parts", read.Entries.Len(), len(read.parts))
	}
	read.Entries = Entries{}
	testbed.Check(t, read.write(t.Context(), eu.Client, "run"))
	left, err := eu.Client.ListMetadata(t.Context(), location.configMaps(), kube.Labelled(object.StateLabel))
	testbed.Check(t, err)
	testbed.Check(t, testbed.Equal(len(left.Items), "0"))
}
