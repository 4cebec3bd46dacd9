package config

// These types are the format of fleetdeck.yaml.

type file struct {
	Clusters []clusterSection `key:"clusters" doc:"Labels for clusters. Entries apply in order."`
	Bundles  []bundleSection  `key:"bundles" doc:"Sets of manifests, and where they go."`
}

type choice struct {
	place
	Match    list   `key:"match" doc:"A glob, or a list of globs, over cluster names."`
	Selector string `key:"selector" doc:"A label selector over clusters."`
}

type clusterSection struct {
	choice
	Labels map[string]string `key:"labels" doc:"Labels that the chosen clusters get."`
}

type bundleSection struct {
	choice
	Name           string          `key:"name,required" doc:"Names the bundle's inventory. Renaming a bundle makes it another one."`
	Path           list            `key:"path" doc:"A file or folder of manifests, or several, relative to this file."`
	Namespace      string          `key:"namespace" doc:"For objects that name none. The default is default."`
	StateNamespace string          `key:"stateNamespace" doc:"Where the inventory, revisions and lock live. The default is default."`
	PruneSelector  string          `key:"pruneSelector" doc:"Also offer to delete objects with these labels, though fleetdeck never applied them."`
	Owner          *ownerSection   `key:"owner" doc:"The one object on each cluster that owns the bundle's objects in its namespace."`
	Ignore         []ignoreSection `key:"ignore" doc:"Fields to leave as they are once an object exists."`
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
