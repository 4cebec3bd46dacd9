package manifest

import (
	"bytes"
	"context"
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

	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// kustomizing is held for each build, since kustomize keeps global state.
var kustomizing sync.Mutex

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

func (r *reader) readKustomization(ctx context.Context, folder string) {
	files := &noted{FileSystem: filesys.MakeFsOnDisk(), onRead: r.OnRead}
	type built struct {
		text []byte
		err  error
	}
	done := make(chan built, 1)
	go func() { // a build cannot be cancelled, but nobody has to wait for it
		text, err := build(files, folder)
		done <- built{text, err}
	}()
	select {
	case <-ctx.Done():
	case result := <-done:
		if result.err == nil {
			r.readText(folder+" (kustomize)", result.text, false)
			return
		}
		// Our own reading has the file and line that kustomize's message lacks.
		for _, fault := range files.faults {
			r.fail(fault)
		}
		r.fail(fmt.Errorf("%s: kustomize: %s", folder, withoutContent(secret.Scrub(result.err.Error(), files.secrets...))))
	}
}

func build(files filesys.FileSystem, folder string) (text []byte, err error) {
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("it crashed on this input; look for a null or a misplaced list in its patches")
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // as kubectl has it
	resources, err := krusty.MakeKustomizer(options).Run(files, realPath(folder))
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

// quotesContent finds where the messages of kustomize, Helm and their YAML parsers start to quote their input.
var quotesContent = regexp.MustCompile(`(?s)(literal sources|invalid literal|patch from|\[patch:|in object|from config|with config|map\[|\{"|unknown anchor|invalid map key|cannot unmarshal !!|utf8 bytes|is not a valid key|\napiVersion:).*`)

func withoutContent(message string) string {
	return quotesContent.ReplaceAllString(strings.TrimSpace(message), "$1 … (the rest is left out, as it may quote a Secret)")
}

// noted is the disk as kustomize sees it: each read is told of, and held to our limits.
type noted struct {
	filesys.FileSystem
	onRead  func(string)
	faults  []error
	secrets []map[string]any
}

func (n *noted) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		n.onRead(path) // one that is missing may be saved next
	}
	return n.FileSystem.CleanedAbs(path)
}

func (n *noted) ReadFile(path string) ([]byte, error) {
	n.onRead(path)
	if info, err := os.Stat(path); err == nil && info.Size() > textfile.MaxSize {
		return textfile.Read(path)
	}
	raw, err := n.FileSystem.ReadFile(path)
	if err != nil || !isManifestName(path) && !isKustomization(filepath.Base(path)) {
		return raw, err
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return raw, nil // it may be a generator's input, which can be anything
	}
	for document, fault := range yamldoc.Parse(path, text) {
		if content, _ := document.Value.(map[string]any); secret.Is(content) {
			n.secrets = append(n.secrets, content)
		}
		if fault != nil {
			if n.faults = append(n.faults, nameTemplate(fault)); strings.Contains(fault.Message, "the limit") {
				return nil, fault
			}
		}
	}
	if bytes.IndexByte(raw, 0) >= 0 { // UTF-16; all else stays as it is, since generators hash it
		return text, nil
	}
	return raw, nil
}
