package fleet

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	// Vars are those of the rules that select it. Variables adds its labels and its name.
	Vars map[string]Variable
	// ContextNamespace is the namespace of its context in a kubeconfig file, if that has one. No request depends on it.
	ContextNamespace string

	// Protected is true for a member that is written to only with separate consent.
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
	// Several clusters may have one address, so ask Snapshot.Aliases whether two members reach the same.
	Identity string
	// Fingerprint tells apart the clusters whose Identity is an address: it is the UID of the FlowSchema that the server
	// applies to the user. It is empty for other clusters, and for a server without API Priority and Fairness.
	Fingerprint string
	// Epoch is new after each reconnection. What was learned in an older one may be out of date.
	Epoch uint64

	// hasUID is true if Identity is no address.
	hasUID      bool
	settings    *settings
	connection  *connection
	plugin      *plugin
	candidate   *candidate
	impersonate rest.ImpersonationConfig
}

// RoundTrip sends a request, whose URL needs only a path, over the member's one
// connection, within its limits on time and on requests in flight.
func (m *Member) RoundTrip(request *http.Request) (*http.Response, error) {
	if m.connection == nil {
		return nil, kube.Final{Err: kube.NotConnected(m.Problem())}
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

// Variables returns what ${name} stands for on the member: its labels, over them its Vars, and its name.
func (m *Member) Variables() map[string]Variable {
	all := make(map[string]Variable, len(m.Labels)+len(m.Vars)+1)
	for name, text := range m.Labels {
		all[name] = Variable{Text: text}
	}
	maps.Copy(all, m.Vars)
	all[NameVariable] = Variable{Text: m.Name}
	return all
}

// RESTConfig returns a copy of the member's settings for client-go, or nil if it is invalid.
func (m *Member) RESTConfig() *rest.Config {
	if m.settings == nil || m.settings.config == nil {
		return nil
	}
	return m.settings.restConfig(m.impersonate)
}

// Manages reports whether objects in a namespace, or with "" those that have none, are the member's to
// read and write. That is true of all, unless it comes from an Argo CD Secret that lists namespaces.
func (m *Member) Manages(namespace string) bool {
	return m.settings == nil || m.settings.scope.covers(namespace)
}

// NamespacesOf returns the namespaces in which to list a resource, to see all of it that the member Manages.
// For most members that is only "", which stands for all.
func (m *Member) NamespacesOf(resource schema.GroupVersionResource) []string {
	if m.settings == nil || len(m.settings.scope.namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	isNamespaced := func(kind discovery.Kind) bool { return kind.Resource == resource && kind.Namespaced }
	if !slices.ContainsFunc(m.Catalog.Kinds(), isNamespaced) {
		return []string{metav1.NamespaceAll}
	}
	return slices.Clone(m.settings.scope.namespaces)
}

// Kubeconfig returns the member's context and the files in which kubectl would
// find it as fleetdeck did. There are none for a member that comes from a hub.
func (m *Member) Kubeconfig() (context string, files []string) {
	if m.candidate == nil {
		return "", nil
	}
	return m.candidate.context, slices.Clone(m.candidate.files)
}

// CanSignIn reports whether the member's credentials come from a plugin.
func (m *Member) CanSignIn() bool { return m.plugin != nil }

// SignIn runs the member's credential plugin with a terminal, and has every member that shares it try again.
func (m *Member) SignIn(stdin io.Reader, stderr io.Writer) error {
	if m.plugin == nil {
		return fmt.Errorf("%s has no credential plugin", m.Name)
	}
	return m.plugin.signIn(stdin, stderr)
}
