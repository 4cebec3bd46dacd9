package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/history"
)

// objectState is an object without what the server keeps of it. It is zero for one that is missing or being deleted.
type objectState struct {
	uid     types.UID
	content map[string]any
}

func (s objectState) exists() bool { return s.uid != "" }

func stateOf(kind string, live *unstructured.Unstructured) objectState {
	switch {
	case live.GetDeletionTimestamp() != nil:
		return objectState{}
	case kind == "PersistentVolumeClaim": // controllers change its owners; it only has to stay
		return objectState{uid: live.GetUID()}
	}
	content := fields.Content(live.Object)
	delete(content, "kind") // the items of a list lack these two
	delete(content, "apiVersion")
	for _, allocated := range []string{"clusterIP", "clusterIPs"} {
		content = fields.Named("spec", allocated).Without(content)
	}
	return objectState{uid: live.GetUID(), content: content}
}

// objectStory has the states that an object went through, in order, with no two alike in a row.
type objectStory []objectState

func (s objectStory) last() objectState { return s[len(s)-1] }

// String gives the steps as "delete create".
func (s objectStory) String() string {
	var steps []string
	for i := 1; i < len(s); i++ {
		switch {
		case !s[i].exists():
			steps = append(steps, "delete")
		case !s[i-1].exists():
			steps = append(steps, "create")
		default:
			steps = append(steps, "update")
		}
	}
	return strings.Join(steps, " ")
}

// differsFrom returns an error unless the story, which has a step, is the change that was shown or the first half of a replace.
func (s objectStory) differsFrom(shown history.Change) error {
	steps := s.String()
	isReplace := shown.Action == "replace" && (steps == "delete create" || steps == "delete")
	switch {
	case steps != shown.Action && !isReplace:
		return fmt.Errorf("the plan showed %q, and the watch saw %q", shown.Action, steps)
	case !s.last().exists():
		return nil
	case shown.Action == "create":
		return differsFromManifest(s.last().content, shown)
	}
	before := s[0].content
	after := s.last().content
	for _, field := range shown.Fields {
		path, err := fields.Parse(field.Path)
		if err != nil {
			return err
		}
		if shown.Kind != "Secret" && (!holds(before, path, field.From) || !holds(after, path, field.To)) {
			return fmt.Errorf("%s did not go from %s to %s:\n%s", path, field.From, field.To, fields.YAML(after))
		}
		before = path.Without(before)
		after = path.Without(after)
	}
	return Equal(fields.YAML(after), fields.YAML(before))
}

// holds reports whether a field has the value that a diff gave, which is empty or null for a missing one.
func holds(content map[string]any, path fields.Path, shown json.RawMessage) bool {
	var want, got any
	value, _ := path.Get(content)
	_ = json.Unmarshal(shown, &want)
	_ = json.Unmarshal(kube.JSON(value), &got)
	return reflect.DeepEqual(got, want)
}

// differsFromManifest returns an error unless an object has all that its create showed.
func differsFromManifest(content map[string]any, shown history.Change) error {
	var manifest map[string]any
	if err := yaml.Unmarshal([]byte(shown.Manifest), &manifest); err != nil {
		return err
	}
	delete(manifest, "kind")
	delete(manifest, "apiVersion")
	for _, allocated := range []string{"clusterIP", "clusterIPs"} {
		manifest = fields.Named("spec", allocated).Without(manifest)
	}
	if shown.Kind == "Secret" { // its values are masked
		manifest = map[string]any{"metadata": manifest["metadata"]}
	}
	if !isPartOf(manifest, content) {
		return fmt.Errorf("the plan showed\n%s\nand the server has\n%s", shown.Manifest, fields.YAML(content))
	}
	return nil
}

func isPartOf(part, whole any) bool {
	switch typed := part.(type) {
	case map[string]any:
		entries, _ := whole.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(typed)), func(key string) bool {
			return !isPartOf(typed[key], entries[key])
		})
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(typed, items, isPartOf)
	}
	return fmt.Sprint(part) == fmt.Sprint(whole)
}

// witness watches the objects in an operator's namespace, other than fleetdeck's records. It knows them as "Kind name".
type witness struct {
	o           *operator
	collections map[string]string // by kind

	mu      sync.Mutex
	stories map[string]objectStory
	// versions has the newest resource version of each object that exists.
	versions map[string]string
	err      error
}

const notRecords = "!fleetdeck/state"

// newWitness returns once it knows the objects that are there.
func newWitness(o *operator) *witness {
	w := &witness{o: o, stories: map[string]objectStory{}, versions: map[string]string{}}
	w.collections = map[string]string{
		"ConfigMap":             o.ConfigMap(""),
		"Secret":                o.Core("secrets", ""),
		"Service":               o.Core("services", ""),
		"PersistentVolumeClaim": o.Core("persistentvolumeclaims", ""),
		"Deployment":            strings.TrimSuffix(o.Deployment(""), "/"),
		"StatefulSet":           "/apis/apps/v1/namespaces/" + string(o.Space) + "/statefulsets",
	}
	ctx, stop := context.WithCancel(o.t.Context())
	var watching, listing sync.WaitGroup
	for kind, path := range w.collections {
		listing.Add(1)
		listed := sync.OnceFunc(listing.Done)
		watching.Go(func() {
			o.first.Client.Follow(ctx, kube.Watch{
				Path:  path,
				Query: kube.Labelled(notRecords),
				Listed: func(items []json.RawMessage) {
					for _, item := range items {
						w.note(kind, item, false)
					}
					listed()
				},
				Changed: func(item json.RawMessage, deleted bool) { w.note(kind, item, deleted) },
				Failed:  w.fail,
			})
		})
	}
	o.t.Cleanup(func() {
		stop()
		watching.Wait()
	})
	listing.Wait()
	w.takeStories()
	return w
}

func (w *witness) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = errors.Join(w.err, err)
}

func (w *witness) note(kind string, item json.RawMessage, deleted bool) {
	live, err := kube.Decode(item)
	if err != nil {
		w.fail(err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	name := kind + " " + live.GetName()
	state := stateOf(kind, live)
	w.versions[name] = live.GetResourceVersion()
	if deleted {
		state = objectState{}
		delete(w.versions, name)
	}
	if w.stories[name] == nil {
		w.stories[name] = objectStory{{}}
	}
	if !reflect.DeepEqual(w.stories[name].last(), state) {
		w.stories[name] = append(w.stories[name], state)
	}
}

// catchUp waits until the watches have shown all that the server holds.
func (w *witness) catchUp() {
	w.o.t.Helper()
	Eventually(w.o.t, func() error {
		stored := map[string]string{}
		for kind, path := range w.collections {
			page, err := w.o.first.Client.ListMetadata(w.o.t.Context(), path, kube.Labelled(notRecords))
			Check(w.o.t, err)
			for _, item := range page.Items {
				stored[kind+" "+item.Name] = item.ResourceVersion
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		Check(w.o.t, w.err)
		return Equal(w.versions, fmt.Sprint(stored))
	})
}

// changed returns the stories of the objects that have changed since takeStories.
func (w *witness) changed() map[string]objectStory {
	w.o.t.Helper()
	w.catchUp()
	w.mu.Lock()
	defer w.mu.Unlock()
	stories := maps.Clone(w.stories)
	maps.DeleteFunc(stories, func(_ string, story objectStory) bool { return len(story) == 1 })
	return stories
}

// takeStories returns what changed does, and has each story start anew.
func (w *witness) takeStories() map[string]objectStory {
	w.o.t.Helper()
	stories := w.changed()
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, story := range stories {
		w.stories[name] = slices.Clone(w.stories[name][len(story)-1:])
	}
	return stories
}

// contents prints each object that exists.
func (w *witness) contents() string {
	w.o.t.Helper()
	w.catchUp()
	w.mu.Lock()
	defer w.mu.Unlock()
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.stories)) {
		if state := w.stories[name].last(); state.exists() {
			fmt.Fprintf(&text, "%s: %s\n", name, kube.JSON(state.content))
		}
	}
	return text.String()
}
