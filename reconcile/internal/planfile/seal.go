package planfile

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"golang.org/x/crypto/argon2"

	"fleetdeck/reconcile/internal/object"
)

// The parameters of Argon2id are part of the format.
const (
	argonPasses    = 3
	argonMemoryKiB = 64 << 10
	argonThreads   = 4
	argonKeyLength = 32
)

// Sealer hashes cluster identities and Secrets, so that a saved plan can recognise them without revealing them. Its methods
// are safe from many goroutines.
type Sealer struct {
	salt string

	mu sync.Mutex
	// stretched spares the slow hash where members have the same Secrets.
	stretched map[object.Digest][]byte
}

// NewSealer takes the salt of one file.
func NewSealer(salt string) *Sealer {
	return &Sealer{salt: salt, stretched: map[object.Digest][]byte{}}
}

// Identity returns the value for Unit.Identity.
func (s *Sealer) Identity(identity string) string {
	sum := sha256.Sum256([]byte(s.salt + identity))
	return hex.EncodeToString(sum[:])
}

// Fingerprint returns the value for Unit.Fingerprint.
func (s *Sealer) Fingerprint(fingerprint string) string {
	if fingerprint == "" {
		return ""
	}
	return s.Identity(fingerprint)
}

// Seal returns the value for Unit.Seal, from the digests of the unit's Secrets. A guess at them costs one
// Argon2id hash, has to cover all of them at once, and needs the cluster's identity, which the file does not give.
func (s *Sealer) Seal(identity string, secrets []object.Digest) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := object.DigestOf(secrets)
	if s.stretched[all] == nil {
		s.stretched[all] = argon2.IDKey(all[:], []byte(s.salt), argonPasses, argonMemoryKiB, argonThreads, argonKeyLength)
	}
	mac := hmac.New(sha256.New, []byte(identity))
	mac.Write(s.stretched[all])
	return hex.EncodeToString(mac.Sum(nil))
}
