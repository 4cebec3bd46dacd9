package testbed

import "fleetdeck/internal/dev/sandbox"

// Partition returns a further cluster on the same server, with its own identity, nodes and namespaces.
// Partitions can each hold their own object of one namespace and name. See sandbox.Partition for what they share.
func (c Cluster) Partition(name string) Cluster {
	c.t.Helper()
	partition, err := sandbox.NewPartition(c.t.Context(), c.Server, name)
	Check(c.t, err)
	c.t.Cleanup(partition.Close)
	return Cluster{Server: partition.Server, t: c.t}
}
