package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// openLive opens a fleet that follows its kubeconfigs until the test ends.
func openLive(t *testing.T, options fleet.Options, kubeconfigs ...string) *fleet.Fleet {
	t.Helper()
	options.Kubeconfigs = kubeconfigs
	options.Live = true
	f, err := fleet.Open(t.Context(), options)
	Check(t, err)
	t.Cleanup(f.Close)
	return f
}

// states gives the members as "eu=ready us=unreachable".
func states(f *fleet.Fleet) string {
	var parts []string
	for _, m := range f.Snapshot().Members {
		parts = append(parts, m.Name+"="+string(m.State))
	}
	return strings.Join(parts, " ")
}

// awaitStates waits until states gives want.
func awaitStates(t *testing.T, f *fleet.Fleet, want string) *fleet.Snapshot {
	t.Helper()
	Eventually(t, func() error {
		err := Equal(states(f), want)
		if err == nil {
			return nil
		}
		for _, m := range f.Snapshot().Members {
			err = fmt.Errorf("%w\n%s: %s", err, m.Name, m.Cause)
		}
		return fmt.Errorf("%w\n%s", err, f.Snapshot().Problems)
	})
	return f.Snapshot()
}

// identityOf returns what tells a cluster from all others.
func identityOf(c Cluster) string { return c.Field("/api/v1/namespaces/kube-system", "metadata.uid") }

// contextsFor returns a context of each name, all of which lead to one cluster.
func contextsFor(c Cluster, names ...string) (contexts []sandbox.Context) {
	for _, name := range names {
		contexts = append(contexts, sandbox.Context{Name: name, Address: c.Address})
	}
	return contexts
}

// encode returns a kubeconfig as a file's content.
func encode(t *testing.T, config *api.Config) string {
	t.Helper()
	content, err := clientcmd.Write(*config)
	Check(t, err)
	return string(content)
}

func TestContextsFollowTheFilesOfAFolder(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	box := Sandbox(t)
	folder := t.TempDir()
	Write(t, filepath.Join(folder, "a"), string(box.Kubeconfig(contextsFor(eu, "a")...)))
	Write(t, filepath.Join(folder, "ca.crt"), string(box.CA()))
	Write(t, filepath.Join(folder, "README.md"), "# notes: {\n")
	f := openLive(t, fleet.Options{}, folder)
	member := awaitStates(t, f, "a=ready").Member("a")
	Check(t, Equal(member.Source, filepath.Join(folder, "a")))
	Check(t, Equal(member.Identity, identityOf(eu)))
	if member.Version == "" || member.Latency <= 0 {
		t.Errorf("the member is described as %+v", member)
	}
	Write(t, filepath.Join(folder, "b.yaml"), string(box.Kubeconfig(contextsFor(eu, "arn:aws:eks:eu-west-1:1:cluster/a b")...)))
	awaitStates(t, f, "a=ready arn:aws:eks:eu-west-1:1:cluster/a b=ready")
	Check(t, os.Remove(filepath.Join(folder, "a")))
	Check(t, Equal(awaitStates(t, f, "arn:aws:eks:eu-west-1:1:cluster/a b=ready").Problems, "[]"))
}

func TestASilentMemberDelaysNoOther(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	link := eu.Link(0)
	link.Freeze()
	path := Kubeconfig(t, sandbox.Context{Name: "a", Address: link.Address}, sandbox.Context{Name: "b", Address: eu.Address})
	awaitStates(t, openLive(t, fleet.Options{Timeout: time.Hour}, path), "a=connecting b=ready")

	f := openLive(t, fleet.Options{Timeout: 2 * time.Second}, path)
	Check(t, Equal(awaitStates(t, f, "a=unreachable b=ready").Member("a").Cause, "no answer within 2s"))
	link.Restore()
	awaitStates(t, f, "a=ready b=ready")
}

func TestAMemberThatDiesLosesItsCatalogAndComesBackInANewEpoch(t *testing.T) {
	t.Parallel()
	link := Get(t, "eu").Link(0)
	f := openLive(t, fleet.Options{}, Kubeconfig(t, sandbox.Context{Name: "a", Address: link.Address}))
	first := awaitStates(t, f, "a=ready").Member("a")
	Check(t, Equal(link.Connections(), "1"))
	link.Cut()
	if awaitStates(t, f, "a=unreachable").Member("a").Catalog != nil {
		t.Error("a member that is down still has a catalog")
	}
	link.Restore()
	if awaitStates(t, f, "a=ready").Member("a").Epoch == first.Epoch {
		t.Error("the epoch is the same after a reconnection")
	}
}

func TestRelativeFilesBelongToTheirKubeconfigAndMayRotate(t *testing.T) {
	t.Parallel()
	box := Sandbox(t)
	folder := t.TempDir()
	config := box.Config(contextsFor(Get(t, "eu"), "a")...)
	config.Clusters["a"].CertificateAuthorityData = nil
	config.Clusters["a"].CertificateAuthority = "pki/ca.crt"
	config.AuthInfos["a"] = &api.AuthInfo{TokenFile: "pki/token"}
	Write(t, filepath.Join(folder, "pki", "ca.crt"), string(box.CA()))
	Write(t, filepath.Join(folder, "pki", "token"), "expired")
	f := openLive(t, fleet.Options{}, Write(t, filepath.Join(folder, "config"), encode(t, config)))
	awaitStates(t, f, "a=unauthorized")
	Write(t, filepath.Join(folder, "pki", "token"), box.Token("admin")+"\r\n")
	awaitStates(t, f, "a=ready")
}

func TestAHalfWrittenFileKeepsTheLastGoodMembers(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	box := Sandbox(t)
	path := Kubeconfig(t, contextsFor(eu, "a")...)
	f := openLive(t, fleet.Options{}, path)
	epoch := awaitStates(t, f, "a=ready").Member("a").Epoch
	whole := string(box.Kubeconfig(contextsFor(eu, "a", "b")...))
	withoutUsers, _, _ := strings.Cut(whole, "users:")
	for part, complaint := range map[string]string{
		"":                   "is not a kubeconfig",
		whole[:len(whole)/3]: "half written",
		withoutUsers:         "half written",
		"contexts: [":        "kubeconfig:1:",
	} {
		Check(t, os.WriteFile(path, []byte(part), 0o600))
		Eventually(t, func() error { return Contains(f.Snapshot().Problems, complaint, "last good") })
		Check(t, Equal(states(f), "a=ready"))
	}
	Write(t, path, whole)
	snapshot := awaitStates(t, f, "a=ready b=ready")
	if snapshot.Member("a").Epoch != epoch || len(snapshot.Problems) > 0 {
		t.Errorf("a has reconnected, or problems remain: %v", snapshot.Problems)
	}
}

func TestASwappedSymlinkIsFollowed(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	box := Sandbox(t)
	folder := t.TempDir()
	// The layout of a mounted Secret.
	swap := func(version string) {
		Write(t, filepath.Join(folder, version, "config"), string(box.Kubeconfig(contextsFor(eu, version)...)))
		Check(t, os.Symlink(version, filepath.Join(folder, "..new")))
		Check(t, os.Rename(filepath.Join(folder, "..new"), filepath.Join(folder, "..data")))
	}
	swap("one")
	Check(t, os.Symlink("..data/config", filepath.Join(folder, "config")))
	f := openLive(t, fleet.Options{}, filepath.Join(folder, "config"))
	awaitStates(t, f, "one=ready")
	swap("two")
	awaitStates(t, f, "two=ready")
}

func TestABrokenContextCostsOnlyItself(t *testing.T) {
	t.Parallel()
	config := Sandbox(t).Config(contextsFor(Get(t, "eu"), "base64", "file", "good", "pem", "user")...)
	config.Clusters["base64"].CertificateAuthorityData = []byte("mark")
	config.Clusters["file"] = &api.Cluster{Server: "https://127.0.0.1:1", CertificateAuthority: "gone.crt"}
	config.Clusters["pem"].CertificateAuthorityData = []byte("not a certificate")
	delete(config.AuthInfos, "user")
	path := Write(t, filepath.Join(t.TempDir(), "config"), strings.Replace(encode(t, config), "bWFyaw==", "'%%%'", 1))
	snapshot := awaitStates(t, openLive(t, fleet.Options{}, path),
		"base64=invalid file=invalid good=ready pem=invalid user=invalid")
	Check(t, Contains(snapshot.Member("base64").Cause, "config:3:", "base64"))
	Check(t, Contains(snapshot.Member("file").Cause, "gone.crt: no such file"))
	Check(t, Contains(snapshot.Member("pem").Cause, "certificates"))
	Check(t, Contains(snapshot.Member("user").Cause, `user "user" is not defined`))
}

func TestSwitchingTheCurrentContextReconnectsNothing(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	box := Sandbox(t)
	path := Kubeconfig(t, contextsFor(eu, "a", "b")...)
	f := openLive(t, fleet.Options{}, path)
	before := awaitStates(t, f, "a=ready b=ready")
	config := box.Config(contextsFor(eu, "a", "b", "c")...) // c shows that the save was read
	config.CurrentContext = "a"
	config.Contexts["a"].Namespace = "elsewhere"
	Check(t, os.WriteFile(path, []byte(encode(t, config)), 0o600))
	after := awaitStates(t, f, "a=ready b=ready c=ready")
	for _, name := range []string{"a", "b"} {
		if before.Member(name).Epoch != after.Member(name).Epoch {
			t.Errorf("%s has reconnected", name)
		}
	}
}

func TestGlobsCrossSlashesAndColons(t *testing.T) {
	t.Parallel()
	selector, err := fleet.NewSelector([]string{"arn:*/a b", "x[1]", "nothing-*"}, "")
	Check(t, err)
	f := openLive(t, fleet.Options{Select: selector},
		Kubeconfig(t, contextsFor(Get(t, "eu"), "arn:aws:eks:1:cluster/a b", "x[1]", "x1")...))
	Check(t, Contains(awaitStates(t, f, "arn:aws:eks:1:cluster/a b=ready x[1]=ready").Problems, `"nothing-*" matches no cluster`))
}
