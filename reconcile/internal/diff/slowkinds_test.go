package diff

import (
	"testing"
	"time"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

func TestAKindIsGivenUpOnlyAfterManySlowObjectsInARow(t *testing.T) {
	var kinds SlowKinds
	noteSlow := func(count int) {
		for range count {
			kinds.Note(object.SecretKind, kube.Slow{Timeout: time.Second})
		}
	}
	noteSlow(maxSlowInARow - 1)
	kinds.Note(object.SecretKind, nil)
	noteSlow(maxSlowInARow - 1)
	if err := kinds.Check(object.SecretKind); err != nil {
		t.Fatalf("an answer did not end the streak: %v", err)
	}
	noteSlow(1)
	if err := kinds.Check(object.SecretKind); !kube.IsSlow(err) {
		t.Errorf("got %v, want the kind to be given up", err)
	}
	if err := kinds.Check(object.ClaimKind); err != nil {
		t.Errorf("another kind was given up: %v", err)
	}
}
