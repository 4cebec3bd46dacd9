package logs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
)

// maxNamed is how many pods or containers a message names.
const maxNamed = 3

// Status says how the reading of logs goes. It must not be changed. Its lists are sorted.
type Status struct {
	Revision uint64
	Query    Query
	// Pods counts those with a container that the query asks for, and Members those that have such pods.
	Pods, Members int
	// HasHadPods is true once there has been such a pod.
	HasHadPods bool
	// Containers has the names in all pods, whether or not the query asks for them.
	Containers []string
	// Loading is true until every member and every log has answered or failed. Awaited names those members.
	Loading bool
	Awaited []string
	// Found counts the members that have the object, and Missing those that do not.
	Found, Missing int
	// SelectsPods is false if nothing in the object tells which pods are its own.
	SelectsPods bool
	Problems    []Problem

	// Logs counts the containers that have the log that is asked for, and WithoutLog the others.
	Logs, WithoutLog int
	// Restarted counts the containers that have a previous log.
	Restarted int
	Omissions
}

// Omissions count what has been left out.
type Omissions struct {
	// NotFollowed counts the logs for which the limits on streams have no room.
	NotFollowed int
	// Tailed counts the logs that may have more lines before their first, and Gaps those that may lack some after it.
	Tailed, Gaps int
	CutLines     int
}

func (o *Omissions) add(soFar progress) {
	o.CutLines += soFar.cutLines
	if soFar.isTailed {
		o.Tailed++
	}
	if soFar.hasGap {
		o.Gaps++
	}
}

// Losses returns one message about the gaps and one about the cut lines. Each is empty if there are none.
func (o *Omissions) Losses() (gaps, cuts string) {
	if o.Gaps > 0 {
		gaps = printable.Count(o.Gaps, "log") + " may lack lines that were rotated away while the stream was down"
	}
	if o.CutLines > 0 {
		cuts = printable.Count(o.CutLines, "long line") + " cut"
	}
	return gaps, cuts
}

// Problem is why a member's pods, or some of its logs, cannot be read.
type Problem struct {
	Member string
	// Cause is the same on each member that has the same problem.
	Cause string
	// Pods is empty if it holds for all pods of the member.
	Pods []string
}

// Message words the problem, without its member.
func (p Problem) Message() string {
	if len(p.Pods) == 0 {
		return p.Cause
	}
	return p.Cause + " (" + printable.FirstFew(p.Pods, maxNamed) + ")"
}

func newStatus(revision uint64, query Query, pods *inspect.Pods) *Status {
	s := &Status{
		Revision: revision,
		Query:    query,
		Loading:  pods.Loading,
		Awaited:  slices.Clone(pods.Awaited),
		Found:    len(pods.Members),
		Missing:  len(pods.Missing),
	}
	s.SelectsPods = slices.ContainsFunc(pods.Members, func(member inspect.MemberPods) bool { return member.SelectsPods })
	for _, problem := range pods.Problems {
		s.Problems = append(s.Problems, Problem{Member: problem.Member, Cause: problem.Message})
	}
	names := map[string]bool{}
	for _, pod := range pods.Pods {
		for _, container := range pod.Containers {
			names[container.Name] = true
		}
	}
	s.Containers = slices.Sorted(maps.Keys(names))
	return s
}

// Mistake says why the query can never give a line, as when it names an unknown container. It is empty for a sound query.
func (s *Status) Mistake() string {
	object := s.Query.Object.String()
	switch {
	case s.Loading:
		return ""
	case s.Found == 0 && s.Missing > 0 && len(s.Problems) == 0:
		return "no cluster has " + object
	case s.Found > 0 && !s.SelectsPods:
		return object + " selects no pods"
	case s.Pods == 0 && len(s.Containers) > 0:
		const most = 10
		return fmt.Sprintf("no pod has a container %q; they have %s", s.Query.Container, printable.FirstFew(s.Containers, most))
	}
	return ""
}

// WithoutLogNote says how many containers do not have the log that is asked for. It is empty if all have.
func (s *Status) WithoutLogNote() string {
	if s.WithoutLog == 0 {
		return ""
	}
	counted := fmt.Sprintf("%d of %s", s.WithoutLog, printable.Count(s.WithoutLog+s.Logs, "container"))
	if s.Query.Previous {
		return "no previous log in " + counted
	}
	return "no log yet in " + counted
}

// tally sums sources up in a Status.
type tally struct {
	status *Status
	// pods has those of each member, and failed those of each member and cause.
	pods   map[string]map[string]bool
	failed map[failureKey]map[string]bool
}

type failureKey struct{ member, cause string }

func newTally(status *Status) *tally {
	return &tally{status: status, pods: map[string]map[string]bool{}, failed: map[failureKey]map[string]bool{}}
}

func addToSet[K comparable](sets map[K]map[string]bool, key K, element string) {
	if sets[key] == nil {
		sets[key] = map[string]bool{}
	}
	sets[key][element] = true
}

func (t *tally) add(s *source) {
	status := t.status
	origin := s.log.origin
	state, soFar := s.log.get()
	status.add(soFar)
	if !state.isListed {
		return
	}
	addToSet(t.pods, origin.Member, origin.Pod)
	if state.hasPrevious {
		status.Restarted++
	}
	if !state.hasLog(status.Query.Previous) {
		status.WithoutLog++
		return
	}
	status.Logs++
	switch {
	case s.isWaiting && status.Query.Follow:
		status.NotFollowed++
	case soFar.failure != "":
		addToSet(t.failed, failureKey{member: origin.Member, cause: soFar.failure}, origin.Pod)
	case !soFar.hasAnswered:
		status.Awaited = append(status.Awaited, origin.Member)
		status.Loading = true
	}
}

func (t *tally) finish() {
	status := t.status
	status.Members = len(t.pods)
	for _, pods := range t.pods {
		status.Pods += len(pods)
	}
	for key, pods := range t.failed {
		problem := Problem{Member: key.member, Cause: "cannot read logs: " + key.cause}
		if len(pods) < len(t.pods[key.member]) {
			problem.Pods = slices.Sorted(maps.Keys(pods))
		}
		status.Problems = append(status.Problems, problem)
	}
	slices.SortFunc(status.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Cause, b.Cause))
	})
	slices.Sort(status.Awaited)
	status.Awaited = slices.Compact(status.Awaited)
}
