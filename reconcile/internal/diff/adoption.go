package diff

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// checkAdoption requires consent for an operation on an object that belongs to another bundle or tool.
// namesake is what namesakes.holderOf has said of the object.
func checkAdoption(op *Operation, owners ownerRules, live *unstructured.Unstructured, namesake string) {
	target := owners.target
	if namesake != "" {
		op.uncacheable = true // the answer depends on the other inventory
		op.require(object.AllowAdopt, namesake)
		return
	}
	if other := otherBundle(live, target.Bundle); other != "" {
		op.uncacheable = true // the answer depends on the other bundle
		if isHandedOver(target, other, op.Key) {
			op.HandedOverFrom = other
			op.addReason("is handed over from bundle " + other)
		} else {
			op.require(object.AllowAdopt, "belongs to bundle "+other)
		}
		return
	}
	// Adopting leaves the other tool's marks in place, so they count only if they are new since the last write.
	tool := otherTool(live)
	isOfOurRelease := strings.HasPrefix(tool, helmTool) && (owners.isInOwnRelease(live) || owners.isLeftOfRelease(live))
	if isOfOurRelease {
		return
	}
	if tool == "" && isHookOfSameNameRelease(target, live) {
		op.uncacheable = true // the answer depends on the release's records
		op.require(object.AllowAdopt, "is a hook of Helm release "+target.Render.SameNameRelease.Name)
		return
	}
	entry := owners.inventory.Entry(op.Key)
	marksAreNew := entry.UID == live.GetUID() && entry.Shared != tool
	marksCount := !object.WasWrittenByUs(live) || marksAreNew
	if tool != "" && marksCount {
		op.require(object.AllowAdopt, "belongs to "+tool)
	}
}

// isPartOf reports whether an object has the marks of a Helm release.
func isPartOf(live *unstructured.Unstructured, release helm.ID) bool {
	annotations := live.GetAnnotations()
	return annotations[object.ReleaseNameAnnotation] == release.Name &&
		annotations[object.ReleaseNamespaceAnnotation] == release.Namespace
}

// helmControllerOf names the controller that keeps an object's Helm release, if the object shows one.
func helmControllerOf(live *unstructured.Unstructured) string {
	if name := live.GetLabels()[fluxReleaseLabel]; name != "" {
		return "Flux's HelmRelease " + name
	}
	return ""
}

// isHandedOver reports whether the bundle that has an object is known to have given it up to a named one.
func isHandedOver(target *desired.Target, from string, key object.Key) bool {
	return target.Bundle.Name != "" && target.Neighbours != nil && target.Neighbours().GaveUp(from, key)
}

// otherBundle names the bundle whose marks an object carries, unless that is the given one.
func otherBundle(live *unstructured.Unstructured, bundle *desired.Bundle) string {
	name := live.GetLabels()[object.BundleLabel]
	if name != bundle.Name {
		return name
	}
	namespace := live.GetAnnotations()[object.StateNamespaceAnnotation]
	if name != "" && namespace != "" && namespace != bundle.RecordNamespace() {
		return name + " of state namespace " + namespace
	}
	return ""
}

// toolMark is a label or an annotation in which a tool names what an object is part of.
type toolMark struct {
	// tool is stored in inventories.
	tool string
	path fields.Path
}

func labelPath(name string) fields.Path { return fields.Named("metadata", "labels", name) }

func annotationPath(name string) fields.Path { return fields.Named("metadata", "annotations", name) }

const (
	helmTool         = "Helm release"
	fluxReleaseLabel = "helm.toolkit.fluxcd.io/name"
	argoTool         = "Argo CD application"
	argoTrackingID   = "argocd.argoproj.io/tracking-id"
)

var toolMarks = []toolMark{
	{"Flux Kustomization", labelPath("kustomize.toolkit.fluxcd.io/name")},
	{"Flux HelmRelease", labelPath(fluxReleaseLabel)},
	{argoTool, annotationPath(argoTrackingID)},
	{argoTool, labelPath("argocd.argoproj.io/instance")},
	{helmTool, annotationPath(object.ReleaseNameAnnotation)},
}

// companionMarks mean something only beside one of toolMarks.
var companionMarks = []fields.Path{
	labelPath("kustomize.toolkit.fluxcd.io/namespace"),
	labelPath("helm.toolkit.fluxcd.io/namespace"),
	labelPath(object.ManagedByLabel),
	annotationPath(object.ReleaseNamespaceAnnotation),
}

// toolMarksOn returns the marks that an object carries, less Argo CD's if they were copied from another object.
func toolMarksOn(live *unstructured.Unstructured) []toolMark {
	return slices.DeleteFunc(slices.Clone(toolMarks), func(mark toolMark) bool {
		_, isMarked := mark.path.Get(live.Object)
		isCopied := mark.tool == argoTool && tracksOtherObject(live)
		return !isMarked || isCopied
	})
}

// trackingID matches "application:group/Kind:namespace/name". A name may hold colons.
var trackingID = regexp.MustCompile(`^[^:]*:([^:/]*)/([^:/]*):([^:/]*)/(.*)$`)

// tracksOtherObject reports whether an object has the tracking id of another, in which case Argo CD leaves it alone.
// The id of an object without a namespace has that of its application.
func tracksOtherObject(live *unstructured.Unstructured) bool {
	match := trackingID.FindStringSubmatch(object.StringAt(live.Object, "metadata", "annotations", argoTrackingID))
	if match == nil {
		return false
	}
	sameKind := match[1] == live.GroupVersionKind().Group && match[2] == live.GetKind()
	sameNamespace := match[3] == live.GetNamespace() || live.GetNamespace() == ""
	return !sameKind || !sameNamespace || match[4] != live.GetName()
}

// otherTool names the tool whose marks an object carries. Inventories store these texts.
func otherTool(live *unstructured.Unstructured) string {
	for _, mark := range toolMarksOn(live) {
		value := object.StringAt(live.Object, mark.path.Names()...)
		if name, _, _ := strings.Cut(value, ":"); name != "" { // a tracking id goes on after the name
			return mark.tool + " " + name
		}
	}
	for _, manager := range fields.Managers(live.Object) {
		if manager.Name == "argocd-controller" || manager.Name == "argocd-application-controller" {
			return strings.TrimSpace(argoTool + " " + live.GetLabels()["app.kubernetes.io/instance"])
		}
	}
	return ""
}

// marksOfOtherTools are what a takeover leaves of another tool's fields: those by which that tool
// knows the object, and those that keep it from deleting the object once it is told to let go.
func marksOfOtherTools(live *unstructured.Unstructured) []fields.Path {
	if otherTool(live) == "" {
		return nil
	}
	paths := slices.Clone(companionMarks)
	for _, mark := range toolMarks {
		paths = append(paths, mark.path)
	}
	for _, mark := range keepMarks {
		paths = append(paths, labelPath(mark.name), annotationPath(mark.name))
	}
	ours := object.OurFields(live)
	return slices.DeleteFunc(paths, func(path fields.Path) bool { return ours.Holds(live.Object, path) })
}
