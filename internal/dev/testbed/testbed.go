// Package testbed shares real clusters between the tests of a package. Each cluster starts when a test first asks for it.
// Tests keep out of each other's way through namespaces and API groups of their own.
package testbed

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"fleetdeck/internal/dev/sandbox"
)

// versions has the name and the Kubernetes version of each cluster.
var versions = map[string]string{"eu": sandbox.Newest, "us": sandbox.Middle, "old": sandbox.Oldest}

const whyNoOldest = "this needs Kubernetes 1.24, which the tests get only from conda-forge: " +
	"put micromamba on PATH and unset KUBEBUILDER_ASSETS"

var (
	started       *sandbox.Sandbox // nil until a test needs it
	sharedSandbox = sync.OnceValues(func() (*sandbox.Sandbox, error) {
		var err error
		started, err = sandbox.Start(context.Background(), os.Stderr)
		return started, err
	})
	plainServers           = newServerSet((*sandbox.Sandbox).Add)
	serversWithControllers = newServerSet((*sandbox.Sandbox).AddWithControllers)
)

// serverSet has, for each name, a function that returns the server and starts it at the first call.
type serverSet map[string]func() (*sandbox.Server, error)

func newServerSet(add func(box *sandbox.Sandbox, ctx context.Context, name, version string) (*sandbox.Server, error)) serverSet {
	set := serverSet{}
	for name, version := range versions {
		set[name] = sync.OnceValues(func() (*sandbox.Server, error) {
			box, err := sharedSandbox()
			if err != nil {
				return nil, err
			}
			return add(box, context.Background(), name, version)
		})
	}
	return set
}

func (s serverSet) get(t testing.TB, name string) Cluster {
	t.Helper()
	if name == "old" && inCI() {
		NeedsOldest(t)
	}
	server, err := s[name]()
	Check(t, err)
	return Cluster{Server: server, t: t}
}

// Main is for TestMain. It ends the servers that the tests have started.
func Main(m *testing.M) int {
	defer func() {
		if started != nil {
			started.Close()
		}
	}()
	return m.Run()
}

// Sandbox returns the package's sandbox.
func Sandbox(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	box, err := sharedSandbox()
	Check(t, err)
	return box
}

// Get returns the cluster "eu" (1.34), "us" (1.32) or "old" (1.24). It is an API server alone: nothing acts on its objects.
//
// Where those versions are not to be had, all three have the version at hand, so that a test of several members still
// runs. What holds only for 1.24 goes after NeedsOldest. In CI the versions must be there.
func Get(t testing.TB, name string) Cluster {
	t.Helper()
	return plainServers.get(t, name)
}

// WithControllers is like Get, but returns another cluster of that name and version, which has the controller manager,
// the scheduler and a node. Workloads roll out there, Jobs finish, pods have logs, and garbage is collected.
// See CrashingImage and Cluster.HoldPods for rollouts that do not finish.
func WithControllers(t testing.TB, name string) Cluster {
	t.Helper()
	return serversWithControllers.get(t, name)
}

// NeedsOldest skips a test unless "old" really is Kubernetes 1.24, and the others are of their versions too.
// In CI it fails the test instead. Call it in a subtest, around no more than what rests on the version.
func NeedsOldest(t testing.TB) {
	t.Helper()
	if sandbox.HasVersions() {
		return
	}
	if inCI() {
		t.Fatal(whyNoOldest)
	}
	t.Skip(whyNoOldest)
}

// OnNewestAndOldest runs a test in two subtests, with the names "eu" and "old". The second calls NeedsOldest.
func OnNewestAndOldest(t *testing.T, test func(t *testing.T, name string)) {
	t.Helper()
	t.Run("eu", func(t *testing.T) { test(t, "eu") })
	t.Run("old", func(t *testing.T) {
		NeedsOldest(t)
		test(t, "old")
	})
}

func inCI() bool { return os.Getenv("CI") != "" }

// Unique returns a name that no other test uses.
func Unique() string { return "t" + strings.ToLower(rand.Text()[:8]) }

// Kubeconfig writes one and returns its path.
func Kubeconfig(t testing.TB, contexts ...sandbox.Context) string {
	t.Helper()
	return Write(t, filepath.Join(t.TempDir(), "kubeconfig"), string(Sandbox(t).Kubeconfig(contexts...)))
}

// Write saves a file as editors do, by rename, and returns its path.
func Write(t testing.TB, path, text string) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path+".tmp", []byte(text), 0o600))
	Check(t, os.Rename(path+".tmp", path))
	return path
}

// HelmPath returns a PATH on which helm is found first.
func HelmPath(t testing.TB) string {
	t.Helper()
	helm, err := sandbox.Helm(t.Context(), os.Stderr)
	Check(t, err)
	return filepath.Dir(helm) + string(os.PathListSeparator) + os.Getenv("PATH")
}

// Kubectl returns the path of kubectl, for tests that compare with it.
func Kubectl(t testing.TB) string {
	t.Helper()
	kubectl, err := sandbox.Kubectl(t.Context(), os.Stderr)
	Check(t, err)
	return kubectl
}

// Rounds is how many seeds or crash points a test tries: usual, unless $ROUNDS asks for more.
func Rounds(usual int) int {
	if rounds, err := strconv.Atoi(os.Getenv("ROUNDS")); err == nil {
		return rounds
	}
	return usual
}
