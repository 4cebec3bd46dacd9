package diff

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/filledin"
	"fleetdeck/reconcile/internal/desired"
	"fleetdeck/reconcile/internal/object"
)

// leftover is a field that the server filled in because of another field, which the manifest
// has changed or dropped. An apply never mends it, since no manager holds it; a takeover does.
type leftover struct {
	path fields.Path
	// fresh is what a new object would have, or nil for nothing.
	fresh any
	// source, if set, is the field that it follows. Where that is ignored, the manifest has no say in either.
	source fields.Path
	// overrules is true if the field goes whoever has set it.
	overrules bool
}

// mend returns a state with the field as a new object would have it.
func (l leftover) mend(state map[string]any) map[string]any {
	if l.fresh == nil {
		return l.path.Without(state)
	}
	return l.path.With(state, l.fresh)
}

// A leftoverRule says what a new object would have in fields that the manifest may leave to the server.
type leftoverRule func(kind string, content map[string]any, live *unstructured.Unstructured) []leftover

var leftoverRules = []leftoverRule{
	freshRollingUpdate, freshServiceAccount, freshPullPolicies, freshHostPorts,
	freshPolicyTypes, freshFamilyPolicy, freshNodePorts, freshCompletions, freshAggregation,
}

// leftovers returns the fields in which live, with content applied, would differ from a new object.
// What a person or a controller has set is none of them.
func leftovers(wanted *desired.Object, content map[string]any, live *unstructured.Unstructured) []leftover {
	var found []leftover
	kind := wanted.GroupKind().String()
	for _, rule := range leftoverRules {
		for _, candidate := range rule(kind, content, live) {
			value, inLive := candidate.path.Get(live.Object)
			if !inLive || reflect.DeepEqual(value, candidate.fresh) || filledin.SetsValue(content, candidate.path) {
				continue
			}
			isSourceIgnored := candidate.source != nil && isIgnored(wanted, live, candidate.source)
			if isSourceIgnored || isIgnored(wanted, live, candidate.path) {
				continue
			}
			if candidate.overrules || !isHeldByOthers(live, candidate.path) {
				found = append(found, candidate)
			}
		}
	}
	return found
}

// isHeldByOthers passes over kubectl where it has made the object, since it then holds all the defaults,
// and over those who lose a field when fleetdeck's manifest drops it.
func isHeldByOthers(live *unstructured.Unstructured, path fields.Path) bool {
	isOursToo := object.OurFields(live).Holds(live.Object, path)
	return slices.ContainsFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
		givesWay := madeTheObject(manager, live) || isOursToo && mayBeOverruled(manager, live)
		return !givesWay && manager.Name != object.FieldManager && manager.Set.Holds(live.Object, path)
	})
}

var strategyFields = map[string]string{
	"Deployment.apps": "strategy", "StatefulSet.apps": "updateStrategy", "DaemonSet.apps": "updateStrategy",
}

// freshRollingUpdate is absent with any other strategy.
func freshRollingUpdate(kind string, content map[string]any, _ *unstructured.Unstructured) []leftover {
	strategy := strategyFields[kind]
	if chosen := object.StringAt(content, "spec", strategy, "type"); chosen != "Recreate" && chosen != "OnDelete" {
		return nil
	}
	return []leftover{{path: fields.Named("spec", strategy, "rollingUpdate")}}
}

// changeablePodSpec returns the path of a pod template that can change. A Job's cannot, and neither can a Pod.
func changeablePodSpec(kind string) (path fields.Path, hasPods bool) {
	if kind == "Job.batch" || kind == "Pod" {
		return nil, false
	}
	return object.PodSpecPath(kind)
}

// freshServiceAccount is the old name of serviceAccountName. The server would copy it back, and the pods keep their rights.
func freshServiceAccount(kind string, content map[string]any, live *unstructured.Unstructured) []leftover {
	podSpec, hasPods := changeablePodSpec(kind)
	if !hasPods {
		return nil
	}
	name := slices.Concat(podSpec, fields.Named("serviceAccountName"))
	oldName := slices.Concat(podSpec, fields.Named("serviceAccount"))
	if filledin.SetsValue(content, name) || !filledin.SetsValue(live.Object, name) {
		return nil
	}
	wasApplied := slices.ContainsFunc(fields.Managers(live.Object), func(manager fields.Manager) bool {
		applies := manager.Name == object.FieldManager || object.IsClientSideApply(manager) && object.AppliedByKubectl(live)
		holdsEither := manager.Set.Holds(live.Object, name) || manager.Set.Holds(live.Object, oldName)
		return applies && holdsEither
	})
	if !wasApplied || isHeldByOthers(live, name) {
		return nil
	}
	chosen, _ := oldName.Get(content)
	return []leftover{{path: oldName}, {path: name, fresh: chosen}}
}

var containerPaths = []fields.Path{fields.MustParse("initContainers[*]"), fields.MustParse("containers[*]")}

// containersOf returns the paths of the containers in a manifest's pod template.
func containersOf(kind string, content map[string]any) []fields.Path {
	podSpec, hasPods := changeablePodSpec(kind)
	if !hasPods {
		return nil
	}
	var containers []fields.Path
	for _, pattern := range containerPaths {
		containers = append(containers, slices.Concat(podSpec, pattern).Expand(content)...)
	}
	return containers
}

// freshPullPolicies follow the tags of the images.
func freshPullPolicies(kind string, content map[string]any, _ *unstructured.Unstructured) []leftover {
	var policies []leftover
	for _, container := range containersOf(kind, content) {
		source := slices.Concat(container, fields.Named("image"))
		value, _ := source.Get(content)
		if image, isSet := value.(string); isSet {
			path := slices.Concat(container, fields.Named("imagePullPolicy"))
			policies = append(policies, leftover{path: path, fresh: pullPolicyOf(image), source: source})
		}
	}
	return policies
}

// referenceName matches the names of images that Kubernetes can parse, up to their tags.
var referenceName = regexp.MustCompile(`^([\w.:\[\]-]+/)?[a-z0-9][a-z0-9._/-]*$`)

func pullPolicyOf(image string) string {
	name, _, hasDigest := strings.Cut(image, "@")
	tag := ""
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		tag = name[colon+1:]
		name = name[:colon]
	}
	isLatest := tag == "latest" || tag == "" && !hasDigest
	if isLatest && referenceName.MatchString(name) {
		return "Always"
	}
	return "IfNotPresent"
}

var hostPortsPath = fields.MustParse("ports[*].hostPort")

// freshHostPorts are absent off the host's network. On it, servers before 1.28 fill them in.
func freshHostPorts(kind string, content map[string]any, live *unstructured.Unstructured) []leftover {
	podSpec, _ := changeablePodSpec(kind)
	hostNetwork := slices.Concat(podSpec, fields.Named("hostNetwork"))
	was, _ := hostNetwork.Get(live.Object)
	is, _ := hostNetwork.Get(content)
	if was != true || is == true {
		return nil
	}
	var ports []leftover
	for _, container := range containersOf(kind, content) {
		for _, path := range slices.Concat(container, hostPortsPath).Expand(content) {
			ports = append(ports, leftover{path: path})
		}
	}
	return ports
}

// freshPolicyTypes has Egress only where there is a rule for it. Without a rule it denies all, and without it no rule counts.
func freshPolicyTypes(kind string, content map[string]any, live *unstructured.Unstructured) []leftover {
	if kind != "NetworkPolicy.networking.k8s.io" {
		return nil
	}
	egress := fields.Named("spec", "egress")
	value, inManifest := egress.Get(content)
	if !inManifest && isHeldByOthers(live, egress) {
		return nil
	}
	types := []any{"Ingress"}
	if rules, _ := value.([]any); len(rules) > 0 {
		types = append(types, "Egress")
	}
	return []leftover{{path: fields.Named("spec", "policyTypes"), fresh: types}}
}

// freshFamilyPolicy has to be sent, since the server fills in the former one where an update has none.
func freshFamilyPolicy(kind string, content map[string]any, _ *unstructured.Unstructured) []leftover {
	if kind != "Service" || object.StringAt(content, "spec", "type") == "ExternalName" {
		return nil
	}
	hasEveryFamily := filledin.IsHeadless(content) && !filledin.SetsValue(content, fields.Named("spec", "selector"))
	choosesFamilies := filledin.SetsValue(content, fields.Named("spec", "ipFamilies")) ||
		filledin.SetsValue(content, clusterIPsPath)
	if hasEveryFamily || choosesFamilies {
		return nil
	}
	return []leftover{{path: fields.Named("spec", "ipFamilyPolicy"), fresh: "SingleStack"}}
}

// freshCompletions is absent from a Job that sets only its parallelism, whose pods then share one queue of work.
func freshCompletions(kind string, content map[string]any, _ *unstructured.Unstructured) []leftover {
	if parallelism, _ := fields.Named("spec", "parallelism").Get(content); kind != "Job.batch" || parallelism == nil {
		return nil
	}
	return []leftover{{path: fields.Named("spec", "completions")}}
}

// freshNodePorts are absent from a load balancer that is not to be given any. The server does not take them away.
func freshNodePorts(kind string, content map[string]any, _ *unstructured.Unstructured) []leftover {
	allocates, _ := fields.Named("spec", "allocateLoadBalancerNodePorts").Get(content)
	if kind != "Service" || allocates != false {
		return nil
	}
	var ports []leftover
	for _, path := range nodePortsPath.Expand(content) {
		ports = append(ports, leftover{path: path})
	}
	return ports
}

// freshAggregation is absent from a ClusterRole that no longer aggregates others, and so are the rules that it has gathered.
// It also cannot stand beside rules of the manifest, which Kubernetes would overwrite.
func freshAggregation(kind string, content map[string]any, live *unstructured.Unstructured) []leftover {
	aggregation := fields.Named("aggregationRule")
	stopsAggregating := filledin.SetsValue(live.Object, aggregation) && !filledin.SetsValue(content, aggregation)
	if kind != object.ClusterRoleKind.String() || !stopsAggregating {
		return nil
	}
	if isBlank(content["rules"]) && !object.OurFields(live).Holds(live.Object, aggregation) {
		return nil
	}
	return []leftover{{path: aggregation, overrules: true}, {path: fields.Named("rules"), overrules: true}}
}
