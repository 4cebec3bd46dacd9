package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/discovery"
	"fleetdeck/fleet"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/k8s/kube"
)

const (
	// Of each kind on each member, at most maxHealthPages pages of healthPageSize objects are read.
	healthPageSize = 500
	maxHealthPages = 10
	// healthDeadline is for all the requests to one member.
	healthDeadline = time.Minute
	// maxTroublesKept is how many nodes, and how many workloads, a Tally names.
	maxTroublesKept = 20
)

var errTooMany = fmt.Errorf("only the first %d were read", healthPageSize*maxHealthPages)

// Tally counts the nodes or the workloads of one member.
type Tally struct {
	// Total counts those that were read, and Troubled those of them that are not ready or not healthy.
	Total, Troubled int
	// Troubles names the first troubled ones, each with its reason.
	Troubles []string
	// Errors say what could not be read. With any, the counts are incomplete.
	Errors []string
	// IsForbidden is true if any of the errors is a lack of rights.
	IsForbidden bool
}

func (t *Tally) addTrouble(name, reason string) {
	t.Troubled++
	if len(t.Troubles) < maxTroublesKept {
		t.Troubles = append(t.Troubles, printable.Join(": ", name, reason))
	}
}

func (t *Tally) addError(what string, err error) {
	t.Errors = append(t.Errors, fmt.Sprintf("cannot read %s: %v", what, err))
	t.IsForbidden = t.IsForbidden || apierrors.IsForbidden(err)
}

// MemberHealth is the state of a member's nodes and workloads at one moment. It must not be changed.
type MemberHealth struct {
	// Epoch is that of the connection over which it was read.
	Epoch            uint64
	ReadAt           time.Time
	Nodes, Workloads Tally
}

// HasTrouble reports whether a node is not ready, or a workload is not healthy.
func (h *MemberHealth) HasTrouble() bool { return h.Nodes.Troubled+h.Workloads.Troubled > 0 }

// IsComplete reports whether all nodes and all workloads could be read.
func (h *MemberHealth) IsComplete() bool { return len(h.Nodes.Errors)+len(h.Workloads.Errors) == 0 }

// readHealth lists a member's nodes and each kind of workload that it serves, one request at a time.
func readHealth(ctx context.Context, member *fleet.Member, query Query) *MemberHealth {
	ctx, cancel := context.WithTimeout(ctx, healthDeadline)
	defer cancel()
	health := &MemberHealth{Epoch: member.Epoch, ReadAt: time.Now()}
	if err := countNodes(ctx, member, &health.Nodes); err != nil {
		health.Nodes.addError("nodes", err)
	}
	history := newCronHistory()
	for _, gvk := range query.Registry.Kinds() {
		if member.Catalog.Support(gvk) == discovery.Unknown {
			health.Workloads.addError(discovery.Name(gvk), errors.New("its API group is unknown"))
		}
		kind, isServed := member.Catalog.Kind(gvk)
		isOutsideNamespace := query.Namespace != "" && !kind.Namespaced
		if !isServed || isOutsideNamespace {
			continue
		}
		if err := countWorkloads(ctx, member, kind, query, history, &health.Workloads); err != nil {
			health.Workloads.addError(discovery.Name(gvk), err)
		}
	}
	history.addTroubles(&health.Workloads)
	return health
}

// countNodes reads the server's table, which is a small fraction of the size of the nodes themselves.
func countNodes(ctx context.Context, member *fleet.Member, tally *Tally) error {
	if !member.Manages("") {
		return errors.New("its hub allows only some namespaces")
	}
	return eachPage(func(query url.Values) (string, error) {
		query.Set("includeObject", string(metav1.IncludeNone))
		request := kube.Request{Path: kube.Path(kube.Core("nodes"), "", ""), Accept: tableMediaType, Query: query}
		table, err := kube.Into[metav1.Table](ctx, kube.Client{Transport: member}, request)
		if err != nil {
			return "", err
		}
		return table.Continue, countNodeRows(table, tally)
	})
}

// countNodeRows goes by the column Status, which has words such as "Ready,SchedulingDisabled".
func countNodeRows(table metav1.Table, tally *Tally) error {
	isStatus := func(column metav1.TableColumnDefinition) bool { return column.Name == "Status" }
	column := slices.IndexFunc(table.ColumnDefinitions, isStatus)
	lacksStatus := func(row metav1.TableRow) bool { return len(row.Cells) <= column }
	if column < 0 || slices.ContainsFunc(table.Rows, lacksStatus) {
		return errors.New("the server's table has no status")
	}
	for _, row := range table.Rows {
		tally.Total++
		status := fmt.Sprint(row.Cells[column])
		if !slices.Contains(strings.Split(status, ","), "Ready") {
			tally.addTrouble(fmt.Sprint("Node ", row.Cells[0]), status)
		}
	}
	return nil
}

// countWorkloads counts a member's workloads of one kind. Any that is not healthy counts as troubled, except a Job that is
// still running. The failed Jobs of CronJobs go to history, which counts them later.
func countWorkloads(
	ctx context.Context, member *fleet.Member, kind discovery.Kind, query Query, history *cronHistory, tally *Tally,
) error {
	accessor, err := query.Registry.Get(kind.GroupVersionKind, nil)
	if err != nil {
		return err
	}
	reader := reflector{kind: kind, accessor: accessor, rule: query.Registry.HealthRule(kind.GroupVersionKind)}
	count := func(item json.RawMessage) {
		ref, workload := reader.summarise(item)
		tally.Total++
		isRunningJob := kind.Kind == "Job" && workload.Health == discovery.Progressing
		isFailedRun := history.add(ref, workload, item)
		if workload.Health != discovery.Healthy && !isRunningJob && !isFailedRun {
			tally.addTrouble(ref.String(), workload.Reason)
		}
	}
	client := kube.Client{Transport: member}
	var firstErr error
	for _, path := range client.CollectionPaths(kube.Path(kind.Resource, query.Namespace, "")) {
		err := eachPage(func(query url.Values) (string, error) {
			page, err := kube.Into[kube.Page[json.RawMessage]](ctx, client, kube.Request{Path: path, Query: query})
			for _, item := range page.Items {
				count(item)
			}
			return page.Metadata.Continue, err
		})
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// eachPage calls read with the query for each page of a list. read returns the continue token.
func eachPage(read func(url.Values) (next string, err error)) error {
	query := url.Values{"limit": {strconv.Itoa(healthPageSize)}}
	for range maxHealthPages {
		next, err := read(query)
		if err != nil || next == "" {
			return err
		}
		query.Set("continue", next)
	}
	return errTooMany
}
