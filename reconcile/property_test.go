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

// world is a model of one bundle: what the manifests say, and what belongs to others.
type world struct {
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

func (w *world) editManifest(name string) {
	// To name an object of others is to ask for it, which is not what is tested here.
	if w.foreign[name] != "" {
		return
	}
	w.manifests[name] = map[string]string{"fixed": "x", pick(w.random, "k1", "k2"): pick(w.random, "1", "2", "3")}
}

func (w *world) editOutside(name string) {
	path := w.ConfigMap(name)
	exists := w.eu.Object(path) != nil
	switch choice := w.random.IntN(5); {
	case w.foreign[name] != "":
	case choice == 0 && exists:
		w.eu.Delete(path)
	case choice == 1 && exists:
		w.eu.Edit("other", path, `{"data":{"fixed":`+pick(w.random, `"theirs"`, "null")+`}}`)
	case choice == 2 && exists:
		w.eu.Edit("other", path, `{"metadata":{"labels":null}}`)
	case w.manifests[name] == nil && choice == 3:
		if exists {
			w.eu.Delete(path)
		}
		w.eu.Apply("other", w.labelled(ConfigMap(name, "theirs")))
		w.foreign[name] = w.eu.Field(path, "metadata.resourceVersion")
	}
}

func (w *world) planNow() shown {
	manifests := []string{keep}
	for _, name := range slices.Sorted(maps.Keys(w.manifests)) {
		var data []string
		for key, value := range w.manifests[name] {
			data = append(data, fmt.Sprintf("%s: %q", key, value))
		}
		manifests = append(manifests, fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}\n", name, strings.Join(data, ", ")))
	}
	return w.save(manifests...).plan()
}

func (w *world) step() {
	switch name := pick(w.random, modelNames...); w.random.IntN(10) {
	case 0, 1, 2:
		w.editManifest(name)
	case 3:
		delete(w.manifests, name)
	case 4, 5:
		w.editOutside(name)
	case 6:
		w.planNow().apply()
	case 7:
		plan := w.planNow()
		w.editOutside(name)
		plan.run(approveAll)
	default:
		plan := w.planNow()
		ctx, cancel := context.WithCancel(w.t.Context())
		defer cancel()
		w.cancel.Store(&cancel)
		w.writesLeft.Store(1 + w.random.Int32N(6))
		run, err := plan.engine.Apply(ctx, reconcile.Approval{Plan: plan.Plan, Changes: plan.Changes})
		Check(w.t, err)
		run.Wait()
		w.writesLeft.Store(0)
	}
}

func TestAnySequenceConvergesAndSparesWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	for seed := range uint64(Rounds(6)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{rig: newRig(t, "eu").named(), random: rand.New(rand.NewPCG(seed, 0)), manifests: map[string]map[string]string{}, foreign: map[string]string{}}
			w.contexts[0] = w.eu.Through(func(out http.ResponseWriter, request *http.Request, server http.Handler) {
				if writes(request) && w.writesLeft.Add(-1) == 0 {
					defer (*w.cancel.Load())() // once it is carried out, and before the answer is whole
				}
				server.ServeHTTP(out, request)
			})
			for range 40 {
				w.step()
			}
			w.planNow().apply()
			w.plan().is()
			for _, name := range modelNames {
				path := w.ConfigMap(name)
				switch {
				case w.foreign[name] != "":
					w.eu.Expect(path, "metadata.resourceVersion", w.foreign[name])
				case w.manifests[name] == nil:
					w.eu.Expect(path, "kind", Missing)
				default:
					w.eu.Expect(path, "data", fmt.Sprint(w.manifests[name]))
				}
			}
		})
	}
}
