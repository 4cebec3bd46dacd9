package fleet

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"fleetdeck/discovery"
	"fleetdeck/internal/k8s/kube"
)

// State is how a member answered last.
type State string

// The states of a member. One that fails stays listed.
const (
	Connecting   State = "connecting"
	Ready        State = "ready"
	Unreachable  State = "unreachable"
	Unauthorized State = "unauthorized"
	Invalid      State = "invalid"
)

// Member is one cluster of the fleet at one moment. It must not be changed.
type Member struct {
	Name   string
	Source string // a kubeconfig's path, or the hub's Secret
	Server string
	Labels map[string]string

	Protected bool
	// Hub is true for a member that is a hub too.
	Hub bool
	// Stale is true while the hub that listed it cannot be read.
	Stale bool
	// Expires is when its certificate or token ends; zero if that is unknown, or a plugin renews it.
	Expires time.Time

	State State
	Since time.Time // when it entered the state
	Cause string    // why it is not ready

	Version string
	Latency time.Duration
	// Catalog is nil unless the member is ready.
	Catalog *discovery.Catalog
	// Identity is the UID of kube-system, or the server's address where that cannot be read.
	Identity string
	// Epoch is new after each reconnection. What was learned in an older one may be out of date.
	Epoch uint64

	settings    *settings
	connection  *connection
	plugin      *plugin
	described   *candidate
	impersonate rest.ImpersonationConfig
}

// RoundTrip sends a request, whose URL needs only a path, over the member's one
// connection, within its limits on time and on requests in flight.
func (m *Member) RoundTrip(request *http.Request) (*http.Response, error) {
	if m.connection == nil {
		return nil, kube.Final{Err: errors.New(m.Problem())}
	}
	return m.connection.RoundTrip(request)
}

// Problem says in a phrase why a member cannot be used; it is empty for a ready one.
func (m *Member) Problem() string {
	switch m.State {
	case Ready:
		return ""
	case Connecting:
		return "still connecting"
	}
	return string(m.State) + ": " + m.Cause
}

// RESTConfig returns a copy of the member's settings for client-go, or nil if it is invalid.
func (m *Member) RESTConfig() *rest.Config {
	if m.settings == nil || m.settings.config == nil {
		return nil
	}
	config := rest.CopyConfig(m.settings.config)
	if m.impersonate.UserName != "" {
		config.Impersonate = m.impersonate
	}
	return config
}

// Kubeconfig returns the member's context and the files in which kubectl would
// find it as fleetdeck did. There are none for a member that comes from a hub.
func (m *Member) Kubeconfig() (context string, files []string) {
	if m.described == nil {
		return "", nil
	}
	return m.described.context, slices.Clone(m.described.files)
}

// Snapshot is the fleet at one moment. It must not be changed.
type Snapshot struct {
	Revision uint64
	// Members are those that Options.Select chooses, by name.
	Members []*Member
	// Hubs are the hubs, by name, whether they are members or not.
	Hubs []*Member
	// Problems are faults of sources, and patterns of Options.Select that match nothing.
	Problems []string
	// Complete is true once every source has reported.
	Complete bool

	known      []*candidate // chosen or not
	byIdentity map[string][]*Member
}

// Member returns nil for a name that is not in the fleet.
func (s *Snapshot) Member(name string) *Member {
	if i, ok := search(s.Members, name); ok {
		return s.Members[i]
	}
	return nil
}

// Aliases returns the ready members that reach the same cluster as a member, itself included, by name.
func (s *Snapshot) Aliases(member *Member) []*Member {
	if member.State != Ready {
		return []*Member{member}
	}
	return s.byIdentity[member.Identity]
}

// Settled reports whether every member has answered or failed.
func (s *Snapshot) Settled() bool {
	for _, member := range s.Members {
		if member.State == Connecting {
			return false
		}
	}
	return s.Complete
}

// Catalogs returns what each member serves.
func (s *Snapshot) Catalogs() discovery.Catalogs { return catalogsOf(s.Members) }

// HubCatalogs returns what each hub serves.
func (s *Snapshot) HubCatalogs() discovery.Catalogs { return catalogsOf(s.Hubs) }

func catalogsOf(members []*Member) discovery.Catalogs {
	catalogs := make(discovery.Catalogs, len(members))
	for _, member := range members {
		catalogs[member.Name] = member.Catalog
	}
	return catalogs
}

// Settled blocks until every member has answered or failed.
func (f *Fleet) Settled(ctx context.Context) (*Snapshot, error) {
	snapshot := f.Snapshot()
	for !snapshot.Settled() {
		var err error
		if snapshot, err = f.Next(ctx, snapshot.Revision); err != nil {
			return nil, err
		}
	}
	return snapshot, nil
}
