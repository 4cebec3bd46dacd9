package logs

import (
	"time"

	"fleetdeck/internal/app/inspect"
)

// Query says which logs to read.
type Query struct {
	// Object is a Pod, or something that selects pods.
	Object inspect.Ref
	// Only names the members to ask. If it is empty, all are asked.
	Only inspect.MemberFilter
	// Container is the name of the one to read in each pod. If it is empty all are read, init containers too.
	Container string
	// Previous reads the log that each container wrote before its last restart.
	Previous bool
	// Follow goes on with new lines, new containers and new pods.
	Follow bool
	// EndsWithObject ends the following of a Pod or a Job once that has finished or been deleted on all members.
	EndsWithObject bool
	// Since, unless it is zero, leaves out the lines that are older than that.
	Since time.Duration
	// Tail, unless it is nil, is how many lines to read of each log that exists at the start.
	Tail *int

	// MaxStreams bounds the logs that are read at once, and MaxLineBytes the length of a line. Both have a default.
	MaxStreams, MaxLineBytes int
	// Patience is how long the merge waits for a member or a log that does not answer, before it goes on without.
	Patience time.Duration
	// Hold is how long a line waits for earlier ones that may still be on their way.
	Hold time.Duration
}

// IsPod reports whether an object is a single Pod.
func IsPod(object inspect.Ref) bool { return object.Group == "" && object.Kind == "Pod" }

func isJob(object inspect.Ref) bool { return object.Group == "batch" && object.Kind == "Job" }
