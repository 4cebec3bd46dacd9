package sandbox

// CompiledVersion is a part of the names of cache entries.
const CompiledVersion = compiledVersion

// ControlPlaneBinaries lets a test see where the programs would come from.
var ControlPlaneBinaries = controlPlaneBinaries

// FetchPrebuilt gives the folder of each version, and MaxSilence is how long it waits for a server.
var (
	FetchPrebuilt = fetchPrebuilt
	MaxSilence    = &maxSilence
)

// ProcessIDs returns those of etcd, the API server and its controllers.
func ProcessIDs(server *Server) []int {
	var ids []int
	for _, p := range append([]*process{server.sandbox.etcd, server.process}, server.controllers.processes...) {
		ids = append(ids, p.cmd.Process.Pid)
	}
	return ids
}
