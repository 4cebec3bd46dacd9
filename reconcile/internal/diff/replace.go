package diff

import (
	"bytes"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/write"
)

// successorOf returns the create that takes the place of live. Beside the manifest it has what an update would have
// left alone and no controller brings back: ignored fields, the scale, and labels and annotations that people added.
func successorOf(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured) write.Create {
	create := write.Create{Object: wanted, Content: content}
	managers := fields.Managers(live.Object)
	for _, path := range carriedPaths(wanted, live) {
		value, present := path.Get(live.Object)
		if _, inManifest := path.Get(create.Content); !present || inManifest {
			continue
		}
		create.Content = path.With(create.Content, value)
		if slices.ContainsFunc(path, func(step fields.Step) bool { return step.InList }) {
			continue // only an ignored field lies in a list, and that is sent with each apply
		}
		carried := fields.Mentioned(path.With(nil, value), fields.UnionOf(managers))
		create.Owners.Release = fields.Union(create.Owners.Release, carried)
		for _, manager := range managers {
			if manager.Name != object.FieldManager && manager.Set.Holds(live.Object, path) {
				manager.Set = carried
				create.Owners.Give = append(create.Owners.Give, manager)
			}
		}
	}
	return create
}

func carriedPaths(wanted *desired.Object, live *unstructured.Unstructured) []fields.Path {
	paths := slices.Concat(wanted.IgnoredIn(live.Object), injectedAuthorities(wanted, live))
	unclaimed := func(fields.Path) bool { return false }
	replicasWereApplied := false
	former := formerTools(wanted, live)
	for _, manager := range fields.Managers(live.Object) {
		isFormer := slices.ContainsFunc(former, func(tool fields.Manager) bool { return tool.Name == manager.Name })
		switch {
		case manager.Subresource == "scale":
			paths = append(paths, manager.Set.Additions(live.Object, unclaimed)...)
		case manager.Name == object.FieldManager || isFormer:
			replicasWereApplied = replicasWereApplied || manager.Set.Holds(live.Object, replicasPath)
		}
	}
	if !replicasWereApplied {
		paths = append(paths, replicasPath)
	}
	for _, edit := range handEditsOf(wanted, live) {
		if edit.path[0].Name == "metadata" {
			paths = append(paths, edit.path)
		}
	}
	return append(paths, marksOfOtherTools(live)...)
}

// The stand-in's name is the start of the object's name and a suffix. It fits every kind that allows any name.
const (
	standInSuffix = "-q7zk2x"
	standInPrefix = 40
)

// dryRunSuccessor returns what a create would store if the old object were gone. The server is asked about the same
// object under another name. It returns nil if the server does not take that one, as where the name means something.
func dryRunSuccessor(ctx context.Context, client kube.Client, create write.Create) (*unstructured.Unstructured, []string, error) {
	name := create.Object.Name
	standIn := *create.Object
	standIn.Name = strings.TrimRight(name[:min(len(name), standInPrefix)], "-.") + standInSuffix
	content := fields.Named("metadata", "name").With(create.Content, standIn.Name)
	isService := standIn.GroupKind() == object.ServiceKind
	if isService { // the old one still holds them
		content = filledin.WithoutAllocated(content, nil)
	}
	response, err := client.Do(ctx, write.Create{Object: &standIn, Content: content}.DryRun())
	if isRefusal(err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	response.Body = bytes.ReplaceAll(response.Body, []byte(standIn.Name), []byte(name))
	after, err := kube.Decode(response.Body)
	if err == nil && isService {
		after.Object = fields.Overlay(filledin.WithoutAllocated(after.Object, nil), create.Content)
	}
	return after, response.Warnings(), err
}

// validateSuccessor returns the server's refusal of the new object.
// The old one, which may be nil, still holds the name and its allocations.
func validateSuccessor(ctx context.Context, client kube.Client, create write.Create, old *unstructured.Unstructured) error {
	if old != nil {
		create.Content = withoutAllocations(create.Content, allocationsOf(old.Object))
	}
	_, err := client.Do(ctx, write.Replace{Create: create}.DryRun())
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// cannotChange gives the cause of a replace.
func cannotChange(fieldNames ...string) string {
	return strings.Join(fieldNames, ", ") + " cannot be changed in place"
}

// staysHeadless reports whether a Service would have an address if it were created from content.
// The server fills in the former one where an update has none, and so never calls that a change.
func staysHeadless(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured) bool {
	if wanted.GroupKind() != object.ServiceKind || wanted.Undo != nil || !filledin.IsHeadless(live.Object) {
		return false
	}
	choosesAddress := filledin.SetsValue(content, clusterIPPath) || filledin.SetsValue(content, clusterIPsPath)
	hasNoAddress := object.StringAt(content, "spec", "type") == "ExternalName"
	return !choosesAddress && !hasNoAddress && !isIgnored(wanted, live, clusterIPPath)
}

// differencesFromManifest stands in where no dry-run shows the result of a replace.
// It leaves out what the server will fill in again.
func differencesFromManifest(
	wanted *desired.Object, live *unstructured.Unstructured, content map[string]any,
) []fields.Difference {
	managers := fields.Managers(live.Object)
	hasManager := func(path fields.Path) bool {
		return slices.ContainsFunc(managers, func(manager fields.Manager) bool { return manager.Set.Holds(live.Object, path) })
	}
	return slices.DeleteFunc(differencesOf(wanted, live.Object, content), func(difference fields.Difference) bool {
		if list, isList := difference.To.([]any); isList && len(list) == 0 {
			return true
		}
		return difference.To == nil && !hasManager(difference.Path)
	})
}
