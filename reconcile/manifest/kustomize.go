package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// kustomizeLock is held for each build, since kustomize keeps global state.
var kustomizeLock sync.Mutex

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// kustomizeResult is the output of a build, or its errors.
type kustomizeResult struct {
	text   []byte
	faults []error
}

// kustomize builds a folder. If ctx ends first it returns at once, and the build, which cannot be cancelled, runs on.
func kustomize(ctx context.Context, folder string, onRead func(string)) (result kustomizeResult, finished bool) {
	done := make(chan kustomizeResult, 1)
	go async.Guard(func() { done <- buildAndExplain(folder, onRead) })
	select {
	case <-ctx.Done():
		return kustomizeResult{}, false
	case result := <-done:
		return result, true
	}
}

func buildAndExplain(folder string, onRead func(string)) kustomizeResult {
	disk := &observedDisk{FileSystem: filesys.MakeFsOnDisk(), onRead: onRead}
	text, err := build(disk, folder)
	if err == nil {
		return kustomizeResult{text: text}
	}
	message := cutQuotedInput(secret.Scrub(err.Error(), disk.secrets...))
	// Our own parser's errors come first: they have the file and line that kustomize's message lacks.
	return kustomizeResult{faults: append(disk.faults, fmt.Errorf("%s: kustomize: %s", folder, message))}
}

func build(disk filesys.FileSystem, folder string) (text []byte, err error) {
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	defer func() {
		if recover() != nil {
			err = errors.New("it crashed on this input; look for a null or a misplaced list in its patches")
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // as kubectl has it
	resources, err := krusty.MakeKustomizer(options).Run(disk, realPath(folder))
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

// quotedInput matches from where a message of kustomize, Helm or their YAML parsers starts to quote its input.
var quotedInput = regexp.MustCompile(`(?s)(literal sources|invalid literal|patch from|\[patch:|in object|` +
	`from config|with config|map\[|\{"|unknown anchor|invalid map key|cannot unmarshal !!|utf8 bytes|` +
	`is not a valid key|\napiVersion:).*`)

func cutQuotedInput(message string) string {
	return quotedInput.ReplaceAllString(strings.TrimSpace(message), "$1 … (the rest is left out, as it may quote a Secret)")
}

// observedDisk is the file system that kustomize reads. It reports each path, holds each
// file to our limits, and keeps what is needed to explain a failed build.
type observedDisk struct {
	filesys.FileSystem
	onRead  func(string)
	faults  []error
	secrets []map[string]any // to take their values out of kustomize's message
}

func (d *observedDisk) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		d.onRead(path) // one that is missing may be saved next
	}
	return d.FileSystem.CleanedAbs(path)
}

func (d *observedDisk) ReadFile(path string) ([]byte, error) {
	d.onRead(path)
	if info, err := os.Stat(path); err == nil && info.Size() > textfile.MaxSize {
		return textfile.Read(path) // for its error
	}
	raw, err := d.FileSystem.ReadFile(path)
	isYAML := isManifestName(path) || isKustomization(filepath.Base(path))
	if err != nil || !isYAML {
		return raw, err
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return raw, nil // it may be a generator's input, which can be anything
	}
	if err := d.inspect(path, text); err != nil {
		return nil, err
	}
	if isUTF16 := bytes.IndexByte(raw, 0) >= 0; isUTF16 {
		return text, nil
	}
	return raw, nil // unchanged, since generators hash it
}

// inspect keeps the Secrets and the syntax errors of a file. It fails only if the file exceeds a limit.
func (d *observedDisk) inspect(path string, text []byte) error {
	for document, fault := range yamldoc.Parse(path, text) {
		if content, _ := document.Value.(map[string]any); secret.Is(content) {
			d.secrets = append(d.secrets, content)
		}
		if fault == nil {
			continue
		}
		d.faults = append(d.faults, explainIfTemplate(fault))
		if fault.ExceedsLimit() {
			return fault
		}
	}
	return nil
}
