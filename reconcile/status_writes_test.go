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

// writeStatusBeforeEachWrite has a controller write a Deployment's status between every read of it and the write that
// follows. Each JSON patch is left to onEdit, if there is one.
func writeStatusBeforeEachWrite(r *rig, onEdit sandbox.Interceptor) {
	var writes atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/deployments/") {
			status := fmt.Sprintf(`{"status":{"replicas":%d}}`, writes.Add(1))
			// It fails where there is no such object yet.
			_ = r.first.Patch(request.Context(), "controller", request.URL.Path+"/status", types.MergePatchType, status)
		}
		if onEdit != nil && request.Header.Get("Content-Type") == string(types.JSONPatchType) {
			onEdit(w, request, server)
		} else {
			server.ServeHTTP(w, request)
		}
	})
}

// fieldManagers lists those of the Deployment web, with a star on those that own its image.
func fieldManagers(r *rig) (names []string) {
	live := r.first.Object(r.Deployment("web")).Object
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
	OnNewestAndOldest(t, func(t *testing.T, name string) {
		r := newRig(t, name).named()
		writeStatusBeforeEachWrite(r, nil)
		r.options.Allow = reconcile.AllowReplace
		r.kubectl(withEnv("web:1", "A", "B"), "apply", "-f", "-")
		takeover := r.converge(keep, withEnv("web:2", "A"))
		Check(t, Equal(fieldManagers(r), "[controller/Update fleetdeck/Apply*]"))
		r.undo(takeover).apply()
		Check(t, Equal(fieldManagers(r), "[controller/Update kubectl-client-side-apply/Update*]"))
		r.first.Delete(r.Deployment("web"))

		r.converge(keep, withEnv("web:1", "A"))
		r.converge(keep, Annotated(withEnv("web:2", "A", "B"), "note", "<é & ~/>"))
		Check(t, Equal(fieldManagers(r), "[controller/Update fleetdeck/Apply*]"))
		r.converge(keep, withEnv("web:3", "A"))
		r.first.Expect(r.Deployment("web"), envField, "[map[name:A value:x]]")
		r.first.Expect(r.Deployment("web"), "metadata.annotations", Missing)

		r.converge(keep, strings.ReplaceAll(withEnv("web:3", "A"), "app: web", "app: other"))
		r.first.Expect(r.Deployment("web"), "spec.selector.matchLabels.app", "other")
		r.converge(keep)
		r.first.Expect(r.Deployment("web"), "kind", Missing)
	})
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
			writeStatusBeforeEachWrite(r, func(w http.ResponseWriter, request *http.Request, server http.Handler) {
				r.first.Edit("other", r.Deployment("web"), edit)
				server.ServeHTTP(w, request)
			})
			Check(t, Equal(outcomes(r.save(Deployment("web", "web:2")).plan().run(approveAll)), cluster+" web stale"))
			r.first.Expect(r.Deployment("web"), Image, "web:1")
		})
	}
}

func TestALostReplyAmongStatusWritesLeavesTheOwnershipInOrder(t *testing.T) {
	r := newRig(t, "eu").named()
	r.converge(Deployment("web", "web:1"))
	var edits atomic.Int32
	writeStatusBeforeEachWrite(r, func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if edits.Add(1) > 1 {
			server.ServeHTTP(w, request)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), request)
		w.WriteHeader(http.StatusBadGateway)
	})
	r.converge(Deployment("web", "web:2"))
	Check(t, Equal(fieldManagers(r), "[controller/Update fleetdeck/Apply*]"))
}
