package logs

import (
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
)

// Two logs are open. One has a line, and the other has none yet.
func TestHowLongALineWaitsForAnotherLog(t *testing.T) {
	const patience, hold = time.Hour, time.Minute
	for name, test := range map[string]struct {
		query       Query
		hasAnswered bool
		after       time.Duration
		want        string
	}{
		"one that has not answered, at first": {query: Query{Patience: patience}, after: patience / 2, want: "0"},
		"one that has not answered, later":    {query: Query{Patience: patience}, after: 2 * patience, want: "1"},

		"one that has stopped, at first": {query: Query{Patience: patience}, hasAnswered: true, after: patience / 2, want: "0"},
		"one that has stopped, later":    {query: Query{Patience: patience}, hasAnswered: true, after: 2 * patience, want: "1"},

		"a quiet one that is followed, at first": {query: Query{Follow: true, Hold: hold}, hasAnswered: true, want: "0"},
		"a quiet one that is followed, later": {
			query: Query{Follow: true, Hold: hold, Patience: patience}, hasAnswered: true, after: 2 * hold, want: "1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMerger(test.query)
			ahead := newQueue("eu")
			behind := newQueue("us")
			m.openQueue(ahead)
			m.openQueue(behind)
			m.noteAnswer(false)
			if test.hasAnswered {
				m.noteAnswerOf(behind)
			}
			m.add(t.Context(), ahead, &Line{Origin: &Origin{}, Time: time.Now()})
			lines, _, _ := m.take(time.Now().Add(test.after))
			Check(t, Equal(len(lines), test.want))
		})
	}
}

func TestAFollowedLogWhoseClockIsAheadHoldsNoPlaceAtTheEnd(t *testing.T) {
	m := newMerger(Query{Follow: true})
	now := time.Now()
	m.enqueue(newQueue("eu"), &Line{Origin: &Origin{}, Time: now.Add(time.Hour), Text: "ahead"}, now)
	m.enqueue(newQueue("eu"), &Line{Origin: &Origin{}, Time: now.Add(time.Second), Text: "later"}, now.Add(time.Second))
	lines, _, _ := m.take(now.Add(time.Minute))
	Check(t, Equal(lines[0].Text+" "+lines[1].Text, "ahead later"))
}

func TestEachStallOfAMemberHalvesTheWaitForItsLogs(t *testing.T) {
	const patience = time.Hour
	m := newMerger(Query{Patience: patience})
	first := newQueue("frozen")
	second := newQueue("frozen")
	healthy := newQueue("healthy")
	for _, q := range []*queue{first, second} {
		m.openQueue(q)
		m.noteAnswerOf(q)
	}
	now := time.Now().Add(2 * patience)
	m.take(now)
	m.take(now.Add(time.Second))
	for q, want := range map[*queue]string{second: "30m0s", healthy: "1h0m0s"} {
		m.enqueue(q, &Line{Origin: &Origin{}, Time: now}, now)
		Check(t, Equal(q.awaitedUntil.Sub(now), want))
	}
}
