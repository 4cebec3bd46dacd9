package fleet

import "slices"

// scope is the part of a cluster that a hub's Secret is for. The zero value is all of it.
type scope struct {
	namespaces []string
	// clusterResources adds the objects that have no namespace.
	clusterResources bool
}

func (s scope) covers(namespace string) bool {
	return len(s.namespaces) == 0 || slices.Contains(s.namespaces, namespace) || namespace == "" && s.clusterResources
}

func (s scope) equal(other scope) bool {
	return slices.Equal(s.namespaces, other.namespaces) && s.clusterResources == other.clusterResources
}
