package cli

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/app/report"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

const (
	// logNotesInterval is how long problems gather, so that those of many clusters share a line.
	logNotesInterval = 500 * time.Millisecond
	// logRecountInterval is the least time between two warnings that differ only in a number.
	logRecountInterval = time.Minute
)

// logNotes prints what the logs command could not read, and what it has left out.
type logNotes struct {
	stderr  *output
	members *fleet.Fleet
	reader  *logs.Reader

	// current has the problems that have been printed and still hold, by their member and cause.
	current map[reconcile.Problem]bool
	// warnings has the last warning of each kind.
	warnings   map[string]logWarning
	hasMistake bool
}

type logWarning struct {
	text    string
	printed time.Time
}

func newLogNotes(stderr *output, members *fleet.Fleet, reader *logs.Reader) *logNotes {
	return &logNotes{stderr: stderr, members: members, reader: reader, warnings: map[string]logWarning{}}
}

// follow prints each problem as it begins. It returns when ctx ends, or when no line can ever come.
func (n *logNotes) follow(ctx context.Context) {
	for !n.hasMistake && async.Sleep(ctx, logNotesInterval) {
		status := n.reader.Statuses.Get()
		n.printProblems(status)
		n.printWarnings(status)
		n.printMistake(status)
	}
}

// finish is for logs that have been read to their end. It returns the exit status.
func (n *logNotes) finish() error {
	status := n.reader.Statuses.Get()
	n.printWarnings(status)
	if late := n.reader.LateMembers(); len(late) > 0 && !status.Query.Follow {
		names := report.Roster(n.members.Snapshot().Members).DescribeExactly(late)
		n.warn("late", "some lines of "+names+" came late, and are out of order; raise --timeout or --max-log-requests")
	}
	n.printProblems(status)
	n.printMistake(status)
	if len(n.current) > 0 || n.hasMistake || status.Gaps > 0 {
		return exitIncomplete
	}
	return nil
}

func (n *logNotes) printProblems(status *logs.Status) {
	snapshot := n.members.Snapshot()
	current := map[reconcile.Problem]bool{}
	var begun []reconcile.Problem
	add := func(key reconcile.Problem, message string) {
		current[key] = true
		if !n.current[key] {
			begun = append(begun, reconcile.Problem{Member: key.Member, Message: message})
		}
	}
	for _, problem := range report.SourceProblems(snapshot) {
		add(problem, problem.Message)
	}
	for _, problem := range status.Problems {
		add(reconcile.Problem{Member: problem.Member, Message: problem.Cause}, problem.Message())
	}
	if status.Query.Follow {
		n.printRecoveries(current)
	}
	n.current = current
	if len(begun) > 0 {
		n.stderr.problems("error", report.ProblemsToPrint(report.Roster(snapshot.Members), begun))
	}
}

// printRecoveries names the members that had a problem, and have none now.
func (n *logNotes) printRecoveries(current map[reconcile.Problem]bool) {
	recovered := sets.New[string]()
	for problem := range n.current {
		recovered.Insert(problem.Member)
	}
	for problem := range current {
		recovered.Delete(problem.Member)
	}
	recovered.Delete("") // that of a kubeconfig or a hub
	if recovered.Len() > 0 {
		names := report.Roster(n.members.Snapshot().Members).DescribeExactly(sets.List(recovered))
		n.stderr.line("note: " + names + ": the error has ended")
	}
}

func (n *logNotes) printMistake(status *logs.Status) {
	mistake := status.Mistake()
	hasBeenDeleted := status.Query.Follow && status.HasHadPods
	if mistake == "" || hasBeenDeleted || n.hasMistake {
		return
	}
	if status.Found == 0 && status.Query.Object.Namespace != "" {
		mistake += "; -n chooses the namespace"
	}
	if status.Found == 0 && status.Query.Object.Kind == "Pod" {
		mistake += ", and a workload needs its kind, as in deploy/" + status.Query.Object.Name
	}
	n.stderr.line("error: " + mistake)
	n.hasMistake = true
}

func (n *logNotes) printWarnings(status *logs.Status) {
	gaps, cuts := status.Losses()
	n.warn("gaps", gaps)
	n.warn("cuts", cuts)
	if status.NotFollowed > 0 {
		n.warn("limit", fmt.Sprintf("%d of %s not followed; the limits are %d on a cluster, and --max-log-requests=%d in all",
			status.NotFollowed, printable.Count(status.Logs, "log"), logs.MaxStreamsPerMember, status.Query.MaxStreams))
	}
	if status.Loading {
		return
	}
	if !status.Query.Follow || status.Logs == 0 {
		n.warn("without", status.WithoutLogNote())
	}
	if status.SelectsPods && len(status.Containers) == 0 && len(status.Problems) == 0 {
		n.warn("no pods", status.Query.Object.String()+" has no pods")
	}
}

// warn prints nothing for an empty text.
func (n *logNotes) warn(kind, text string) {
	last := n.warnings[kind]
	if text == "" || text == last.text || time.Since(last.printed) < logRecountInterval {
		return
	}
	n.warnings[kind] = logWarning{text: text, printed: time.Now()}
	n.stderr.line("warning: " + text)
}
