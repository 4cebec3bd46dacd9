package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
)

// AgeKey is a new key, with which the real sops encrypts the files of a test.
type AgeKey struct {
	// Identity is the value for SOPS_AGE_KEY, and Folder is where sops lies.
	Identity, Folder string

	t         testing.TB
	recipient string
}

// NewAgeKey makes one.
func NewAgeKey(t testing.TB) AgeKey {
	t.Helper()
	sops, err := sandbox.SOPS(t.Context(), os.Stderr)
	Check(t, err)
	keygen, err := sandbox.AgeKeygen(t.Context(), os.Stderr)
	Check(t, err)
	output, err := exec.Command(keygen).Output()
	Check(t, err)
	return AgeKey{
		Identity:  string(regexp.MustCompile(`AGE-SECRET-KEY-\w+`).Find(output)),
		Folder:    filepath.Dir(sops),
		t:         t,
		recipient: string(regexp.MustCompile(`age1\w+`).Find(output)),
	}
}

// Encrypt returns a text as sops stores it. format is yaml, json, dotenv, ini or binary.
func (k AgeKey) Encrypt(format, text string, flags ...string) string {
	k.t.Helper()
	flags = append(flags, "--encrypt", "--age="+k.recipient, "--input-type="+format, "--output-type="+format, "/dev/stdin")
	cmd := exec.Command(filepath.Join(k.Folder, "sops"), flags...)
	cmd.Stdin = strings.NewReader(text)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	Check(k.t, err)
	return string(output)
}

// EncryptData encrypts only the data of some manifests, as is usual with Flux.
func (k AgeKey) EncryptData(manifests string) string {
	k.t.Helper()
	return k.Encrypt("yaml", manifests, "--encrypted-regex=^(data|stringData)$")
}

// Path returns a PATH on which sops and helm are found first.
func (k AgeKey) Path() string { return k.Folder + string(os.PathListSeparator) + HelmPath(k.t) }
