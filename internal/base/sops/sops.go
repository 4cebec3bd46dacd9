// Package sops decrypts files with the user's sops, and so with any key service that it supports. Plain text stays in memory.
package sops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"fleetdeck/internal/base/child"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/yamldoc"
)

// ValuePrefix starts each value that SOPS has encrypted.
const ValuePrefix = "ENC[AES256_GCM,"

// Format is how an encrypted file is written, in the words of sops.
type Format string

// The formats. A Binary file is JSON that holds any other content as one value.
const (
	YAML   Format = "yaml"
	JSON   Format = "json"
	Dotenv Format = "dotenv"
	INI    Format = "ini"
	Binary Format = "binary"
)

var (
	dotenvMetadata = regexp.MustCompile(`(?m)^sops_mac=ENC\[`)
	iniMetadata    = regexp.MustCompile(`(?ms)^\[sops\]$.*^mac *= *ENC\[`)
)

// FormatOf returns "" for a text that SOPS has not encrypted.
func FormatOf(path string, text []byte) Format {
	switch {
	case !bytes.Contains(text, []byte(ValuePrefix)):
		return ""
	case dotenvMetadata.Match(text):
		return Dotenv
	case iniMetadata.Match(text):
		return INI
	}
	for document := range yamldoc.Parse(path, text) {
		content, _ := document.Value.(map[string]any)
		_, hasOneValue := content["data"].(string)
		switch {
		case !HasMetadata(content):
		case !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
			return YAML
		case hasOneValue && len(content) == 2 && filepath.Ext(path) != ".json":
			return Binary
		default:
			return JSON
		}
	}
	return ""
}

// HasMetadata reports whether a YAML or JSON document is one that SOPS has encrypted.
func HasMetadata(document map[string]any) bool {
	metadata, _ := document["sops"].(map[string]any)
	return metadata["mac"] != nil || metadata["version"] != nil
}

const (
	// AtOnce is how many files are decrypted at a time.
	AtOnce  = 4
	timeout = 2 * time.Minute
	// The exit codes of sops that have an explanation here.
	exitBadValue    = 25
	exitMACMismatch = 51
	exitNoKey       = 128
	// maxCause is how many characters of the message of sops are kept.
	maxCause = 700
)

var slots = semaphore.NewWeighted(AtOnce)

// decrypt gives sops the text that was read, and not its path, so that a save in between cannot mix two contents.
func decrypt(ctx context.Context, text []byte, format Format) ([]byte, error) {
	if err := slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	types := []string{"--input-type=" + string(format), "--output-type=" + string(format)}
	args := slices.Concat(types, []string{"--decrypt", "/dev/stdin"}) // every version takes this
	if runtime.GOOS == "windows" {
		args = append([]string{"decrypt"}, types...)
	}
	cmd := child.Command(ctx, "sops", args...)
	cmd.Stdin = bytes.NewReader(text)
	plain, err := cmd.Output()
	if err != nil {
		return nil, explain(errors.Join(ctx.Err(), err))
	}
	return plain, nil
}

// explain turns a failure of sops into a message. It marks the error as transient unless the file is at fault,
// since a key or the program may be installed later. Of the output of sops it passes on only the report on keys,
// as the rest may quote a value.
func explain(err error) error {
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return faultlist.Transient(errors.New("it is encrypted, and needs sops, which is not on PATH; install SOPS"))
	case errors.Is(err, context.DeadlineExceeded):
		return faultlist.Transient(fmt.Errorf("sops did not finish within %s", timeout))
	case !hasExited || errors.Is(err, context.Canceled):
		return faultlist.Transient(fmt.Errorf("sops: %w", err))
	case exit.ExitCode() == exitBadValue:
		return errors.New("sops: one of its values is damaged or not encrypted; it was edited without sops")
	case exit.ExitCode() == exitMACMismatch:
		return errors.New("sops: its content does not match its MAC; it was edited or joined without sops")
	case exit.ExitCode() == exitNoKey:
		return faultlist.Transient(fmt.Errorf("sops has no key for it: %s", keysTried(string(exit.Stderr))))
	}
	const unreadable = "sops cannot read it (%s), as when it was edited without sops; " +
		"`sops --decrypt` says why, in words that may quote a value"
	return faultlist.Transient(fmt.Errorf(unreadable, exit))
}

var (
	// keyReportFrame matches the parts of the report on keys that say nothing of them.
	keyReportFrame = regexp.MustCompile(`(?ms)\A.*?^Group \d+: FAILED$|^Recovery failed because.*|^ *(- )?\| `)
	privateKey     = regexp.MustCompile(`(?i)AGE-SECRET-KEY-\S+`)
)

// keysTried gives each key that the file names, with why it did not work.
func keysTried(report string) string {
	report = keyReportFrame.ReplaceAllString(report, "")
	report = strings.ReplaceAll(report, ": FAILED", ":")
	report = privateKey.ReplaceAllString(report, "(hidden)")
	oneLine := strings.Join(strings.Fields(report), " ")
	return fmt.Sprintf("%.*s", maxCause, oneLine)
}
