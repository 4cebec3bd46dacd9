package leaks_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// guarded is a namespace that has the Secret db, and a webhook that quotes it and lets nothing change.
type guarded struct {
	cluster      Cluster
	space, state Space
}

func newGuarded(t testing.TB) guarded {
	t.Helper()
	cluster := Get(t, "eu")
	g := guarded{cluster: cluster, space: NewSpace(cluster), state: NewSpace(cluster)}
	o := g.operatorWith(t, "path: m", files{"m/s.yaml": Secret("db", "password: "+liveMarker)})
	Check(t, Contains(o.run("apply", "--all", "--yes"), "1 done"))
	installQuotingWebhook(t, cluster, g.space)
	return g
}

func (g guarded) operatorWith(t testing.TB, source string, texts files) *operator {
	t.Helper()
	o := newOperator(t, Get(t, "eu"), g.space)
	o.save(settings(source, g.space, g.state))
	o.save(texts)
	return o
}

func TestMessagesGiveThePlaceAndTheCauseWithoutTheValue(t *testing.T) {
	g := newGuarded(t)
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			o := g.operatorWith(t, s.source, s.filled(marker))
			o.run("render")
			Check(t, Contains(o.planAndApply(), s.says...))
		})
	}
}

func TestAWebhookThatQuotesTheOldObject(t *testing.T) {
	g := newGuarded(t)
	for action, text := range map[string]string{
		"update":  Secret("db", "other: "+marker),
		"delete":  "",
		"replace": Secret("db", "other: "+marker) + "type: example.com/other\n",
	} {
		t.Run(action, func(t *testing.T) {
			o := g.operatorWith(t, "path: m", files{"m/s.yaml": text})
			Check(t, Contains(o.run("plan", "--allow-empty", "--allow-replace"), action))
			Check(t, Contains(o.run("apply", "--all", "--yes", "--allow-empty", "--allow-replace"), refused, "password is weak"))
			journals, err := filepath.Glob(filepath.Join(o.stored, "fleetdeck", "journal", "*"))
			Check(t, err)
			Check(t, Contains(o.read(journals[0]), refused))
		})
	}
}

func TestACommandThatKubectlRecordedOnASecret(t *testing.T) {
	cluster := Get(t, "eu")
	g := guarded{cluster: cluster, space: NewSpace(cluster), state: NewSpace(cluster)}
	const cause = "kubernetes.io/change-cause"
	cluster.Apply("kubectl-patch", g.space.In(Annotated(Secret("db", "user: web"), cause, "kubectl patch "+liveMarker)))
	o := g.operatorWith(t, "path: m", files{"m/s.yaml": Annotated(Secret("db", "user: web"), cause, "rotated")})
	Check(t, Contains(o.planAndApply(), "change-cause", "1 done"))
}

// A revision is a Secret too, and holds the earlier values of the bundle's Secrets.
func TestAWebhookThatQuotesARevision(t *testing.T) {
	g := newGuarded(t)
	installQuotingWebhook(t, g.cluster, g.state)
	o := g.operatorWith(t, "path: m", files{"m/s.yaml": Secret("db", "other: "+marker)})
	printed := o.run("apply", "--all", "--yes")
	Check(t, Contains(printed, refused))
	Check(t, Contains(printed, "revision.gz is weak: (hidden), (hidden), (hidden), (hidden)"))
	Check(t, Lacks(printed, asBase64("\x1f\x8b\x08"))) // how all gzipped data starts
}

func TestCredentialsInAChartsAddress(t *testing.T) {
	cluster := Get(t, "eu")
	g := guarded{cluster: cluster, space: NewSpace(cluster), state: NewSpace(cluster)}
	t.Setenv("PATH", HelmPath(t))
	served := t.TempDir()
	Write(t, filepath.Join(served, "c", "Chart.yaml"), "{apiVersion: v2, name: c, version: 1.0.0}")
	Write(t, filepath.Join(served, "c", "templates", "s.yaml"), Secret("db", "a: b"))
	for _, args := range [][]string{{"package", "c"}, {"repo", "index", "."}} {
		cmd := exec.Command("helm", args...)
		cmd.Dir = served
		cmd.Stderr = os.Stderr
		Check(t, cmd.Run())
	}
	repository := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer repository.Close()
	fill := strings.NewReplacer("VALUE", marker, "HOST", repository.Listener.Addr().String())

	for _, test := range []struct{ name, chart, says string }{
		{"no repository", "chart: c, repo: 'http://me:VALUE@HOST/none'", "404"},
		{"no chart", "chart: other, repo: 'http://me:VALUE@HOST'", "not found"},
		{"a token as the user", "chart: other, repo: 'http://VALUE@HOST'", "not found"},
		{"a token in the query", "chart: other, repo: 'http://HOST?token=VALUE'", "not found"},
		{"a slash in the password", "chart: c, repo: 'http://me:VALUE/x@HOST'", "invalid"},
		{"a percent sign in the password", "chart: c, repo: 'http://me:%VALUE@HOST'", "invalid"},
		{"no archive", "chart: 'http://me:VALUE@HOST/none.tgz'", "404"},
		{"an archive with a token", "chart: 'http://HOST/c-1.0.0.tgz?token=VALUE'", "Secret"},
		{"a repository with a password", "chart: c, repo: 'http://me:VALUE@HOST'", "Secret"},
	} {
		t.Run(test.name, func(t *testing.T) {
			o := g.operatorWith(t, "helm: {"+fill.Replace(test.chart)+"}", nil)
			o.run("render")
			Check(t, Contains(o.run("plan", "--out", filepath.Join(o.stored, "plan.json")), test.says))
		})
	}
}

func TestAnAnnotationThatQuotesItsSecret(t *testing.T) {
	cluster := Get(t, "eu")
	g := guarded{cluster: cluster, space: NewSpace(cluster), state: NewSpace(cluster)}
	cluster.Apply("kubectl-edit", g.space.In(Annotated(Secret("db", "password: "+liveMarker), "note", "it is "+liveMarker)))
	o := g.operatorWith(t, "path: m", files{"m/s.yaml": Annotated(Secret("db", "password: "+marker), "note", "rotated")})
	Check(t, Contains(o.planAndApply(), "note", "1 done"))
}

// Helm's record is base64 of gzipped data, and holds all of the release's values.
func TestAWebhookThatQuotesTheRecordOfARelease(t *testing.T) {
	cluster := Get(t, "eu")
	g := guarded{cluster: cluster, space: NewSpace(cluster), state: NewSpace(cluster)}
	installQuotingWebhook(t, cluster, g.space)
	o := g.operatorWith(t, "helm: {chart: "+SaveChart(t, "", ConfigMap("conf", "1"))+", mode: release}", files{})
	printed := o.run("apply", "--all", "--yes")
	Check(t, Contains(printed, "its record of revision 1 cannot be stored", "release is weak"))
	const start = "H4sI"
	Check(t, Lacks(printed, start, asBase64(start)[:5], fmt.Sprintf("%x", start), "[72 52 115 73"))
}
