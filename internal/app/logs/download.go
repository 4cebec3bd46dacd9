package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
	"fleetdeck/internal/k8s/kube"
)

const (
	firstRetryPause = 100 * time.Millisecond
	maxRetryPause   = 15 * time.Second
	// maxFailures is from how many failures in a row a log has a problem. Unless it is followed, it is then given up.
	maxFailures = 3
	// maxRequestsToEnd bounds the requests that look for the end of a log that keeps growing.
	maxRequestsToEnd = 5
	// emptyAfter is how long a log must have been open without a line to count as empty.
	emptyAfter = time.Second
	// probeAfter is how long a request to follow a log may be without an answer before the node is asked something else.
	probeAfter = time.Second
)

// errAnotherLog says that a log does not hold the cursor: the container has been restarted, or its log rotated.
var errAnotherLog = errors.New("the log is not the one that broke off")

// errQuiet says that a request has timed out only because the log has had no line.
var errQuiet = errors.New("the log is quiet")

// download reads one container's log, through as many requests as that takes. One goroutine at a time uses it.
//
// An API server whose connection to the node breaks ends its answer as if the log had ended.
// So the end of a log counts only once a further request has brought nothing new.
type download struct {
	log     *containerLog
	query   Query
	members *fleet.Fleet
	merger  *merger
	queue   *queue
	// started is when the container was first seen.
	started time.Time

	// tail is negative for all. It and notBefore say where to begin while the cursor is not set.
	tail      int
	notBefore time.Time
	cursor    cursor
	// taken counts the lines so far, and takenOld those from before started.
	taken, takenOld int
	// restarts is the container's count when its previous log was last looked at.
	restarts int
	// isAtEnd is true if the last request was for a log that is not followed, and has brought nothing new.
	isAtEnd bool
	// hasEnded is true if some request was answered to its end.
	hasEnded bool
	// halfLine is a last line without a line break. It is taken once two answers have ended with it.
	halfLine        entry
	isHalfLineTaken bool
}

// request says which log of the container to ask for.
type request struct {
	previous, follow bool
	// needsCursor has the request fail with errAnotherLog, before it takes a line of a log that does not hold the cursor.
	needsCursor bool
}

// answer is what one request has brought.
type answer struct {
	hasNews, heldCursor bool
}

// run reads until there is no more to read in the container's state, which it returns.
// It returns the zero state if ctx has ended first, or the pod is no longer listed.
func (d *download) run(ctx context.Context) containerState {
	failures := 0
	idleRounds := 0
	for {
		state := d.log.currentState()
		if !state.isListed { // a log is asked for by the pod's name, which another pod may have by now
			return containerState{}
		}
		takenBefore := d.taken
		err := d.read(ctx, state)
		if ctx.Err() != nil || !d.log.currentState().isListed {
			return containerState{}
		}
		if errors.Is(err, errQuiet) {
			continue
		}
		if d.taken > takenBefore {
			failures = 0
			idleRounds = 0
		}
		idleRounds++
		if err == nil {
			failures = 0
		} else {
			failures++
		}
		if isProblem(err, failures) {
			d.log.reportAnswer(kube.LogFailure(err))
		}
		if !d.asksAgain(state, err, failures) {
			return state
		}
		d.log.changed.WaitAtMost(ctx, kube.Backoff(idleRounds, firstRetryPause, maxRetryPause))
	}
}

// isProblem reports whether a failure is more than a passing one.
func isProblem(err error, failures int) bool {
	return apierrors.IsForbidden(err) || errors.As(err, &kube.Final{}) || failures >= maxFailures
}

// asksAgain decides whether to make a further request after one that has ended with err.
func (d *download) asksAgain(state containerState, err error, failures int) bool {
	switch {
	case err == nil:
		return d.isFollowed(state)
	case apierrors.IsForbidden(err):
		return false
	case !d.query.Follow, d.query.EndsWithObject && state.isFinal:
		return !isProblem(err, failures)
	}
	return true
}

func (d *download) isFollowed(state containerState) bool {
	return d.query.Follow && !d.query.Previous && state.isRunning && !state.isFinal
}

// read returns when the log has ended or broken off. After a restart it first reads the rest of the previous log.
func (d *download) read(ctx context.Context, state containerState) error {
	if d.query.Previous {
		_, err := d.readToEnd(ctx, request{previous: true})
		return err
	}
	if state.restarts == d.restarts {
		err := d.readCurrent(ctx, state, true)
		if !errors.Is(err, errAnotherLog) {
			return err
		}
	}
	if err := d.readRestOfPrevious(ctx, state); err != nil {
		return err
	}
	return d.readCurrent(ctx, state, false)
}

func (d *download) readCurrent(ctx context.Context, state containerState, needsCursor bool) error {
	var err error
	if d.isFollowed(state) {
		_, err = d.readOnce(ctx, request{follow: true, needsCursor: needsCursor})
	} else {
		_, err = d.readToEnd(ctx, request{needsCursor: needsCursor})
	}
	return err
}

// readRestOfPrevious reads the end of the log from before a restart, and reports a gap if lines were lost. None were if the
// cursor is found in that log, or had reached the end of it.
func (d *download) readRestOfPrevious(ctx context.Context, state containerState) error {
	const logsKept = 2 // by a kubelet, of one container
	wasAtEnd := d.isAtEnd
	first, err := d.readToEnd(ctx, request{previous: true})
	if err != nil && !isNoLog(err) {
		return err
	}
	mayBeAhead := state.restarts == d.restarts+1 // the new log may have been found before the restart was known
	hasLostPlace := d.cursor.isSet && !first.heldCursor && !wasAtEnd && !mayBeAhead
	if hasLostPlace || state.restarts > d.restarts+logsKept {
		d.log.report(func(p *progress) { p.hasGap = true })
	}
	d.takeHalfLine(ctx)
	d.restarts = state.restarts
	d.tail = -1
	if !d.cursor.isTimed() {
		d.cursor = cursor{}
	}
	return nil
}

// readToEnd reads a log that is not followed, and returns the first answer.
func (d *download) readToEnd(ctx context.Context, asked request) (first answer, err error) {
	first, err = d.readOnce(ctx, asked)
	hasWholeTail := !d.query.Follow && d.taken == d.tail
	hasNews := (first.hasNews || d.taken == 0) && !hasWholeTail
	for count := 1; err == nil && hasNews && count < maxRequestsToEnd; count++ {
		var further answer
		further, err = d.readOnce(ctx, asked)
		hasNews = further.hasNews
	}
	return first, err
}

// readOnce makes one request, and takes the lines that are new.
func (d *download) readOnce(ctx context.Context, asked request) (answer, error) {
	body, err := d.open(ctx, asked)
	if isNoLog(err) && d.hasEnded && !asked.follow { // the container has been removed since
		return answer{}, nil
	}
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = body.Close() }()
	d.merger.noteAnswerOf(d.queue)
	d.log.reportAnswer("")
	opened := time.Now()
	result, err := d.takeLines(ctx, body, asked)
	if !d.cursor.isSet && time.Since(opened) > emptyAfter && asked.follow {
		d.tail = -1 // all that it will hold is new
	}
	if err == nil {
		d.hasEnded = true
		d.isAtEnd = !asked.follow && !result.hasNews
	}
	return result, err
}

func (d *download) open(ctx context.Context, asked request) (io.ReadCloser, error) {
	query := url.Values{
		"timestamps": {"true"},
		"follow":     {strconv.FormatBool(asked.follow)},
		"previous":   {strconv.FormatBool(asked.previous)},
	}
	since := d.notBefore
	if d.cursor.isTimed() {
		since = d.cursor.since()
	}
	if !since.IsZero() {
		query.Set("sinceTime", since.UTC().Format(time.RFC3339))
	}
	if !d.cursor.isSet && d.tail >= 0 {
		query.Set("tailLines", strconv.Itoa(d.tail))
	}
	d.log.setWaitingSince(time.Now())
	defer d.log.setWaitingSince(time.Time{})
	if asked.follow {
		return d.sendAndProbe(ctx, query)
	}
	return d.send(ctx, query)
}

// sendAndProbe tells a quiet log from a node that hangs. Some proxies and simulated nodes answer only with the first line.
func (d *download) sendAndProbe(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	probing, stopProbing := context.WithCancel(ctx)
	isQuiet := false
	var probe async.Group
	probe.Go(func() {
		if !async.Sleep(probing, probeAfter) {
			return
		}
		body, err := d.send(probing, url.Values{"tailLines": {"0"}})
		if err == nil {
			_ = body.Close()
			isQuiet = true
			d.log.reportAnswer("")
		}
	})
	body, err := d.send(ctx, query)
	stopProbing()
	probe.Wait()
	if isQuiet && kube.IsSlow(err) {
		return nil, errQuiet
	}
	return body, err
}

func (d *download) send(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	origin := d.log.origin
	member := d.members.Snapshot().Member(origin.Member)
	if member == nil {
		return nil, errors.New("it has left the fleet")
	}
	query.Set("container", origin.Container)
	path := kube.Path(kube.Core("pods"), origin.Namespace, origin.Pod) + "/log"
	return kube.Client{Transport: member}.Stream(ctx, path, query)
}

// isNoLog reports whether a server says that there is no such log: not yet, or not any more.
func isNoLog(err error) bool { return apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) }

func (d *download) takeLines(ctx context.Context, body io.Reader, asked request) (answer, error) {
	lines := newScanner(watchedBody{body: body, log: d.log}, d.query.MaxLineBytes)
	again := newReplay(d.cursor, time.Now())
	// What was logged after the start is not worth going on for, unless the log is followed.
	endsAtStart := !d.query.Follow && d.cursor.isSet
	var result answer
	for ctx.Err() == nil {
		line, err := lines.next()
		result.heldCursor = again.hasFound
		switch {
		case errors.Is(err, io.EOF):
			isPastCursor := again.hasFound || line.time.After(d.cursor.anchor.time)
			if isPastCursor && !line.isZero() {
				isNew := d.noteHalfLine(ctx, line, asked)
				result.hasNews = result.hasNews || isNew
			}
			return result, nil
		case err != nil:
			return result, err
		case again.isRepeat(line, time.Now()):
		case asked.needsCursor && !again.hasFound:
			return result, errAnotherLog
		case endsAtStart && line.time.After(d.started), d.log.hadLeftBy(line.time):
			return result, nil
		default:
			result.hasNews = true
			d.takeWholeLine(ctx, line)
		}
	}
	return result, ctx.Err()
}

func (d *download) takeWholeLine(ctx context.Context, line entry) {
	if !d.isHalfLineTaken {
		d.halfLine = entry{} // this is the whole of it
	}
	d.isAtEnd = false
	d.cursor.advance(line)
	d.take(ctx, line)
}

// noteHalfLine handles the text after the last line break of an answer. That may be all that the container
// has written, or the answer may have broken off, so it is taken only once it has come twice. Without a
// timestamp it is a message of the kubelet.
func (d *download) noteHalfLine(ctx context.Context, line entry, asked request) (isNew bool) {
	if !line.equals(d.halfLine) {
		d.halfLine = line
		d.isHalfLineTaken = false
		return true
	}
	if !asked.follow || line.time.IsZero() {
		d.takeHalfLine(ctx)
	}
	return false
}

// takeHalfLine passes on the unfinished last line, if there is one and it has not been passed on.
func (d *download) takeHalfLine(ctx context.Context) {
	if !d.halfLine.isZero() && !d.isHalfLineTaken {
		d.isHalfLineTaken = true
		d.take(ctx, d.halfLine)
	}
}

func (d *download) take(ctx context.Context, line entry) {
	at := cmp.Or(line.time, d.cursor.anchor.time, time.Now())
	if at.Before(d.notBefore) { // a kubelet begins at a whole second
		return
	}
	d.taken++
	if at.Before(d.started) {
		d.takenOld++
	}
	if d.takenOld == d.tail {
		d.log.report(func(p *progress) { p.isTailed = true })
	}
	text := d.log.currentPod().Hide(line.text)
	if line.isCut {
		text += fmt.Sprintf(" [cut at %d bytes]", d.query.MaxLineBytes)
		d.log.report(func(p *progress) { p.cutLines++ })
	}
	d.merger.add(ctx, d.queue, &Line{Origin: d.log.origin, Time: at, Text: text})
}

// watchedBody tells a containerLog while it waits for the server.
type watchedBody struct {
	body io.Reader
	log  *containerLog
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.log.setWaitingSince(time.Now())
	defer b.log.setWaitingSince(time.Time{})
	return b.body.Read(p)
}
