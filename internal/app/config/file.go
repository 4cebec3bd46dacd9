package config

import "time"

// These types are the format of fleetdeck.yaml. The comment of each field is
// its description in docs/fleetdeck.schema.json, so it is written for users.

type settingsFile struct {
	position
	// Variables for every cluster. They win over its labels, and an entry of clusters wins over them.
	Vars map[string]scalar `key:"vars"`
	// Labels and variables for clusters. Entries apply in order.
	Clusters []clusterSection `key:"clusters"`
	// Clusters whose Secrets hold the kubeconfigs of further clusters.
	Hubs []hubSection `key:"hubs"`
	// The order of a run. A cluster is in the first wave that chooses it; those in none go last.
	Waves []waveSection `key:"waves"`
	// Further kinds to list as workloads, and to judge the health of.
	Workloads []workloadSection `key:"workloads"`
	// Rules in CEL that tell when objects of a kind are healthy.
	Health []healthSection `key:"health"`
	// Sets of manifests, and where they go.
	Bundles []bundleSection `key:"bundles"`
}

// selection is embedded in each section that chooses members.
type selection struct {
	position
	// A glob, or a list of globs, over cluster names.
	Match stringOrList `key:"match"`
	// A label selector over clusters.
	Selector string `key:"selector"`
}

type clusterSection struct {
	selection
	// Labels that the chosen clusters get.
	Labels map[string]string `key:"labels"`
	// Variables that they get. They win over labels.
	Vars map[string]scalar `key:"vars"`
	// Writing to them needs a typed word, or --allow-protected.
	Protected bool `key:"protected"`
}

type bundleSection struct {
	selection
	// Names the bundle's inventory. Renaming a bundle makes it another one.
	Name string `key:"name,required"`
	// A file or folder of manifests, or several, relative to this file. If any has a variable, the first that exists.
	Path stringOrList `key:"path"`
	// A cluster for which no path exists does not get the bundle. The default is an error.
	Optional bool `key:"optional"`
	// Globs of files and folders to pass over, relative to the path. ** stands for any number of folders.
	Exclude stringOrList `key:"exclude"`
	// Also replace variables in manifests, patches and values files.
	Substitute bool `key:"substitute"`
	// Decrypt what SOPS has encrypted, with the sops on PATH.
	SOPS bool `key:"sops"`
	// What kustomizations may do beyond kubectl's defaults.
	Kustomize *kustomizeSection `key:"kustomize"`
	// Bundles that are applied and healthy on a cluster before this one is written, and deleted after it.
	DependsOn stringOrList `key:"dependsOn"`
	// A chart, in place of a path.
	Helm *helmSection `key:"helm"`
	// Changes for some clusters. All that match apply, in order.
	Overrides []overrideSection `key:"overrides"`
	// For objects that name none. The default is default.
	Namespace string `key:"namespace"`
	// Create that namespace where it is missing. It is never pruned.
	CreateNamespace bool `key:"createNamespace"`
	// Where the inventory, revisions and lock live. The default is default.
	StateNamespace string `key:"stateNamespace"`
	// Also offer to delete objects with these labels, though fleetdeck never applied them.
	PruneSelector string `key:"pruneSelector"`
	// Block the bundle's deletes on a cluster where there are more than this.
	MaxDeletes *int `key:"maxDeletes"`
	// The one object on each cluster that owns the bundle's objects in its namespace.
	Owner *ownerSection `key:"owner"`
	// Fields to leave as they are once an object exists.
	Ignore []ignoreSection `key:"ignore"`
}

type kustomizeSection struct {
	position
	// A folder, relative to this file, anywhere below which a kustomization may read files.
	Root string `key:"root"`
	// Inflate helmCharts, with the helm on PATH.
	Helm bool `key:"helm"`
}

type ownerSection struct {
	// Needed only where several API groups have the kind.
	APIVersion string `key:"apiVersion"`
	// The owner's kind.
	Kind string `key:"kind,required"`
	// The default is the bundle's namespace.
	Namespace string `key:"namespace"`
	// A label selector that matches exactly one object.
	Selector string `key:"selector"`
}

type ignoreSection struct {
	// Only objects of this kind.
	Kind string `key:"kind"`
	// Only objects in this namespace.
	Namespace string `key:"namespace"`
	// Only objects of this name.
	Name string `key:"name"`
	// Paths as a diff writes them. [*] stands for every item of a list.
	Paths stringOrList `key:"paths,required"`
}

type hubSection struct {
	position
	// The hub's context in your kubeconfig.
	Context string `key:"context,required"`
	// Where to look for Secrets. The default is all namespaces.
	Namespace string `key:"namespace"`
	// Whether the hub is itself a member. The default is true.
	Member *bool `key:"member"`
	// A label selector for Secrets besides those of the known formats.
	Selector string `key:"selector"`
	// The key of their kubeconfig. The default is the first of value, value.yaml, config and kubeconfig.
	Key string `key:"key"`
	// Let a Secret's kubeconfig run a program on this machine, or use an auth provider.
	AllowExec bool `key:"allowExec"`
	// Let a Secret's kubeconfig name files on this machine.
	AllowFiles bool `key:"allowFiles"`
}

type workloadSection struct {
	position
	// Such as example.com/v1.
	APIVersion string `key:"apiVersion,required"`
	// The workload's kind.
	Kind string `key:"kind,required"`
	// The path of the count that is asked for.
	Desired string `key:"desired,required"`
	// The path of the count that is ready.
	Ready string `key:"ready,required"`
	// The path of the count that runs the newest spec.
	Updated string `key:"updated"`
	// The path of the images. The default is spec.template.spec.containers[*].image.
	Images string `key:"images"`
}

type healthSection struct {
	position
	// Such as example.com/v1.
	APIVersion string `key:"apiVersion,required"`
	// The kind that the rule is for.
	Kind string `key:"kind,required"`
	// A CEL expression that is true once an object is healthy, such as status.phase == 'Up'.
	Healthy string `key:"healthy,required"`
	// A CEL expression that is true once it has failed, which halts a run at once.
	Failed string `key:"failed"`
}

type helmSection struct {
	position
	// A local path, a chart of repo, repo/name of a repository that helm knows, or an oci:// address.
	Chart string `key:"chart,required"`
	// The address of a chart repository.
	Repo string `key:"repo"`
	// The version of a chart from a repository. The default is the newest.
	Version string `key:"version"`
	// The name of the release, which templates see in either mode. The default is the bundle's name.
	Release string `key:"release"`
	// release makes a real Helm release, with its hooks. The default, template, applies the render and records none.
	Mode string `key:"mode"`
	// Values files. Later ones win.
	Values valuesList `key:"values"`
	// Values that win over those of the files.
	Set tree `key:"set"`
}

type valuesSection struct {
	position
	// A values file, relative to this file.
	Path string `key:"path,required"`
	// Pass it over where it is missing.
	Optional bool `key:"optional"`
}

type overrideSection struct {
	selection
	// Files of strategic-merge or JSON patches.
	Patches stringOrList `key:"patches"`
	// Further values files, for a chart.
	Values valuesList `key:"values"`
	// In place of the bundle's path, or of its local chart.
	Path stringOrList `key:"path"`
	// In place of the version of the bundle's chart.
	Version string `key:"version"`
	// Values for a chart, merged over the bundle's set.
	Set tree `key:"set"`
	// Variables for this bundle, which win over the cluster's.
	Vars map[string]scalar `key:"vars"`
}

type waveSection struct {
	selection
	// Shown in the progress of a run.
	Name string `key:"name,required"`
	// How many clusters at a time: a count, or a percentage of those with changes. The default is all.
	Batch string `key:"batch"`
	// How long a batch may take to become healthy. The default is 5m.
	Timeout time.Duration `key:"timeout"`
	// How long it must then stay healthy.
	Soak time.Duration `key:"soak"`
}
