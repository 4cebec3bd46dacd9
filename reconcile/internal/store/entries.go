package store

import (
	"iter"
	"maps"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"fleetdeck/reconcile/internal/object"
)

// Entries are those of an inventory, by key. What is the same in the inventories of many members is held once.
// The zero value is empty.
type Entries struct {
	byKey map[unique.Handle[object.Key]]heldEntry
}

// heldEntry is an Entry in parts: what differs on each member, and the rest.
type heldEntry struct {
	uid     types.UID
	version object.Version
	rest    unique.Handle[Entry]
}

func (h heldEntry) whole() Entry {
	entry := h.rest.Value()
	entry.UID = h.uid
	entry.Version = h.version
	return entry
}

// Get returns the zero entry for an object that is not listed.
func (e *Entries) Get(key object.Key) Entry {
	held, isListed := e.byKey[unique.Make(key)]
	if !isListed {
		return Entry{}
	}
	return held.whole()
}

// Set adds or replaces the entry of an object.
func (e *Entries) Set(key object.Key, entry Entry) {
	if e.byKey == nil {
		e.byKey = map[unique.Handle[object.Key]]heldEntry{}
	}
	rest := entry
	rest.UID = ""
	rest.Version = object.Version{}
	e.byKey[unique.Make(key)] = heldEntry{uid: entry.UID, version: entry.Version, rest: unique.Make(rest)}
}

// Delete drops the entry of an object, if there is one.
func (e *Entries) Delete(key object.Key) { delete(e.byKey, unique.Make(key)) }

// Len counts the entries.
func (e *Entries) Len() int { return len(e.byKey) }

// Keys returns those of all entries, in no order.
func (e *Entries) Keys() []object.Key {
	keys := make([]object.Key, 0, len(e.byKey))
	for key := range e.byKey {
		keys = append(keys, key.Value())
	}
	return keys
}

// All yields the entries in no order.
func (e *Entries) All() iter.Seq2[object.Key, Entry] {
	return func(yield func(object.Key, Entry) bool) {
		for key, held := range e.byKey {
			if !yield(key.Value(), held.whole()) {
				return
			}
		}
	}
}

// Clone returns a copy that can be changed on its own.
func (e *Entries) Clone() Entries { return Entries{byKey: maps.Clone(e.byKey)} }
