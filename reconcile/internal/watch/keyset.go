package watch

import (
	"hash/maphash"
	"slices"

	"fleetdeck/reconcile/internal/object"
)

// keySet holds hashes in place of keys, which take eight times the memory. A collision costs only the note of an event.
type keySet map[uint64]struct{}

var keySeed = maphash.MakeSeed()

func (s keySet) add(interest Interest) {
	for _, address := range slices.Concat(interest.Objects, interest.Records) {
		s[maphash.Comparable(keySeed, address.Key)] = struct{}{}
	}
}

func (s keySet) mayHave(key object.Key) bool {
	_, has := s[maphash.Comparable(keySeed, key)]
	return has
}
