package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
)

const (
	// recordsAtOnce is how many records are read at a time on one member.
	recordsAtOnce = 4
	// maxTextLength is how many characters of a chart's name or version are kept. Nothing limits them in a record.
	maxTextLength = 128
)

// decodeSlots bounds the memory of unpacked records, each of which may be many times the size of its Secret.
var decodeSlots = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))

// reading is the result of reading one record.
type reading struct {
	chart helm.ChartName
	err   error
}

// isFinal reports whether the same version of the Secret would give the same reading again.
func (r reading) isFinal() bool { return r.err == nil || errors.Is(r.err, helm.ErrNotARecord) }

// problem words the error. It leaves out what the server has said, which could quote the Secret.
func (r reading) problem() string {
	status, isAnswer := errors.AsType[*apierrors.StatusError](r.err)
	switch {
	case r.err == nil:
		return ""
	case r.isFinal():
		return r.err.Error()
	case isAnswer:
		code := int(status.ErrStatus.Code)
		return fmt.Sprintf("its record could not be read: the server answered %d %s", code, http.StatusText(code))
	}
	return "its record could not be read: " + r.err.Error()
}

// Cache remembers the chart of each release's newest record, so that an unchanged record is read once. Its zero value is
// ready, and its methods are safe from many goroutines.
type Cache struct {
	mu      sync.Mutex
	entries map[cacheKey]cacheEntry
}

type cacheKey struct {
	member  string
	release helm.ID
}

type cacheEntry struct {
	// version is the UID and the resource version of the Secret.
	version string
	reading reading
}

// holdingOf returns a member's releases, and reads those of their records that are not cached. hasFailed is true if a read
// failed that is worth another try.
func (c *Cache) holdingOf(ctx context.Context, member *fleet.Member, heads []helm.Head) (holding Holding, hasFailed bool) {
	var mu sync.Mutex
	readings := make(map[helm.ID]reading, len(heads))
	async.Each(heads, recordsAtOnce, func(head helm.Head) {
		read := c.read(ctx, member, head)
		mu.Lock()
		defer mu.Unlock()
		readings[head.Release] = read
	})
	holding.Member = member.Name
	for _, head := range heads {
		read := readings[head.Release]
		hasFailed = hasFailed || !read.isFinal()
		if apierrors.IsNotFound(read.err) { // it has been uninstalled since the list
			continue
		}
		holding.Instances = append(holding.Instances, newInstance(head, read))
		message := "release " + head.Release.String() + ": " + read.problem()
		switch {
		case read.err == nil:
		case apierrors.IsForbidden(read.err):
			holding.Notices = distinct.Append(holding.Notices, "Helm's Secrets may be listed but not read, so charts are unknown")
		case read.isFinal():
			holding.Notices = append(holding.Notices, message)
		default:
			holding.Errors = append(holding.Errors, message)
		}
	}
	return holding, hasFailed
}

func (c *Cache) read(ctx context.Context, member *fleet.Member, head helm.Head) reading {
	key := cacheKey{member: member.Name, release: head.Release}
	version := string(head.Metadata.UID) + "/" + head.Metadata.ResourceVersion
	c.mu.Lock()
	entry := c.entries[key]
	c.mu.Unlock()
	if entry.version == version {
		return entry.reading
	}
	read := readRecord(ctx, kube.Client{Transport: member}, head)
	if read.isFinal() {
		c.store(key, cacheEntry{version: version, reading: read})
	}
	return read
}

func (c *Cache) store(key cacheKey, entry cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[cacheKey]cacheEntry{}
	}
	c.entries[key] = entry
}

// readRecord reads one record, and keeps only the name and versions of its chart. It holds a slot only while it decodes, so
// that a slow member delays no other.
func readRecord(ctx context.Context, client kube.Client, head helm.Head) reading {
	request := kube.Request{Path: kube.Path(secrets, head.Release.Namespace, head.Metadata.Name)}
	secret, err := kube.Into[corev1.Secret](ctx, client, request)
	if err != nil {
		return reading{err: err}
	}
	if err := decodeSlots.Acquire(ctx, 1); err != nil {
		return reading{err: err}
	}
	defer decodeSlots.Release(1)
	record, err := helm.Decode(secret.Data["release"])
	if err != nil {
		return reading{err: err}
	}
	chart := record.ChartName()
	if chart.Name == "" {
		return reading{err: helm.ErrNotARecord}
	}
	return reading{chart: helm.ChartName{Name: cut(chart.Name), Version: cut(chart.Version), AppVersion: cut(chart.AppVersion)}}
}

func cut(text string) string { return fmt.Sprintf("%.*s", maxTextLength, text) }

func newInstance(head helm.Head, read reading) Instance {
	return Instance{
		Release:  head.Release,
		Revision: head.Revision,
		State:    State{Chart: read.chart, Status: cmp.Or(head.Status, "unknown"), Controller: head.Controller},
		Problem:  read.problem(),
	}
}
