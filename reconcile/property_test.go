package reconcile_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/reconcile"
)

// bundleModel has, for one bundle, what the manifests say, and what belongs to others.
type bundleModel struct {
	*rig
	random    *rand.Rand
	manifests map[string]map[string]string // by name, the data of a ConfigMap
	foreign   map[string]string            // by name, the resource version that must stay
	// writesLeft counts down to the moment at which a run is cancelled.
	writesLeft atomic.Int32
	cancel     atomic.Pointer[context.CancelFunc]
}

var modelNames = []string{"a", "b", "c", "d", "e", "f"}

func pick[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

func (m *bundleModel) editManifest(name string) {
	// To name an object of others is to ask for it, which is not what is tested here.
	if m.foreign[name] != "" {
		return
	}
	m.manifests[name] = map[string]string{"fixed": "x", pick(m.random, "k1", "k2"): pick(m.random, "1", "2", "3")}
}

// editOutside deletes, edits or creates an object as someone else would, or does nothing.
func (m *bundleModel) editOutside(name string) {
	path := m.ConfigMap(name)
	exists := m.first.Object(path) != nil
	choice := m.random.IntN(5)
	switch {
	case m.foreign[name] != "":
	case choice == 0 && exists:
		m.first.Delete(path)
	case choice == 1 && exists:
		m.first.Edit("other", path, `{"data":{"fixed":`+pick(m.random, `"theirs"`, "null")+`}}`)
	case choice == 2 && exists:
		m.first.Edit("other", path, `{"metadata":{"labels":null}}`)
	case m.manifests[name] == nil && choice == 3:
		if exists {
			m.first.Delete(path)
		}
		m.first.Apply("other", m.withBundleLabel(ConfigMap(name, "theirs")))
		m.foreign[name] = m.first.Field(path, "metadata.resourceVersion")
	}
}

func (m *bundleModel) planNow() shownPlan {
	manifests := []string{keep}
	for _, name := range slices.Sorted(maps.Keys(m.manifests)) {
		var data []string
		for key, value := range m.manifests[name] {
			data = append(data, fmt.Sprintf("%s: %q", key, value))
		}
		const format = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}\n"
		manifests = append(manifests, fmt.Sprintf(format, name, strings.Join(data, ", ")))
	}
	return m.save(manifests...).plan()
}

// step does one random thing.
func (m *bundleModel) step() {
	name := pick(m.random, modelNames...)
	switch m.random.IntN(10) {
	case 0, 1, 2:
		m.editManifest(name)
	case 3:
		delete(m.manifests, name)
	case 4, 5:
		m.editOutside(name)
	case 6:
		m.planNow().apply()
	case 7:
		plan := m.planNow()
		m.editOutside(name)
		plan.run(approveAll)
	default:
		m.applyAndCancel()
	}
}

// applyAndCancel starts a run, and has cancelAtLastWrite cancel it after a few writes.
func (m *bundleModel) applyAndCancel() {
	plan := m.planNow()
	ctx, cancel := context.WithCancel(m.t.Context())
	defer cancel()
	m.cancel.Store(&cancel)
	m.writesLeft.Store(1 + m.random.Int32N(6))
	run, err := plan.engine.Apply(ctx, reconcile.Approval{Plan: plan.Plan, Changes: plan.Changes})
	Check(m.t, err)
	run.Wait()
	m.writesLeft.Store(0)
}

// cancelAtLastWrite is an interceptor. It cancels once that write is carried out, and before the answer is whole.
func (m *bundleModel) cancelAtLastWrite(w http.ResponseWriter, request *http.Request, server http.Handler) {
	if IsWrite(request) {
		left := m.writesLeft.Add(-1)
		if left == 0 {
			cancel := *m.cancel.Load()
			defer cancel()
		}
	}
	server.ServeHTTP(w, request)
}

// expectClusterToMatch requires the objects to be as the manifests say, and those of others to be untouched.
func (m *bundleModel) expectClusterToMatch() {
	for _, name := range modelNames {
		path := m.ConfigMap(name)
		switch {
		case m.foreign[name] != "":
			m.first.Expect(path, "metadata.resourceVersion", m.foreign[name])
		case m.manifests[name] == nil:
			m.first.Expect(path, "kind", Missing)
		default:
			m.first.Expect(path, "data", fmt.Sprint(m.manifests[name]))
		}
	}
}

func TestAnySequenceConvergesAndSparesWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	for seed := range uint64(Rounds(6)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &bundleModel{
				rig:       newRig(t, "eu").named(),
				random:    rand.New(rand.NewPCG(seed, 0)),
				manifests: map[string]map[string]string{},
				foreign:   map[string]string{},
			}
			m.intercept(m.cancelAtLastWrite)
			for range 40 {
				m.step()
			}
			m.planNow().apply()
			m.plan().is()
			m.expectClusterToMatch()
		})
	}
}
