// Package planfile is the format of a saved plan, which docs/stored.md describes.
package planfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/reconcile/internal/object"
	"fleetdeck/reconcile/internal/observe"
	"fleetdeck/reconcile/internal/store"
)

// Kind is that of every saved plan.
const Kind = "FleetdeckPlan"

// File is a saved plan. It holds no credential and no value of a Secret.
type File struct {
	Kind    string    `json:"kind"`
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	User    string    `json:"user"`
	Commit  string    `json:"commit,omitempty"`
	// Folder is what relative paths were relative to.
	Folder string         `json:"folder"`
	Allow  object.Consent `json:"allow,omitempty"`
	Salt   string         `json:"salt"`
	Waves  []Wave         `json:"waves,omitempty"`
	Health []HealthRule   `json:"health,omitempty"`
	Units  []Unit         `json:"units"`
	// Dependencies are what the units that write anything wait for.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Failures has an entry for each member that could not be planned in full.
	Failures map[string]Failure `json:"failures,omitempty"`
	Errors   []Problem          `json:"errors,omitempty"`
	// Objects are the masked manifests that operations refer to, by digest.
	Objects map[string]json.RawMessage `json:"objects"`
}

// Decode refuses a file that is damaged or newer than this release. Its error ends a sentence that starts with the file's name.
func Decode(content []byte) (*File, error) {
	file := &File{}
	damage := json.Unmarshal(content, file)
	if file.Kind != Kind {
		return nil, errors.New("is not a whole plan that `fleetdeck plan --out` wrote")
	}
	if err := store.CheckVersion(strconv.Itoa(file.Version), newestVersion); err != nil {
		return nil, err
	}
	for _, unit := range file.Units {
		for _, operation := range unit.Operations {
			needsManifest := operation.Action != object.Blocked && operation.Removal == ""
			if needsManifest && file.Manifest(operation) == nil {
				damage = fmt.Errorf("the manifest of %s is missing", operation.Key)
			}
		}
	}
	if damage != nil {
		return nil, fmt.Errorf("is damaged: %w", damage)
	}
	return file, nil
}

// Encode sets the file's version from what it holds, and returns its content.
func (f *File) Encode() ([]byte, error) {
	f.Version = versionFor(f)
	content, err := json.MarshalIndent(f, "", " ")
	return append(content, '\n'), err
}

// AddManifest stores a masked manifest once, and returns the value for Operation.Object.
func (f *File) AddManifest(masked map[string]any) string {
	digest := object.DigestOf(masked).Hex()
	f.Objects[digest] = kube.JSON(masked)
	return digest
}

// Manifest returns the masked manifest of an operation, or nil if it has none.
func (f *File) Manifest(operation Operation) map[string]any {
	decoded, err := kube.Decode(f.Objects[operation.Object])
	if err != nil {
		return nil
	}
	return decoded.Object
}

// Members names, in order, those that have units.
func (f *File) Members() []string {
	var names []string
	for _, unit := range f.Units {
		names = append(names, unit.Member)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Wave is a wave's settings, with the members that it had.
type Wave struct {
	Name    string        `json:"name"`
	Members []string      `json:"clusters"`
	Batch   int           `json:"batch,omitempty"`
	Percent bool          `json:"percent,omitempty"`
	Timeout time.Duration `json:"timeoutNs,omitempty"`
	Soak    time.Duration `json:"soakNs,omitempty"`
}

// HealthRule is the rule that the settings had for one of the plan's kinds.
type HealthRule struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Healthy    string `json:"healthy"`
	Failed     string `json:"failed,omitempty"`
}

// Failure is why some bundles could not be planned on a member.
type Failure struct {
	Bundles []string `json:"bundles"`
	Cause   string   `json:"cause"`
}

// Problem is an error of the plan.
type Problem struct {
	Member  string `json:"cluster"`
	Message string `json:"message"`
}

// Unit is the plan of one bundle on one member.
type Unit struct {
	Member string `json:"cluster"`
	// Identity is hashed, because the identity itself keys the seal.
	Identity string `json:"identity"`
	// Fingerprint is hashed likewise. It is there if the member has one, and tells apart the clusters behind one address.
	Fingerprint    string `json:"fingerprint,omitempty"`
	Bundle         string `json:"bundle,omitempty"`
	StateNamespace string `json:"stateNamespace,omitempty"`
	// Left is true if the bundle did not select the member.
	Left       bool        `json:"left,omitempty"`
	Protected  bool        `json:"protected,omitempty"`
	Operations []Operation `json:"operations,omitempty"`
	// Order is the bundle's place among those that depend on each other.
	Order object.BundleOrder `json:"order,omitzero"`
	// Unplanned are the bundles that some of the operations come after, and whose changes on the cluster are not known.
	Unplanned []UnplannedBundle `json:"unplanned,omitempty"`
	// Sweep says how much the operations delete, if that is all or most of what the bundle holds.
	Sweep string `json:"sweep,omitempty"`
	// Names are the cluster's names for the run to record. They are saved because a run that selects only the
	// plan's members cannot see them all.
	Names object.ClusterNames `json:"names,omitzero"`
	// Holds are the objects that change elsewhere and are as they should be here, for the health gates.
	Holds []Address `json:"holds,omitempty"`
	// Basis is what a chart's render has read from the cluster. Chart is the state with which a chart that
	// keeps no release was rendered.
	Basis []observe.Reading `json:"basis,omitempty"`
	Chart object.ChartState `json:"chart,omitzero"`
	// Source and Seal are there if any operation writes a Secret, a decrypted or generated value, or a release's record.
	Source *Source `json:"source,omitempty"`
	Seal   string  `json:"seal,omitempty"`
}

// UnplannedBundle is one that could not be planned on a cluster.
type UnplannedBundle struct {
	Bundle string             `json:"bundle"`
	Order  object.BundleOrder `json:"order,omitzero"`
}

// Dependency is what one bundle asks of one member, where other bundles depend on it.
type Dependency struct {
	Member         string             `json:"cluster"`
	Bundle         string             `json:"bundle"`
	StateNamespace string             `json:"stateNamespace,omitempty"`
	Order          object.BundleOrder `json:"order,omitzero"`
	Objects        []Address          `json:"objects,omitempty"`
	// Error says why its objects are not known.
	Error string `json:"error,omitempty"`
}

// Address is the stored form of an object.Address.
type Address struct {
	object.Key
	Version  string `json:"version"`
	Resource string `json:"resource"`
}

// AddressOf returns the form to store.
func AddressOf(address object.Address) Address {
	return Address{Key: address.Key, Version: address.Resource.Version, Resource: address.Resource.Resource}
}

// Parsed is the reverse of AddressOf.
func (a Address) Parsed() object.Address {
	resource := schema.GroupVersionResource{Group: a.Group, Version: a.Version, Resource: a.Resource}
	return object.Address{Key: a.Key, Resource: resource}
}

// Operation is one change as it was shown.
type Operation struct {
	Address
	Action object.Action  `json:"action"`
	Reason string         `json:"reason,omitempty"`
	Needs  object.Consent `json:"needs,omitempty"`
	Fields []object.Field `json:"fields,omitempty"`
	// Object is a key of File.Objects.
	Object         string   `json:"object,omitempty"`
	Removal        string   `json:"removal,omitempty"`
	Ignore         []string `json:"ignore,omitempty"`
	AwaitsCRD      bool     `json:"awaitsCRD,omitempty"`
	HandedOverFrom string   `json:"handedOverFrom,omitempty"`
	// Unowned marks the Namespace of createNamespace, and what is in the crds folder of a release's chart.
	Unowned bool `json:"unowned,omitempty"`
	// Generated is true if a chart makes some of the object's values anew in each render.
	Generated bool              `json:"generated,omitempty"`
	Hook      *object.HookPlace `json:"hook,omitempty"`
	// Release is set on the operation that stands for a Helm release.
	Release *Release `json:"release,omitempty"`
	// Takes lists the objects that the plan showed as deleted along with this one, except those that Kubernetes creates
	// itself. A plan of the first release lacks it.
	Takes []object.Key `json:"takes,omitzero"`
	// UID and Live tell whether the object has been edited since. Live is a digest or, for a Secret, its resource version.
	UID  types.UID `json:"uid,omitempty"`
	Live string    `json:"live,omitempty"`
}

// Release is what is to become of a Helm release.
type Release struct {
	helm.ID
	Intent object.Intent `json:"intent"`
	// Ignore has the bundle's rules, which an undo keeps to.
	Ignore []object.Ignore `json:"ignore,omitempty"`
}

// Source says where to read a unit's Secrets again.
type Source struct {
	Paths          []string `json:"paths,omitempty"`
	Kustomizations []string `json:"kustomizations,omitempty"`
	Stdin          bool     `json:"stdin,omitempty"`
	Chart          *Chart   `json:"chart,omitempty"`
	Patches        []string `json:"patches,omitempty"`
	Namespace      string   `json:"namespace,omitempty"`
	Reading
}

// Reading has the settings by which a Source is read. Version 1 has none.
type Reading struct {
	Exclude       []string `json:"exclude,omitempty"`
	SOPS          bool     `json:"sops,omitempty"`
	Substitute    bool     `json:"substitute,omitempty"`
	KustomizeRoot string   `json:"kustomizeRoot,omitempty"`
	KustomizeHelm bool     `json:"kustomizeHelm,omitempty"`
	// Marked is true if some manifest has masks in the fields that its annotation fleetdeck/sensitive lists.
	Marked bool `json:"marked,omitempty"`
	// NeedsSettings is true if the bundle has set, or vars in an override. The file holds neither.
	NeedsSettings bool `json:"needsSettings,omitempty"`
}

// Chart is a Helm chart with the values files of one member.
type Chart struct {
	Path       string   `json:"path,omitempty"`
	Name       string   `json:"name,omitempty"`
	Repository string   `json:"repository,omitempty"`
	Version    string   `json:"version,omitempty"`
	Release    string   `json:"release"`
	Values     []string `json:"values,omitempty"`
	AsRelease  bool     `json:"asRelease,omitempty"`
}
