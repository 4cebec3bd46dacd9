package matrix_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/matrix"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// widgetGroup is an API group of one test, with the kind Widget.
type widgetGroup struct {
	t    *testing.T
	name string
}

func newWidgetGroup(t *testing.T) widgetGroup {
	return widgetGroup{t: t, name: Unique() + ".example.com"}
}

func (g widgetGroup) documentPath() string { return "/openapi/v3/apis/" + g.name + "/v1" }

func (g widgetGroup) isWanted(gvk schema.GroupVersionKind) bool {
	return gvk.Group == g.name && gvk.Version == "v1"
}

func (g widgetGroup) define(cluster Cluster, fieldNames ...string) {
	g.t.Helper()
	DefineKind(cluster, g.name, "Widget", fieldNames...)
}

func (g widgetGroup) members(contexts ...sandbox.Context) []*fleet.Member {
	g.t.Helper()
	opened, err := fleet.Open(g.t.Context(), fleet.Options{Kubeconfigs: []string{Kubeconfig(g.t, contexts...)}})
	Check(g.t, err)
	g.t.Cleanup(opened.Close)
	snapshot, err := opened.Settled(g.t.Context())
	Check(g.t, err)
	return snapshot.Members
}

// read returns the matrix of some members with their schemas, and the row of Widget.
func (g widgetGroup) read(reader *matrix.SchemaReader, members []*fleet.Member) (*matrix.Matrix, *matrix.Row) {
	return g.rowOf(members, reader.ReadAll(g.t.Context(), members, len(members), g.isWanted))
}

func (g widgetGroup) rowOf(members []*fleet.Member, readings matrix.Readings) (*matrix.Matrix, *matrix.Row) {
	answers := matrix.New(matrix.ListKinds(members, nil, nil), members, readings)
	index := slices.IndexFunc(answers.Rows, func(row *matrix.Row) bool { return g.isWanted(row.GroupVersionKind) })
	return answers, answers.Rows[index]
}

func namesByAnswer(answers *matrix.Matrix, row *matrix.Row) map[string][]string {
	names := map[string][]string{}
	for _, share := range answers.Shares(row, answers.Members) {
		names[share.Answer.String()] = share.Members.Names()
	}
	return names
}

func named(name string, context sandbox.Context) sandbox.Context {
	context.Name = name
	return context
}

func TestOneSchemaIsTheSameOnEveryVersionAndEachHashIsReadOnce(t *testing.T) {
	group := newWidgetGroup(t)
	var downloads, others atomic.Int32
	count := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == group.documentPath() {
			downloads.Add(1)
		} else if strings.HasPrefix(r.URL.Path, "/openapi/v3/") {
			others.Add(1)
		}
		server.ServeHTTP(w, r)
	}
	var contexts []sandbox.Context
	for _, name := range []string{"eu", "us", "old"} {
		group.define(Get(t, name), "size")
		through := Get(t, name).Through(count)
		contexts = append(contexts, named(name+"-1", through), named(name+"-2", through))
	}
	members := group.members(contexts...)
	var reader matrix.SchemaReader
	answers, row := group.read(&reader, members)
	Check(t, Equal(answers.SchemaHolders(row), "[[eu-1 eu-2 old-1 old-2 us-1 us-2]]"))
	Check(t, Equal(row.MayDiffer(), "false"))
	t.Run("three versions have three hashes", func(t *testing.T) {
		NeedsOldest(t)
		Check(t, Equal(downloads.Load(), "3"))
	})

	downloads.Store(0)
	group.define(Get(t, "eu"), "size", "colour")
	answers, row = group.read(&reader, members)
	Check(t, Equal(answers.SchemaHolders(row), "[[old-1 old-2 us-1 us-2] [eu-1 eu-2]]"))
	Check(t, Equal(namesByAnswer(answers, row), "map[other-schema:[eu-1 eu-2] served:[old-1 old-2 us-1 us-2]]"))
	Check(t, Equal(row.Schemas[0].Differences(row.Schemas[1])[0].Path, "spec.colour"))
	Check(t, Equal(fmt.Sprint(downloads.Load(), others.Load()), "1 0"))
}

func TestAnotherKindOfTheGroupVersionChangesTheHashButNotTheSchema(t *testing.T) {
	eu := Get(t, "eu")
	group := newWidgetGroup(t)
	group.define(eu, "size")
	members := group.members(eu.Context())
	var reader matrix.SchemaReader
	_, before := group.read(&reader, members)

	DefineKind(eu, group.name, "Gadget", "teeth")
	_, after := group.read(&reader, members)
	Check(t, Equal(before.Schemas[0] == after.Schemas[0], "true"))
}

func TestASchemaThatCannotBeReadIsUnknownAndSaysWhy(t *testing.T) {
	eu := Get(t, "eu")
	group := newWidgetGroup(t)
	group.define(eu, "size")
	answering := func(name, path string, code int, body string) sandbox.Context {
		return named(name, eu.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.URL.Path == path {
				http.Error(w, body, code)
				return
			}
			server.ServeHTTP(w, r)
		}))
	}
	members := group.members(
		answering("a", "/openapi/v3", http.StatusForbidden, "no"),
		answering("b", "/openapi/v3", http.StatusNotFound, "none"),
		answering("c", "/openapi/v3", http.StatusOK, "<html>"),
		answering("d", "/openapi/v3", http.StatusOK, `{"paths": {}}`),
		eu.Context(),
	)
	answers, row := group.read(&matrix.SchemaReader{}, members)
	Check(t, Equal(namesByAnswer(answers, row), "map[schema-unknown:[a b c d] served:[eu]]"))
	Check(t, Equal(fmt.Sprint(row.Serving, row.Differs, row.MayDiffer()), "5 false true"))
	for i, want := range []string{"you may not get", "does not publish", "not what an API server sends", "does not list"} {
		Check(t, Contains(answers.SchemaProblem(row, members[i]), want))
	}
}

func TestAMemberThatFailsOrHangsOnASharedDocumentDoesNotHideTheOthers(t *testing.T) {
	eu := Get(t, "eu")
	group := newWidgetGroup(t)
	group.define(eu, "size")
	var requests atomic.Int32
	release := make(chan struct{})
	defer close(release)
	through := eu.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == group.documentPath() {
			switch requests.Add(1) {
			case 1:
				http.Error(w, "no", http.StatusForbidden)
				return
			case 2:
				<-release
			}
		}
		server.ServeHTTP(w, r)
	})
	members := group.members(named("a", through), named("b", through), named("c", through), named("d", through))
	tracker := matrix.TrackSchemas(t.Context(), &matrix.SchemaReader{}, nil)
	tracker.Follow(members)
	var snapshot matrix.SchemaSnapshot
	for len(snapshot.Readings) < 3 {
		var err error
		snapshot, err = tracker.Next(t.Context(), snapshot.Revision)
		Check(t, err)
	}
	answers, row := group.rowOf(members, snapshot.Readings)
	counts := map[string]int{}
	for _, share := range answers.Shares(row, members) {
		counts[share.Answer.String()] = len(share.Members)
	}
	Check(t, Equal(counts, "map[schema-pending:1 schema-unknown:1 served:2]"))
	Check(t, Equal(requests.Load(), "3"))
}

func TestADocumentThatChangedSinceItsHashWasListedIsNotGivenToOthers(t *testing.T) {
	eu := Get(t, "eu")
	us := Get(t, "us")
	group := newWidgetGroup(t)
	group.define(eu, "size")
	group.define(us, "colour")
	index, err := eu.Client.Do(t.Context(), kube.Request{Path: "/openapi/v3"})
	Check(t, err)
	listsEUsHashes := us.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/openapi/v3" {
			_, _ = w.Write(index.Body)
			return
		}
		server.ServeHTTP(w, r)
	})
	members := group.members(eu.Context(), listsEUsHashes)
	var reader matrix.SchemaReader
	reader.ReadAll(t.Context(), members[1:], 1, group.isWanted)
	_, row := group.read(&reader, members[:1])
	_, fresh := group.read(&matrix.SchemaReader{}, members[:1])
	Check(t, Equal(row.Schemas[0].Differences(fresh.Schemas[0]), "[]"))
}

func TestAKindThatOnlySomeMembersHaveFromACRDIsNotTakenAsTheSame(t *testing.T) {
	eu := Get(t, "eu")
	group := newWidgetGroup(t)
	group.define(eu, "size")
	// An extension server names a schema after its Go package.
	answersByPath := map[string]string{
		"/openapi/v3": fmt.Sprintf(`{"paths": {"apis/%s/v1": {}}}`, group.name),
		group.documentPath(): fmt.Sprintf(`{"components": {"schemas": {"pkg.apis.v1.Widget": {
			"x-kubernetes-group-version-kind": [{"group": %q, "version": "v1", "kind": "Widget"}]}}}}`, group.name),
	}
	extended := named("extended", eu.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if answer, isReplaced := answersByPath[r.URL.Path]; isReplaced {
			_, _ = w.Write([]byte(answer))
			return
		}
		server.ServeHTTP(w, r)
	}))
	members := group.members(eu.Context(), extended)
	answers, row := group.read(&matrix.SchemaReader{}, members)
	Check(t, Equal(namesByAnswer(answers, row), "map[schema-unknown:[extended] served:[eu]]"))
	Check(t, Contains(answers.SchemaProblem(row, members[1]), "extension API server"))

	answers, row = group.read(&matrix.SchemaReader{}, members[1:])
	Check(t, Equal(namesByAnswer(answers, row), "map[served:[extended]]"))
}

func TestASchemaThatWasNotPublishedYetIsReadAgain(t *testing.T) {
	eu := Get(t, "eu")
	group := newWidgetGroup(t)
	group.define(eu, "size")
	var requests atomic.Int32
	members := group.members(eu.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/openapi/v3" && requests.Add(1) == 1 {
			_, _ = w.Write([]byte(`{"paths": {}}`))
			return
		}
		server.ServeHTTP(w, r)
	}))
	tracker := matrix.TrackSchemas(t.Context(), &matrix.SchemaReader{}, nil)
	tracker.Follow(members)
	Eventually(t, func() error {
		snapshot, err := tracker.Next(t.Context(), 0)
		Check(t, err)
		return Equal(namesByAnswer(group.rowOf(members, snapshot.Readings)), "map[served:[eu]]")
	})
}
