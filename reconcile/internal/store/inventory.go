package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
)

const (
	inventoryVersion = 1
	// maxReadableSize is the size up to which entries are stored as plain text.
	maxReadableSize = 128 << 10

	inventoryReadAttempts  = 3
	inventoryWriteAttempts = 10
)

// Entry is what an inventory knows of one object.
type Entry struct {
	UID types.UID `json:"uid,omitempty"`
	// Pending is set before an object is created or adopted, when its UID cannot be known yet.
	Pending bool `json:"pending,omitempty"`
	// Manifest and Fields are digests of what was applied last, and of the fields that fleetdeck owned after it.
	Manifest string `json:"manifest,omitempty"`
	Fields   string `json:"fields,omitempty"`
	// Version is a state of the object in which a plan of that manifest had nothing to show. It is zero if none is known.
	// While the object's metadata gives the same, its body need not be read.
	object.Version
	// Server is the minor version of Kubernetes that gave that state, as in "v1.34", for the kinds that it may matter to.
	Server string `json:"server,omitempty"`
	// Shared names the other tool whose marks the object still had after the last write.
	Shared string `json:"shared,omitempty"`
	// Unplanned has, one to a line, the paths of the fields that the last write stored and its dry-run had not shown.
	Unplanned string `json:"unplanned,omitempty"`
	// Job is the digest of the manifest of a Job that cleans up after itself. The entry outlives such a Job.
	Job      string   `json:"job,omitempty"`
	JobState JobState `json:"jobState,omitempty"`
	// JobCreated is when the server created that Job, in seconds since 1970.
	JobCreated int64 `json:"jobCreated,omitempty"`
}

// JobState is what runs have seen of a Job that cleans up after itself.
type JobState string

// The states of a Job.
const (
	// JobNotAwaited is that of a Job which was written without a health gate.
	JobNotAwaited JobState = ""
	// JobAwaited is recorded with the write, so it stays if the run stops before the Job has ended.
	JobAwaited   JobState = "awaited"
	JobCompleted JobState = "completed"
	JobFailed    JobState = "failed"
)

// IsZero reports whether the inventory lacks the object.
func (e Entry) IsZero() bool { return e == Entry{} }

// Owns tells the bundle's object from another of the same name. A label alone proves nothing, since controllers copy labels.
func (e Entry) Owns(live *unstructured.Unstructured, bundle string) bool {
	if e.UID == live.GetUID() {
		return true
	}
	return e.Pending && live.GetLabels()[object.BundleLabel] == bundle && object.WasWrittenByUs(live)
}

type inventoryLine struct {
	object.Key
	Entry
}

// Inventory lists what a bundle owns in one cluster. Plans share it, so it is changed only through Update.
type Inventory struct {
	Entries Entries
	// Member is the name under which the cluster was last applied to.
	Member string
	// Names are all those that the cluster had in runs, the newest first. Member is among them.
	Names []object.ClusterName
	// Release is the Helm release that the bundle keeps, or zero.
	Release helm.ID
	// Chart is how a chart without a release was rendered last, or zero.
	Chart object.ChartState

	location Location
	// metadata has no resource version if nothing is stored yet.
	metadata metav1.ObjectMeta
	// parts name the further ConfigMaps of an inventory that is too large for one.
	parts []string
}

// ReadInventory returns an empty inventory if none is stored.
func ReadInventory(ctx context.Context, client kube.Client, location Location) (*Inventory, error) {
	get := func(name string) (corev1.ConfigMap, error) {
		return kube.Into[corev1.ConfigMap](ctx, client, kube.Request{Path: location.configMaps() + "/" + name})
	}
	for attempt := 1; ; attempt++ {
		head, err := get(location.name())
		if apierrors.IsNotFound(err) {
			return &Inventory{location: location}, nil
		}
		if err != nil {
			return nil, location.explain("read its inventory", err)
		}
		inventory, err := decodeInventory(location, head, get)
		if err == nil {
			return inventory, nil
		}
		if apierrors.IsNotFound(err) && attempt < inventoryReadAttempts {
			continue // a run has just replaced its parts
		}
		advice := "; restore it, or delete it to start a new one, which forgets what there is to prune"
		if errors.Is(err, errNewer) {
			advice = ""
		}
		return nil, fmt.Errorf("bundle %s: its inventory, ConfigMap %s/%s, %w%s",
			location.Bundle, head.Namespace, head.Name, err, advice)
	}
}

func decodeInventory(location Location, head corev1.ConfigMap, get func(string) (corev1.ConfigMap, error)) (*Inventory, error) {
	if err := CheckVersion(head.Data["version"], inventoryVersion); err != nil {
		return nil, err
	}
	inventory := &Inventory{
		Member:   head.Data["cluster"],
		location: location,
		metadata: head.ObjectMeta,
		parts:    strings.Fields(head.Data["parts"]),
	}
	inventory.metadata.ManagedFields = nil
	damage := cmp.Or(
		decodeKey(head, "names", &inventory.Names),
		decodeKey(head, "release", &inventory.Release),
		decodeKey(head, "chart", &inventory.Chart),
	)
	if damage != nil {
		return nil, damage
	}
	if inventory.Member != "" && !inventory.HasName(inventory.Member) {
		inventory.Names = append(inventory.Names, object.ClusterName{Name: inventory.Member})
	}
	lines, err := readLines(head, inventory.parts, get)
	if err != nil {
		return nil, err
	}
	for text := range bytes.Lines(lines) {
		var line inventoryLine
		err := json.Unmarshal(text, &line)
		complete := line.Kind != "" && line.Name != "" && (line.UID != "" || line.Pending)
		if err != nil || !complete {
			return nil, fmt.Errorf("is damaged at entry %d", inventory.Entries.Len()+1)
		}
		inventory.Entries.Set(line.Key, line.Entry)
	}
	if count := head.Data["count"]; count != strconv.Itoa(inventory.Entries.Len()) {
		return nil, fmt.Errorf("is damaged: it has %d entries, and should have %q", inventory.Entries.Len(), count)
	}
	return inventory, nil
}

// decodeKey reads the JSON under a key of an inventory, if it has that key.
func decodeKey[T any](head corev1.ConfigMap, key string, value *T) error {
	text := head.Data[key]
	if text == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(text), value); err != nil {
		return fmt.Errorf("is damaged in its key %q", key)
	}
	return nil
}

// readLines returns the text of an inventory's entries.
func readLines(head corev1.ConfigMap, parts []string, get func(string) (corev1.ConfigMap, error)) ([]byte, error) {
	// Parts are deleted when they are replaced, so no other ConfigMap may pass for one.
	for _, name := range parts {
		digest, hasPrefix := strings.CutPrefix(name, head.Name+".")
		if !hasPrefix || strings.Trim(digest, "0123456789abcdef") != "" {
			return nil, fmt.Errorf("is damaged: %q is no part of it", name)
		}
	}
	packed := head.BinaryData["objects.gz"]
	if packed == nil {
		return []byte(head.Data["objects"]), nil
	}
	for _, name := range parts {
		part, err := get(name)
		if err != nil {
			return nil, fmt.Errorf("lacks a part: %w", err)
		}
		packed = append(packed, part.BinaryData["objects.gz"]...)
	}
	lines, err := unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	return lines, nil
}

// Entry returns the zero entry for an object that is not listed. A nil inventory lists nothing.
func (inv *Inventory) Entry(key object.Key) Entry {
	if inv == nil {
		return Entry{}
	}
	return inv.Entries.Get(key)
}

// HasName reports whether the cluster had a name in some run. A nil inventory has none.
func (inv *Inventory) HasName(name string) bool {
	return inv != nil && slices.ContainsFunc(inv.Names, func(recorded object.ClusterName) bool { return recorded.Name == name })
}

// HasRelease reports whether the bundle keeps a Helm release. A nil inventory has none.
func (inv *Inventory) HasRelease() bool { return inv != nil && inv.Release != helm.ID{} }

// ResourceVersion is that of the stored ConfigMap, or "" if there is none.
func (inv *Inventory) ResourceVersion() string { return inv.metadata.ResourceVersion }

// Update stores a copy of the inventory that change has edited, in the name of a run. If another writer came first,
// it calls change again on a copy of the newest. It returns the newest inventory that it knows of, also with an error.
func (inv *Inventory) Update(ctx context.Context, client kube.Client, run string, change func(*Inventory)) (*Inventory, error) {
	known := inv
	for attempt := 1; ; attempt++ {
		next := *known
		next.Entries = known.Entries.Clone()
		change(&next)
		err := next.write(ctx, client, run)
		if err == nil {
			return &next, nil
		}
		if !lostRace(err, known.ResourceVersion()) || attempt == inventoryWriteAttempts {
			return known, inv.location.explain("write its inventory", err)
		}
		newest, err := ReadInventory(ctx, client, inv.location)
		if err != nil {
			return known, err
		}
		known = newest
	}
}

// write replaces the stored version that the inventory was read from. An empty inventory is deleted.
func (inv *Inventory) write(ctx context.Context, client kube.Client, run string) error {
	oldParts := inv.parts
	var err error
	if inv.Entries.Len() == 0 && !inv.HasRelease() {
		err = inv.deleteHead(ctx, client)
	} else {
		err = inv.writePartsAndHead(ctx, client, run)
	}
	if err != nil {
		return err
	}
	for _, name := range oldParts {
		if !slices.Contains(inv.parts, name) {
			deletion := kube.Deletion{Path: inv.location.configMaps() + "/" + name}
			_, _ = client.Do(ctx, deletion.Request()) // one that stays behind is only clutter
		}
	}
	return nil
}

func (inv *Inventory) deleteHead(ctx context.Context, client kube.Client) error {
	if inv.ResourceVersion() != "" {
		deletion := kube.Deletion{Path: inv.location.Inventory().Path(), ResourceVersion: inv.ResourceVersion()}
		if _, err := client.Do(ctx, deletion.Request()); err != nil {
			return err
		}
	}
	inv.metadata = metav1.ObjectMeta{}
	inv.parts = nil
	return nil
}

// writePartsAndHead writes further parts first, under new names, so that the one write of the head changes all of it.
func (inv *Inventory) writePartsAndHead(ctx context.Context, client kube.Client, run string) error {
	head := corev1.ConfigMap{
		ObjectMeta: inv.location.metadata("inventory", inv.location.name()),
		Data: map[string]string{
			"version": strconv.Itoa(inventoryVersion),
			"count":   strconv.Itoa(inv.Entries.Len()),
			"cluster": inv.Member,
			"run":     run,
		},
	}
	if len(inv.Names) > 0 {
		head.Data["names"] = string(kube.JSON(inv.Names))
	}
	if inv.HasRelease() {
		head.Data["release"] = string(kube.JSON(inv.Release))
	}
	if inv.Chart != (object.ChartState{}) {
		head.Data["chart"] = string(kube.JSON(inv.Chart))
	}
	head.ResourceVersion = inv.metadata.ResourceVersion
	head.UID = inv.metadata.UID
	var parts []string
	if lines := inv.lines(); len(lines) <= maxReadableSize {
		head.Data["objects"] = string(lines)
	} else {
		chunks := pack(lines)
		head.BinaryData = map[string][]byte{"objects.gz": chunks[0]}
		for _, chunk := range chunks[1:] {
			name, err := inv.writePart(ctx, client, chunk)
			if err != nil {
				return err
			}
			parts = append(parts, name)
			head.Data["parts"] = strings.Join(parts, " ")
		}
	}
	stored, err := put(ctx, client, inv.location.configMaps(), &head)
	if err != nil {
		return err
	}
	inv.metadata = stored
	inv.parts = parts
	return nil
}

// writePart names a part by its content, so one that exists already is as it should be.
func (inv *Inventory) writePart(ctx context.Context, client kube.Client, chunk []byte) (name string, err error) {
	name = inv.location.name() + "." + object.DigestOf(chunk).Hex()
	part := corev1.ConfigMap{
		ObjectMeta: inv.location.metadata("inventory-part", name),
		BinaryData: map[string][]byte{"objects.gz": chunk},
	}
	_, err = put(ctx, client, inv.location.configMaps(), &part)
	if apierrors.IsAlreadyExists(err) {
		return name, nil
	}
	return name, err
}

func (inv *Inventory) lines() []byte {
	var lines []byte
	keys := inv.Entries.Keys()
	slices.SortFunc(keys, object.CompareKeys)
	for _, key := range keys {
		lines = append(lines, kube.JSON(inventoryLine{Key: key, Entry: inv.Entries.Get(key)})...)
		lines = append(lines, '\n')
	}
	return lines
}
