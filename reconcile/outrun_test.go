package reconcile_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/reconcile"
)

// outrun has a controller write a Deployment's status between every read of it and the write that follows.
// Each JSON patch is left to onEdit, if there is one.
func (r *rig) outrun(onEdit sandbox.Interceptor) *rig {
	var writes atomic.Int32
	r.contexts[0] = r.eu.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/deployments/") {
			// It fails where there is no such object yet.
			_ = r.eu.Patch(request.Context(), "controller", request.URL.Path+"/status", types.MergePatchType, fmt.Sprintf(`{"status":{"replicas":%d}}`, writes.Add(1)))
		}
		if onEdit != nil && request.Header.Get("Content-Type") == string(types.JSONPatchType) {
			onEdit(w, request, server)
		} else {
			server.ServeHTTP(w, request)
		}
	})
	return r
}

// owners lists the managers of the Deployment web, and marks those that own its image.
func (r *rig) owners() (names []string) {
	live := r.eu.Object(r.Deployment("web")).Object
	image, err := fields.Parse(Image)
	Check(r.t, err)
	for _, manager := range fields.Managers(live) {
		name := fmt.Sprint(manager.Name, "/", manager.Entry["operation"])
		if manager.Set.Holds(live, image) {
			name += "*"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func TestStatusWritesDoNotVoidAnApproval(t *testing.T) {
	for _, name := range []string{"eu", "old"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, name).named().outrun(nil)
			r.options.Allow = reconcile.AllowReplace
			r.kubectl(withEnv("web:1", "A", "B"), "apply", "-f", "-")
			takeover := r.converge(keep, withEnv("web:2", "A"))
			Check(t, Equal(r.owners(), "[controller/Update fleetdeck/Apply*]"))
			r.undo(takeover).apply()
			Check(t, Equal(r.owners(), "[controller/Update]"))
			r.eu.Delete(r.Deployment("web"))

			r.converge(keep, withEnv("web:1", "A"))
			r.converge(keep, Annotated(withEnv("web:2", "A", "B"), "note", "<é & ~/>"))
			Check(t, Equal(r.owners(), "[controller/Update fleetdeck/Apply*]"))
			r.converge(keep, withEnv("web:3", "A"))
			r.eu.Expect(r.Deployment("web"), env, "[map[name:A value:x]]")
			r.eu.Expect(r.Deployment("web"), "metadata.annotations", Missing)

			r.converge(keep, strings.ReplaceAll(withEnv("web:3", "A"), "app: web", "app: other"))
			r.eu.Expect(r.Deployment("web"), "spec.selector.matchLabels.app", "other")
			r.converge(keep)
			r.eu.Expect(r.Deployment("web"), "kind", Missing)
		})
	}
}

func TestAnEditAmongStatusWritesStillVoidsIt(t *testing.T) {
	for name, edit := range map[string]string{
		"eu/changed":  `{"spec":{"minReadySeconds":9}}`,
		"old/changed": `{"spec":{"minReadySeconds":9}}`,
		"eu/labelled": `{"metadata":{"labels":{"hold":"yes"}}}`,
		"old/noted":   `{"metadata":{"annotations":{"hold":"yes"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			cluster, _, _ := strings.Cut(name, "/")
			r := newRig(t, cluster).named()
			r.converge(Deployment("web", "web:1"))
			r.outrun(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
				r.eu.Edit("other", r.Deployment("web"), edit)
				server.ServeHTTP(w, request)
			})
			Check(t, Equal(outcomes(r.save(Deployment("web", "web:2")).plan().run(approveAll)), cluster+" web stale"))
			r.eu.Expect(r.Deployment("web"), Image, "web:1")
		})
	}
}

func TestALostReplyAmongStatusWritesLeavesTheOwnershipInOrder(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Deployment("web", "web:1"))
	var edits atomic.Int32
	r.outrun(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if edits.Add(1) > 1 {
			server.ServeHTTP(w, request)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), request)
		w.WriteHeader(http.StatusBadGateway)
	})
	r.converge(Deployment("web", "web:2"))
	Check(t, Equal(r.owners(), "[controller/Update fleetdeck/Apply*]"))
}
