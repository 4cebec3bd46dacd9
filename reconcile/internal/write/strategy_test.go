package write_test

import (
	"os"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// subject is a ConfigMap whose value is "old", or which is missing, and a strategy that makes it "new" or deletes it.
type subject struct {
	cluster  Cluster
	space    Space
	wanted   *desired.Object
	strategy write.Strategy
}

func newSubject(t *testing.T, kind string) subject {
	t.Helper()
	s := subject{cluster: Get(t, "eu")}
	s.space = NewSpace(s.cluster)
	if kind != "create" {
		s.cluster.Apply(object.FieldManager, s.space.In(ConfigMap("settings", "old")))
	}
	key := object.Key{Kind: "ConfigMap", Namespace: string(s.space), Name: "settings"}
	s.wanted = &desired.Object{Address: object.Address{Key: key, Resource: kube.Core("configmaps")}}
	data := map[string]any{"value": "new"}
	content := map[string]any{"apiVersion": "v1", "kind": key.Kind, "metadata": map[string]any{"name": key.Name}, "data": data}
	create := write.Create{Object: s.wanted, Content: content}
	patch := write.Patch{Object: s.wanted, Body: map[string]any{"data": data}}
	s.strategy = map[string]write.Strategy{
		"create":   create,
		"apply":    write.Apply{Object: s.wanted, Content: content},
		"patch":    patch,
		"takeover": write.Takeover{Patch: patch, Content: content},
		"replace":  write.Replace{Create: create},
		"delete":   write.Delete{Object: s.wanted},
	}[kind]
	return s
}

func (s subject) guard() write.Guard {
	return write.GuardOf(s.wanted, s.cluster.Object(s.wanted.Path()))
}

func (s subject) send(t *testing.T, guard write.Guard) error {
	t.Helper()
	_, err := s.strategy.Send(t.Context(), &write.Sender{Client: s.cluster.Client, OnWait: func(string) {}}, guard)
	return err
}

func forEachStrategy(t *testing.T, kinds []string, test func(t *testing.T, kind string, s subject)) {
	t.Helper()
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind, newSubject(t, kind))
		})
	}
}

var allStrategies = []string{"create", "apply", "patch", "takeover", "replace", "delete"}

func TestADryRunStoresNothing(t *testing.T) {
	forEachStrategy(t, allStrategies, func(t *testing.T, kind string, s subject) {
		before := s.guard()
		_, err := s.cluster.Client.Do(t.Context(), s.strategy.DryRun())
		if kind == "replace" {
			Check(t, Equal(apierrors.ReasonForError(err), "AlreadyExists"))
		} else {
			Check(t, err)
		}
		Check(t, Equal(s.guard().ResourceVersion, before.ResourceVersion))
	})
}

func TestAWriteStoresWhatItsDryRunAnswered(t *testing.T) {
	forEachStrategy(t, []string{"create", "apply", "patch", "takeover"}, func(t *testing.T, _ string, s subject) {
		response, err := s.cluster.Client.Do(t.Context(), s.strategy.DryRun())
		Check(t, err)
		predicted, err := kube.Decode(response.Body)
		Check(t, err)
		Check(t, s.send(t, s.guard()))
		stored := s.cluster.Object(s.wanted.Path())
		Check(t, Equal(fields.YAML(fields.Content(stored.Object)), fields.YAML(fields.Content(predicted.Object))))
		s.cluster.Expect(s.wanted.Path(), "data.value", "new")
	})
}

func TestAWriteConflictsWithAnEditThatItsGuardHasNotSeen(t *testing.T) {
	forEachStrategy(t, allStrategies, func(t *testing.T, _ string, s subject) {
		guard := s.guard()
		s.cluster.Apply("someone", s.space.In(ConfigMap("settings", "edited")))
		Check(t, Equal(apierrors.ReasonForError(s.send(t, guard)), "Conflict"))
		s.cluster.Expect(s.wanted.Path(), "data.value", "edited")
	})
}

func TestAnUpdateDoesNotBringBackADeletedObject(t *testing.T) {
	forEachStrategy(t, []string{"apply", "patch", "takeover"}, func(t *testing.T, _ string, s subject) {
		guard := s.guard()
		s.cluster.Delete(s.wanted.Path())
		Check(t, Equal(apierrors.ReasonForError(s.send(t, guard)), "Conflict"))
		s.cluster.Expect(s.wanted.Path(), "kind", Missing)
	})
}
