package reconcile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/kube"
)

const inventoryVersion = 1

// inventory lists what a bundle owns on one member. docs/stored.md gives its format.
type inventory struct {
	entries map[key]entry
	// member is the name under which the cluster was last applied to.
	member string
	// metadata has no resource version if nothing is stored yet.
	metadata metav1.ObjectMeta
	parts    []string
}

type entry struct {
	UID types.UID `json:"uid,omitempty"`
	// Pending is set before an object is created or adopted, when its UID cannot be known yet.
	Pending bool `json:"pending,omitempty"`
	// Manifest and Fields are digests of what was applied last, and of the fields that we owned after it.
	Manifest string `json:"manifest,omitempty"`
	Fields   string `json:"fields,omitempty"`
	// Shared names the other tool whose marks the object still had after our last write.
	Shared string `json:"shared,omitempty"`
}

type inventoryLine struct {
	key
	entry
}

// owns tells our object from another of the same name. Labels alone prove nothing, since controllers copy them.
func (e entry) owns(live *unstructured.Unstructured, bundle string) bool {
	return e.UID == live.GetUID() || e.Pending && live.GetLabels()[bundleLabel] == bundle && ourFields(live) != nil
}

func inventoryName(bundle *Bundle) string { return "fleetdeck-" + bundle.Name }

func configMaps(bundle *Bundle) string {
	return kube.Path(kube.Core("configmaps"), bundle.stateNamespace(), "")
}

// inventoryWant lets the inventory be watched like any other object.
func inventoryWant(bundle *Bundle) *want {
	return &want{key: key{Kind: "ConfigMap", Namespace: bundle.stateNamespace(), Name: inventoryName(bundle)}, resource: kube.Core("configmaps")}
}

func readInventory(ctx context.Context, client kube.Client, bundle *Bundle) (*inventory, error) {
	get := func(name string) (corev1.ConfigMap, error) {
		return kube.Into[corev1.ConfigMap](ctx, client, kube.Request{Path: configMaps(bundle) + "/" + name})
	}
	for attempt := 1; ; attempt++ {
		head, err := get(inventoryName(bundle))
		if apierrors.IsNotFound(err) {
			return &inventory{entries: map[key]entry{}}, nil
		} else if err != nil {
			return nil, stateError(bundle, "read its inventory", err)
		}
		read, err := decodeInventory(head, get)
		switch {
		case err == nil:
			return read, nil
		case apierrors.IsNotFound(err) && attempt < 3: // a run has just replaced its parts
		case errors.Is(err, errNewer):
			return nil, fmt.Errorf("bundle %s: its inventory, ConfigMap %s/%s, %w", bundle.Name, head.Namespace, head.Name, err)
		default:
			return nil, fmt.Errorf("bundle %s: its inventory, ConfigMap %s/%s, %w; restore it, or delete it to start a new one, which forgets what there is to prune",
				bundle.Name, head.Namespace, head.Name, err)
		}
	}
}

func decodeInventory(head corev1.ConfigMap, get func(name string) (corev1.ConfigMap, error)) (*inventory, error) {
	if err := checkVersion(head.Data["version"], inventoryVersion); err != nil {
		return nil, err
	}
	read := &inventory{entries: map[key]entry{}, member: head.Data["cluster"], metadata: head.ObjectMeta, parts: strings.Fields(head.Data["parts"])}
	read.metadata.ManagedFields = nil
	for _, name := range read.parts { // they are deleted when they are replaced
		if sum, ours := strings.CutPrefix(name, head.Name+"."); !ours || strings.Trim(sum, "0123456789abcdef") != "" {
			return nil, fmt.Errorf("is damaged: %q is no part of it", name)
		}
	}
	lines := []byte(head.Data["objects"])
	if packed := head.BinaryData["objects.gz"]; packed != nil {
		for _, name := range read.parts {
			part, err := get(name)
			if err != nil {
				return nil, fmt.Errorf("lacks a part: %w", err)
			}
			packed = append(packed, part.BinaryData["objects.gz"]...)
		}
		var err error
		if lines, err = unpack(packed); err != nil {
			return nil, fmt.Errorf("is damaged: %w", err)
		}
	}
	for text := range bytes.Lines(lines) {
		var line inventoryLine
		if json.Unmarshal(text, &line) != nil || line.Kind == "" || line.Name == "" || line.UID == "" && !line.Pending {
			return nil, fmt.Errorf("is damaged at entry %d", len(read.entries)+1)
		}
		read.entries[line.key] = line.entry
	}
	if strconv.Itoa(len(read.entries)) != head.Data["count"] {
		return nil, fmt.Errorf("is damaged: it has %d entries, and should have %q", len(read.entries), head.Data["count"])
	}
	return read, nil
}

// write replaces the stored version that inv was read from. Extra parts are
// written first, under new names, so that the one write of the head changes all of it.
func (inv *inventory) write(ctx context.Context, client kube.Client, bundle *Bundle, run string) error {
	oldParts := inv.parts
	if len(inv.entries) == 0 {
		if inv.metadata.ResourceVersion != "" {
			if _, err := client.Do(ctx, deleteRequest(configMaps(bundle)+"/"+inventoryName(bundle), guard{version: inv.metadata.ResourceVersion})); err != nil {
				return err
			}
		}
		inv.metadata, inv.parts = metav1.ObjectMeta{}, nil
	} else if err := inv.store(ctx, client, bundle, run); err != nil {
		return err
	}
	for _, name := range oldParts {
		if !slices.Contains(inv.parts, name) {
			_, _ = client.Do(ctx, deleteRequest(configMaps(bundle)+"/"+name, guard{})) // one that stays behind is only clutter
		}
	}
	return nil
}

func (inv *inventory) store(ctx context.Context, client kube.Client, bundle *Bundle, run string) error {
	const mostReadable = 128 << 10
	var lines []byte
	for _, k := range slices.SortedFunc(maps.Keys(inv.entries), compareKeys) {
		lines = append(append(lines, kube.JSON(inventoryLine{k, inv.entries[k]})...), '\n')
	}
	head := corev1.ConfigMap{ObjectMeta: stateMetadata(bundle, "inventory", inventoryName(bundle)), Data: map[string]string{
		"version": strconv.Itoa(inventoryVersion), "count": strconv.Itoa(len(inv.entries)), "cluster": inv.member, "run": run,
	}}
	var parts []string
	if len(lines) <= mostReadable {
		head.Data["objects"] = string(lines)
	} else {
		chunks := slices.Collect(slices.Chunk(pack(lines), partSize))
		head.BinaryData = map[string][]byte{"objects.gz": chunks[0]}
		for _, chunk := range chunks[1:] {
			name := fmt.Sprintf("%s.%x", inventoryName(bundle), digestOf(chunk))
			part := corev1.ConfigMap{ObjectMeta: stateMetadata(bundle, "inventory-part", name), BinaryData: map[string][]byte{"objects.gz": chunk}}
			if _, err := put(ctx, client, configMaps(bundle), part.ObjectMeta, part); err != nil && !apierrors.IsAlreadyExists(err) {
				return err
			}
			parts = append(parts, name)
			head.Data["parts"] = strings.Join(parts, " ")
		}
	}
	head.ResourceVersion, head.UID = inv.metadata.ResourceVersion, inv.metadata.UID
	stored, err := put(ctx, client, configMaps(bundle), head.ObjectMeta, head)
	if err == nil {
		inv.metadata, inv.parts = stored, parts
	}
	return err
}
