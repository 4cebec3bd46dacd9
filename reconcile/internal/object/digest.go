package object

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"

	"fleetdeck/internal/k8s/kube"
)

// Digest stands for some values where only their equality matters.
type Digest [16]byte

// DigestOf hashes the JSON of some values. Inventories and saved plans store digests, so the method must not change.
func DigestOf(values ...any) Digest {
	digest, _ := DigestAndSizeOf(values...)
	return digest
}

// DigestAndSizeOf is DigestOf that also returns how many bytes the JSON has.
func DigestAndSizeOf(values ...any) (Digest, int) {
	text := kube.JSON(values)
	sum := sha256.Sum256(text)
	return Digest(sum[:len(Digest{})]), len(text)
}

// Hex returns the digest in hexadecimal.
func (d Digest) Hex() string { return hex.EncodeToString(d[:]) }

// Base64 returns the shorter form, which inventories store.
func (d Digest) Base64() string { return base64.RawStdEncoding.EncodeToString(d[:]) }
