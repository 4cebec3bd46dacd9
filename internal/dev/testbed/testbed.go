// Package testbed shares real API servers between the tests of a package.
// Tests keep out of each other's way through namespaces and API groups of their own.
package testbed

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"fleetdeck/internal/dev/sandbox"
)

var (
	started *sandbox.Sandbox
	shared  = sync.OnceValues(func() (s *sandbox.Sandbox, err error) {
		started, err = sandbox.Start(context.Background(), os.Stderr)
		return started, err
	})
	servers = map[string]func() (*sandbox.Server, error){
		"eu": lazy("eu", sandbox.Newest), "us": lazy("us", sandbox.Middle), "old": lazy("old", sandbox.Oldest),
	}
)

func lazy(name, version string) func() (*sandbox.Server, error) {
	return sync.OnceValues(func() (*sandbox.Server, error) {
		s, err := shared()
		if err != nil {
			return nil, err
		}
		return s.Add(context.Background(), name, version)
	})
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

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Sandbox returns the package's sandbox.
func Sandbox(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	s, err := shared()
	Check(t, err)
	return s
}

// Cluster is a shared server, seen from one test.
type Cluster struct {
	*sandbox.Server
	t testing.TB
}

// Get returns "eu" (1.34), "us" (1.32) or "old" (1.24).
func Get(t testing.TB, name string) Cluster {
	t.Helper()
	if name == "old" && !sandbox.HasVersions() {
		const why = "this needs Kubernetes 1.24, which only conda-forge supplies: put micromamba on PATH and unset KUBEBUILDER_ASSETS"
		if os.Getenv("CI") != "" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	server, err := servers[name]()
	Check(t, err)
	return Cluster{server, t}
}

// Unique returns a name that no other test uses.
func Unique() string { return "t" + strings.ToLower(rand.Text()[:8]) }

// Link puts a network that the test controls in front of the cluster.
func (c Cluster) Link(roundTrip time.Duration) *sandbox.Link {
	c.t.Helper()
	link, err := sandbox.NewLink(c.Address, roundTrip)
	Check(c.t, err)
	c.t.Cleanup(link.Close)
	return link
}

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

// Eventually waits until look has nothing to complain of. The limit only keeps a broken test from hanging.
func Eventually(t testing.TB, look func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := look()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain: %v", err)
		}
	}
}

// Equal complains unless got prints as want.
func Equal[T any](got T, want string) error {
	if text := fmt.Sprint(got); text != want {
		return fmt.Errorf("got\n%s\nwant\n%s", text, want)
	}
	return nil
}

// Contains complains unless got, printed, holds each part.
func Contains[T any](got T, parts ...string) error {
	text := fmt.Sprint(got)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from\n%s", part, text)
		}
	}
	return nil
}

// Lacks complains if got, printed, holds any of the parts.
func Lacks[T any](got T, parts ...string) error {
	text := fmt.Sprint(got)
	for _, part := range parts {
		if strings.Contains(text, part) {
			return fmt.Errorf("%q must not be in\n%s", part, text)
		}
	}
	return nil
}

// Through returns a context, named as the cluster, whose requests pass an interceptor.
func (c Cluster) Through(intercept sandbox.Interceptor) sandbox.Context {
	c.t.Helper()
	proxy, err := c.Proxy(intercept)
	Check(c.t, err)
	c.t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return sandbox.Context{Name: c.Name, Address: proxy.Listener.Addr().String()}
}

// HelmPath returns a PATH on which helm is found first.
func HelmPath(t testing.TB) string {
	t.Helper()
	helm, err := sandbox.Helm(t.Context(), os.Stderr)
	Check(t, err)
	return filepath.Dir(helm) + string(os.PathListSeparator) + os.Getenv("PATH")
}

// Rounds is how many seeds or crash points a test tries: usual, unless $ROUNDS asks for more.
func Rounds(usual int) int {
	if rounds, err := strconv.Atoi(os.Getenv("ROUNDS")); err == nil {
		return rounds
	}
	return usual
}

// Golden requires a file to hold text. With $UPDATE set it writes the file instead.
func Golden(t testing.TB, path, text string) {
	t.Helper()
	if os.Getenv("UPDATE") != "" && os.Getenv("CI") == "" {
		Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	stored, err := os.ReadFile(path)
	Check(t, err)
	if err := Equal(text, string(stored)); err != nil {
		t.Errorf("%s is out of date; look at the difference, then run the test with UPDATE=1: %v", path, err)
	}
}
