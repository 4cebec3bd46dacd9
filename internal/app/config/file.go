package config

import "time"

// These types are the format of fleetdeck.yaml.

type file struct {
	Clusters  []clusterSection  `key:"clusters" doc:"Labels for clusters. Entries apply in order."`
	Hubs      []hubSection      `key:"hubs" doc:"Clusters whose Secrets hold the kubeconfigs of further clusters."`
	Waves     []waveSection     `key:"waves" doc:"The order of a run. A cluster is in the first wave that chooses it; those in none go last."`
	Workloads []workloadSection `key:"workloads" doc:"Further kinds to list as workloads, and to judge the health of."`
	Bundles   []bundleSection   `key:"bundles" doc:"Sets of manifests, and where they go."`
}

type choice struct {
	place
	Match    list   `key:"match" doc:"A glob, or a list of globs, over cluster names."`
	Selector string `key:"selector" doc:"A label selector over clusters."`
}

type clusterSection struct {
	choice
	Labels    map[string]string `key:"labels" doc:"Labels that the chosen clusters get."`
	Protected bool              `key:"protected" doc:"Writing to them needs a typed word, or --allow-protected."`
}

type bundleSection struct {
	choice
	Name           string            `key:"name,required" doc:"Names the bundle's inventory. Renaming a bundle makes it another one."`
	Path           list              `key:"path" doc:"A file or folder of manifests, or several, relative to this file."`
	Helm           *helmSection      `key:"helm" doc:"A chart, in place of a path."`
	Overrides      []overrideSection `key:"overrides" doc:"Changes for some clusters. All that match apply, in order."`
	Namespace      string            `key:"namespace" doc:"For objects that name none. The default is default."`
	StateNamespace string            `key:"stateNamespace" doc:"Where the inventory, revisions and lock live. The default is default."`
	PruneSelector  string            `key:"pruneSelector" doc:"Also offer to delete objects with these labels, though fleetdeck never applied them."`
	Owner          *ownerSection     `key:"owner" doc:"The one object on each cluster that owns the bundle's objects in its namespace."`
	Ignore         []ignoreSection   `key:"ignore" doc:"Fields to leave as they are once an object exists."`
}

type ownerSection struct {
	APIVersion string `key:"apiVersion" doc:"Needed only where several API groups have the kind."`
	Kind       string `key:"kind,required" doc:"The owner's kind."`
	Namespace  string `key:"namespace" doc:"The default is the bundle's namespace."`
	Selector   string `key:"selector" doc:"A label selector that matches exactly one object."`
}

type ignoreSection struct {
	Kind      string `key:"kind" doc:"Only objects of this kind."`
	Namespace string `key:"namespace" doc:"Only objects in this namespace."`
	Name      string `key:"name" doc:"Only objects of this name."`
	Paths     list   `key:"paths,required" doc:"Paths as a diff writes them. [*] stands for every item of a list."`
}

type hubSection struct {
	place
	Context    string `key:"context,required" doc:"The hub's context in your kubeconfig."`
	Namespace  string `key:"namespace" doc:"Where to look for Secrets. The default is all namespaces."`
	Member     *bool  `key:"member" doc:"Whether the hub is itself a member. The default is true."`
	Selector   string `key:"selector" doc:"A label selector for Secrets besides those of the known formats."`
	Key        string `key:"key" doc:"The key of their kubeconfig. The default is the first of value, value.yaml, config and kubeconfig."`
	AllowExec  bool   `key:"allowExec" doc:"Let a Secret's kubeconfig run a program on this machine, or use an auth provider."`
	AllowFiles bool   `key:"allowFiles" doc:"Let a Secret's kubeconfig name files on this machine."`
}

type workloadSection struct {
	place
	APIVersion string `key:"apiVersion,required" doc:"Such as example.com/v1."`
	Kind       string `key:"kind,required" doc:"The workload's kind."`
	Desired    string `key:"desired,required" doc:"The path of the count that is asked for."`
	Ready      string `key:"ready,required" doc:"The path of the count that is ready."`
	Updated    string `key:"updated" doc:"The path of the count that runs the newest spec."`
	Images     string `key:"images" doc:"The path of the images. The default is spec.template.spec.containers[*].image."`
}

type helmSection struct {
	place
	Chart   string `key:"chart,required" doc:"A local path, a chart of repo, repo/name of a repository that helm knows, or an oci:// address."`
	Repo    string `key:"repo" doc:"The address of a chart repository."`
	Version string `key:"version" doc:"The version of a chart from a repository. The default is the newest."`
	Release string `key:"release" doc:"The release name that templates see. The default is the bundle's name."`
	Values  list   `key:"values" doc:"Values files. Later ones win."`
}

type overrideSection struct {
	choice
	Patches list `key:"patches" doc:"Files of strategic-merge or JSON patches."`
	Values  list `key:"values" doc:"Further values files, for a chart."`
}

type waveSection struct {
	choice
	Name    string        `key:"name,required" doc:"Shown in the progress of a run."`
	Batch   string        `key:"batch" doc:"How many clusters at a time: a count, or a percentage of those with changes. The default is all."`
	Timeout time.Duration `key:"timeout" doc:"How long a batch may take to become healthy. The default is 5m."`
	Soak    time.Duration `key:"soak" doc:"How long it must then stay healthy."`
}
