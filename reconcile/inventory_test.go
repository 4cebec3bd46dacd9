package reconcile

import (
	"crypto/rand"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

func TestAnInventoryLargerThanOneConfigMap(t *testing.T) {
	t.Parallel()
	eu := testbed.Get(t, "eu")
	bundle := &Bundle{Name: "large", StateNamespace: string(testbed.NewSpace(eu))}
	large := &inventory{entries: map[key]entry{}}
	for range 50_000 {
		large.entries[key{Kind: "ConfigMap", Name: rand.Text()}] = entry{UID: types.UID(rand.Text())}
	}
	testbed.Check(t, large.write(t.Context(), eu.Client, bundle, "run"))
	read, err := readInventory(t.Context(), eu.Client, bundle)
	testbed.Check(t, err)
	if len(read.parts) == 0 || !maps.Equal(read.entries, large.entries) {
		t.Fatalf("read %d entries from %d further parts", len(read.entries), len(read.parts))
	}
	clear(read.entries)
	testbed.Check(t, read.write(t.Context(), eu.Client, bundle, "run"))
	left, err := eu.Client.ListMetadata(t.Context(), configMaps(bundle), kube.Labelled(stateLabel))
	testbed.Check(t, err)
	testbed.Check(t, testbed.Equal(len(left.Items), "0"))
}
