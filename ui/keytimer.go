package ui

import "time"

// minKeyPause is the shortest time between two keys that a person presses.
const minKeyPause = 8 * time.Millisecond

// keyTimer tells a key that a person pressed from text that was pasted into a terminal which does not mark pastes.
// Pasted text arrives with no pause between its keys. Only time in which the dashboard was idle counts as a pause,
// so a slow frame does not pass for one.
type keyTimer struct {
	// idleSince is zero while the dashboard is handling a message.
	idleSince time.Time
	// idle adds up the idle time since the last key.
	idle time.Duration
}

func (t *keyTimer) startIdling() { t.idleSince = time.Now() }

func (t *keyTimer) stopIdling() {
	if !t.idleSince.IsZero() {
		t.idle += time.Since(t.idleSince)
		t.idleSince = time.Time{}
	}
}

// hasPaused reports whether there was a pause since the last reset.
func (t *keyTimer) hasPaused() bool { return t.idle >= minKeyPause }

func (t *keyTimer) reset() { t.idle = 0 }
