package logs_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fleetdeck/internal/app/logs"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

var (
	followed = logs.Query{Follow: true}
	inOrder  = logs.Query{Patience: time.Minute}
)

func TestLongLogsOfSeveralMembersComeInOrderToALateReader(t *testing.T) {
	t.Parallel()
	const lineCount = 9000 // far more than the queues and the windows hold
	eu := newMember(t, "eu")
	us := newMember(t, "us")
	containers := []*sandbox.Container{eu.run("web-1"), eu.run("web-2"), us.run("web-1")}
	origins := []string{"eu web-1", "eu web-2", "us web-1"}
	for i := range lineCount {
		chosen := rand.N(len(containers))
		containers[chosen].PrintAt(second(float64(i)/100), fmt.Sprintf("%s %d %0100d", origins[chosen], i, 0))
	}
	r, ctx := open(t, inOrder, time.Minute, eu.cluster.Context(), us.cluster.Context())
	r.awaitStatus("false", func(s *logs.Status) any { return s.Loading })
	go r.gather(ctx)

	lines := r.toEnd()
	Check(t, Equal(len(lines), strconv.Itoa(lineCount)))
	for i, line := range lines {
		Check(t, Equal(line.Text, fmt.Sprintf("%s %s %d %0100d", line.Member, line.Pod, i, 0)))
	}
	Check(t, Equal(r.LateMembers(), "[]"))
}

func TestTheQueryChoosesLines(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.Run(shop, "web", "web-1", "app", "proxy")
	app.PrintAt(second(1), "crashed")
	app.Restart()
	app.PrintAt(second(2), "one", "two")
	app.Print("recent")
	eu.Container("shop", "web-1", "proxy").PrintAt(second(3), "proxied")
	eu.Report(shop, "web-1")
	eu.Run(shop, "other", "other-1", "app").Print("foreign")

	for want, query := range map[string]logs.Query{
		"one two proxied recent": {},
		"proxied":                {Container: "proxy"},
		"two recent":             {Container: "app", Tail: new(2)},
		"recent":                 {Since: time.Hour},
		"crashed":                {Previous: true},
		"":                       {Tail: new(0)},
	} {
		query.Patience = time.Minute
		r := read(t, query, eu.cluster.Context())
		Check(t, Equal(texts(r.toEnd()), want))
		Check(t, Equal(problems(r.Statuses.Get()), ""))
		if query.Previous {
			Check(t, Equal(r.Statuses.Get().WithoutLogNote(), "no previous log in 1 of 2 containers"))
		}
	}
	r := read(t, logs.Query{Container: "ap"}, eu.cluster.Context())
	r.toEnd()
	Check(t, Equal(r.Statuses.Get().Mistake(), `no pod has a container "ap"; they have app, proxy`))
}

func TestAStreamThatDropsNeitherRepeatsNorLosesLines(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	app.PrintAt(second(1.5), "before-the-tail", "a", "same")
	r := read(t, logs.Query{Follow: true, Tail: new(2)}, eu.cluster.Context())
	r.await("a same")

	app.PrintAt(second(1.5), "same")
	app.PrintAt(second(1.4), "stderr")
	app.Write(time.Time{}, "untimed\n")
	app.Write(second(1.5), "ha")
	r.await("a same same stderr untimed")
	eu.Hang()
	eu.DropStreams()
	app.Write(second(1.5), "lf\n")
	app.PrintAt(second(1.5), "same", "b", "c")
	eu.Resume()
	r.await("a same same stderr untimed half same b c")

	eu.DropStreams()
	app.PrintAt(second(9), "d")
	r.await("a same same stderr untimed half same b c d")
	Check(t, Equal(r.Statuses.Get().Gaps, "0"))

	r.stop()
	eu.AwaitStreams(0)
}

// cutShort ends the first answer for a log after some bytes, as an API server does that has lost the node.
func cutShort(limitBytes int) sandbox.Interceptor {
	var hasCut atomic.Bool
	return func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/log") && hasCut.CompareAndSwap(false, true) {
			request.URL.RawQuery += "&limitBytes=" + strconv.Itoa(limitBytes)
		}
		server.ServeHTTP(w, request)
	}
}

func TestALogThatOnlySeemsToHaveEndedIsReadOn(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	eu.run("web-1").Write(second(1), "one\ntwo\nno-line-break")
	const timestampBytes = 31
	for _, limit := range []int{5, timestampBytes + 2, timestampBytes + len("one\n"), 1000} {
		r := read(t, inOrder, eu.cluster.Through(cutShort(limit)))
		Check(t, Equal(texts(r.toEnd()), "one two no-line-break"))
	}
}

func TestNewPodsAndRestartedContainersJoinFromTheirFirstLine(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	app.PrintAt(second(1), "old", "a")
	r := read(t, logs.Query{Follow: true, Tail: new(1)}, eu.cluster.Context())
	r.await("a")

	eu.Container("shop", "web-2", "app").PrintAt(second(2), "b", "c")
	eu.run("web-2")
	r.await("a b c")

	app.Write(second(3), "last-words")
	app.Crash()
	eu.Report(shop, "web-1")
	r.await("a b c last-words")
	app.Restart()
	app.PrintAt(second(4), "d", "e")
	eu.Report(shop, "web-1")
	r.await("a b c last-words d e")

	// This restart falls into a drop, and is reported only later.
	eu.Hang()
	eu.DropStreams()
	app.PrintAt(second(5), "f")
	app.Restart()
	app.PrintAt(second(6), "g")
	eu.Resume()
	r.await("a b c last-words d e f g")
	eu.Report(shop, "web-1")
	eu.DropStreams()
	app.PrintAt(second(7), "h")
	r.await("a b c last-words d e f g h")
	Check(t, Equal(r.Statuses.Get().Gaps, "0"))

	eu.AwaitStreams(2)
	eu.cluster.Edit("test", shop.Core("pods", "web-2"), `{"metadata":{"labels":{"app":"other"}}}`)
	eu.AwaitStreams(1)
}

func TestLinesThatWereRotatedAwayAreOwnedUpTo(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	app.PrintAt(second(1), "a")
	r := read(t, followed, eu.cluster.Context())
	r.await("a")
	eu.Hang()
	eu.DropStreams()
	app.PrintAt(second(2), "lost")
	app.Rotate()
	app.PrintAt(second(3), "b")
	eu.Resume()
	r.await("a b")
	r.awaitStatus("1", func(s *logs.Status) any { return s.Gaps })
}

func TestAMemberThatComesBackGoesOnWhereItBrokeOff(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	app.PrintAt(second(1), "a")
	link := eu.cluster.Link(0)
	r := read(t, logs.Query{Follow: true, Tail: new(1)}, sandbox.Context{Name: "eu", Address: link.Address})
	r.await("a")

	link.Cut()
	Eventually(t, func() error {
		r.members.Refresh()
		return Contains(problems(r.Statuses.Get()), "eu: unreachable")
	})
	app.PrintAt(second(2), "b", "c")
	link.Restore()
	r.members.Refresh()
	r.await("a b c")
	r.awaitStatus("", problems)
}

func TestMembersThatHangOrForbidAreNamedAndDelayNoOther(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	eu.run("web-1").PrintAt(second(2), "eu")
	hung := newMember(t, "hung")
	hung.run("web-1").PrintAt(second(1), "hung")
	hung.Hang()
	frozen := eu.cluster.Link(0)
	frozen.Freeze()
	strict := newMember(t, "strict")
	strict.run("web-1").Print("secret")
	asViewer := strict.cluster.WithoutLogs(shop)

	r := read(t, logs.Query{Patience: 100 * time.Millisecond},
		eu.cluster.Context(), hung.cluster.Context(), asViewer, sandbox.Context{Name: "frozen", Address: frozen.Address})
	r.await("eu")
	r.awaitStatus("strict: cannot read logs: forbidden to get pods/log", problems)
	r.awaitStatus("[frozen hung]", func(s *logs.Status) any { return s.Awaited })

	hung.Resume()
	r.await("eu hung")
	Check(t, Equal(r.LateMembers(), "[hung]"))
}

func TestAQuietLogIsNoHangAndANodeThatHangsIs(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	quiet := eu.run("web-1")
	quiet.Print("a")
	var quietRequests atomic.Int32
	counted := eu.cluster.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/web-1/log") {
			quietRequests.Add(1)
		}
		server.ServeHTTP(w, request)
	})
	r, ctx := open(t, followed, 3*time.Second, counted)
	go r.gather(ctx)
	r.await("a")
	requestsBefore := quietRequests.Load()
	epoch := r.members.Snapshot().Member("eu").Epoch

	hung := eu.cluster.Node()
	hung.Hang()
	hung.Run(shop, "web", "web-2", "app").Print("c")
	Eventually(t, func() error {
		return Contains(problems(r.Statuses.Get()), "eu: cannot read logs: no answer within 3s", "(web-2)")
	})
	quiet.Print("b")
	r.await("a b")
	if r.members.Snapshot().Member("eu").Epoch == epoch { // on a busy machine the short timeout may cost the connection
		Check(t, Equal(quietRequests.Load()-requestsBefore, "0"))
	}

	hung.Resume()
	r.await("a b c")
	r.awaitStatus("", problems)
}

func TestALogWhoseAnswerComesOnlyWithItsFirstLineIsNoHang(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	eu.run("web-1").Print("a")
	var requests atomic.Int32
	holding := eu.cluster.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.URL.Query().Get("follow") != "true" {
			server.ServeHTTP(w, request)
			return
		}
		requests.Add(1)
		<-request.Context().Done()
	})
	r, _ := open(t, followed, 4*time.Second, holding)
	Eventually(t, func() error { return Equal(requests.Load() > 1, "true") })
	Check(t, Equal(problems(r.Statuses.Get()), ""))
	Check(t, Equal(r.Statuses.Get().Awaited, "[]"))
}

func TestMembersShareTheStreams(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	us := newMember(t, "us")
	for i := range 4 {
		eu.run(fmt.Sprint("web-", i)).PrintAt(second(float64(9-i)), fmt.Sprint(9-i))
	}
	r := read(t, logs.Query{Follow: true, MaxStreams: 2}, eu.cluster.Context(), us.cluster.Context())
	eu.AwaitStreams(2)
	us.run("web-0").PrintAt(second(1), "1")
	us.AwaitStreams(1)
	eu.AwaitStreams(1)
	r.awaitStatus("3", func(s *logs.Status) any { return s.NotFollowed })

	// Logs that end take turns.
	r = read(t, logs.Query{MaxStreams: 2, Patience: time.Minute}, eu.cluster.Context(), us.cluster.Context())
	Check(t, Equal(texts(r.toEnd()), "1 6 7 8 9"))
}

func TestDecryptedValuesOfAPodAreHidden(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	eu := newMember(t, "eu")
	pod, err := kube.Decode(fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Pod",
"metadata":{"namespace":"shop","name":"web-1","labels":{"app":"web"}},
"spec":{"nodeName":%q,"containers":[{"name":"app","image":"app","env":[{"name":"PASSWORD","value":%q}]}]}}`,
		eu.Node.Node, password))
	Check(t, err)
	decrypted := &secret.Decrypted{}
	decrypted.AddText(password)
	eu.cluster.Apply("test", string(kube.JSON(decrypted.Mark(pod.Object))))
	eu.Container("shop", "web-1", "app").Print("signing in with " + password)
	eu.Report(shop, "web-1")
	Check(t, Equal(texts(read(t, inOrder, eu.cluster.Context()).toEnd()), "signing in with "+secret.Hidden))

	cutInTheValue := inOrder
	cutInTheValue.MaxLineBytes = len("signing in with correct-horse")
	Check(t, Lacks(texts(read(t, cutInTheValue, eu.cluster.Context()).toEnd()), "correct"))
}

func TestALineThatNeverEndsIsCut(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	app.Write(second(1), strings.Repeat("x", 10<<20))
	r := read(t, logs.Query{Follow: true, MaxLineBytes: 5}, eu.cluster.Context())
	r.await("xxxxx [cut at 5 bytes]")
	app.Write(second(2), "\nnext\r\n")
	r.await("xxxxx [cut at 5 bytes] next")
	r.awaitStatus("1", func(s *logs.Status) any { return s.CutLines })
}

func TestABufferKeepsTheNewestLinesInOrderAndAPauseKeepsItsOwn(t *testing.T) {
	t.Parallel()
	const roomForFourLines = 4*100 + 50
	eu := newMember(t, "eu")
	first := eu.run("web-1")
	other := eu.run("web-2")
	r, ctx := open(t, followed, time.Minute, eu.cluster.Context())
	buffer := logs.NewBuffer(ctx, r.Reader, roomForFourLines)
	await := func(want string) {
		t.Helper()
		Eventually(t, func() error {
			s := buffer.Get()
			got := fmt.Sprintf("%s; matches %s; %d dropped, %d newer", texts(s.Lines), texts(s.Matches), s.Dropped, s.Newer)
			return Equal(got, want)
		})
	}
	buffer.Search("e")
	first.PrintAt(second(1), "E1")
	first.PrintAt(second(4), "a4")
	await("E1 a4; matches E1; 0 dropped, 0 newer")
	other.PrintAt(second(2), "e2")
	await("E1 e2 a4; matches E1 e2; 0 dropped, 0 newer")

	buffer.Pause(buffer.Get().Content)
	first.PrintAt(second(5), "a5", "e6", "a7")
	await("E1 e2 a4; matches E1 e2; 0 dropped, 3 newer")
	buffer.Search("A")
	await("E1 e2 a4; matches a4; 0 dropped, 3 newer")
	buffer.Resume()
	await("a4 a5 e6 a7; matches a4 a5 a7; 2 dropped, 0 newer")
	isOfOther := func(origin *logs.Origin) bool { return origin.Pod == "web-2" }
	Check(t, Equal(slices.ContainsFunc(buffer.Get().Origins, isOfOther), "false"))
}

func TestAQuietStreamThatDropsDoesNotHideARotation(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	app.PrintAt(second(1), "a")
	var followRequests atomic.Int32
	dropping := eu.cluster.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		query := request.URL.Query()
		if query.Get("follow") == "true" {
			switch followRequests.Add(1) {
			case 1, 2: // the second answer brings nothing new
				query.Del("follow")
				request.URL.RawQuery = query.Encode()
			case 3:
				app.PrintAt(second(2), "lost")
				app.Rotate()
				app.PrintAt(second(3), "b")
			}
		}
		server.ServeHTTP(w, request)
	})
	r := read(t, followed, dropping)
	r.await("a b")
	r.awaitStatus("1", func(s *logs.Status) any { return s.Gaps })
}

func TestAMemberThatFreezesPartwayIsNamedAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	eu.run("web-1").PrintAt(second(3), "eu")
	us := newMember(t, "us")
	us.run("web-1").PrintAt(second(2), "rest")
	begun, begin := context.WithCancel(t.Context())
	thawed, thaw := context.WithCancel(t.Context())
	freezing := us.cluster.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if !strings.HasSuffix(request.URL.Path, "/log") || begun.Err() != nil {
			server.ServeHTTP(w, request)
			return
		}
		_, _ = fmt.Fprintln(w, second(1).Format(time.RFC3339), "start")
		_ = http.NewResponseController(w).Flush()
		<-thawed.Done()
		_, _ = fmt.Fprintln(w, second(2).Format(time.RFC3339), "rest")
	})
	later := eu.cluster.Through(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/log") {
			<-begun.Done()
		}
		server.ServeHTTP(w, request)
	})
	r, ctx := open(t, logs.Query{Patience: 100 * time.Millisecond}, time.Hour, later, freezing)
	go r.gather(ctx)
	r.await("start")
	begin()
	r.await("start eu")
	thaw()
	Check(t, Equal(texts(r.toEnd()), "start eu rest"))
	Check(t, Equal(r.LateMembers(), "[us]"))
}

func TestAPodThatHasLeftTheWorkloadLosesItsStreamThoughItKeepsLogging(t *testing.T) {
	t.Parallel()
	eu := newMember(t, "eu")
	app := eu.run("web-1")
	read(t, followed, eu.cluster.Context())
	eu.AwaitStreams(1)
	eu.cluster.Edit("test", shop.Core("pods", "web-1"), `{"metadata":{"labels":{"app":"other"}}}`)
	Eventually(t, func() error {
		app.PrintAt(time.Now().Add(time.Minute), "busy")
		return Equal(eu.Streams(), "0")
	})
}
