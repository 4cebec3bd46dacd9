package manifest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
)

// observedDisk is the file system that kustomize reads. It reports each path, holds the
// files to our limits, and keeps what is needed to explain a failed build without a secret.
type observedDisk struct {
	filesys.FileSystem
	onRead func(string)
	budget *yamldoc.Budget
	// decrypt is that of the request.
	decrypt func(path string, raw []byte) (plain []byte, wasEncrypted bool, err error)
	// sources are the files that the generators of Secrets have named so far, by real path.
	sources map[string]sourceKind

	// hints may explain a failed build. refusals and overLimit fail one that kustomize would let pass.
	hints     []error
	refusals  []error
	overLimit error

	// mu guards files, since any goroutine that logs during the build calls scrub.
	mu    sync.Mutex
	files []kustomizeInput
}

func newObservedDisk(request kustomizeRequest) *observedDisk {
	return &observedDisk{
		FileSystem: filesys.MakeFsOnDisk(),
		onRead:     request.options.OnRead,
		budget:     request.inputs,
		decrypt:    request.decrypt,
		sources:    map[string]sourceKind{},
	}
}

func (d *observedDisk) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		d.onRead(path) // one that is missing may be saved next
	}
	return d.FileSystem.CleanedAbs(path)
}

func (d *observedDisk) ReadFile(path string) ([]byte, error) {
	d.onRead(path)
	if d.overLimit != nil {
		return nil, d.overLimit
	}
	raw, err := textfile.ReadBytes(path, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	raw, wasEncrypted, err := d.decrypt(path, raw)
	if err != nil {
		d.refusals = append(d.refusals, err)
		return nil, err
	}
	source := d.sources[path]
	if source == envFile {
		d.refusals = append(d.refusals, checkEnvFile(path, raw)...)
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		text = raw // it may be a generator's input, which can be anything
	}
	d.remember(kustomizeInput{path: path, text: text, isSecret: source != notASource || wasEncrypted})
	isYAML := isManifestName(path) || isKustomization(filepath.Base(path))
	d.inspect(path, text, isYAML && source == notASource)
	if d.overLimit != nil {
		return nil, d.overLimit
	}
	if isUTF16 := bytes.IndexByte(raw, 0) >= 0; isUTF16 && isYAML {
		return text, nil
	}
	return raw, nil // unchanged, since generators hash it
}

// inspect holds a file to the limits, whatever its name: kustomize takes a resource or a patch from any.
func (d *observedDisk) inspect(path string, text []byte, mustParse bool) {
	for document, fault := range d.budget.Parse(path, text) {
		switch {
		case fault == nil:
			d.inspectDocument(path, document)
		case fault.ExceedsLimit():
			d.overLimit = fault
			return
		case mustParse && len(d.hints) < maxHints:
			d.hints = append(d.hints, explainIfTemplate(fault))
		}
	}
}

// maxHints is how many errors of single files precede the message of kustomize.
const maxHints = 20

func (d *observedDisk) inspectDocument(path string, document yamldoc.Document) {
	for _, generator := range secretGeneratorsIn(path, document) {
		d.hints = append(d.hints, generator.check()...)
		for source, kind := range generator.sources() {
			d.sources[source] = max(d.sources[source], kind)
		}
	}
	if !isKustomization(filepath.Base(path)) {
		return
	}
	for _, inline := range inlineTextsOf(document) {
		for _, fault := range d.budget.Parse(path, []byte(inline.Text())) {
			if fault != nil && fault.ExceedsLimit() {
				d.overLimit = errors.Join(d.overLimit, inline.Errorf("%s", fault.Message))
				return
			}
		}
	}
}

// inlineTextsOf returns the parts of a kustomization that are strings, and may hold YAML in place of a path.
func inlineTextsOf(kustomization yamldoc.Document) []yamldoc.Document {
	var texts []yamldoc.Document
	for _, section := range []string{"patchesStrategicMerge", "generators", "transformers", "validators"} {
		texts = append(texts, kustomization.Child(section).Items()...)
	}
	for _, section := range []string{"patches", "patchesJson6902"} {
		for _, entry := range kustomization.Child(section).Items() {
			texts = append(texts, entry.Child("patch"))
		}
	}
	return texts
}

func (d *observedDisk) remember(input kustomizeInput) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files = append(d.files, input)
}

// scrub takes all that may be secret in the files so far out of a message of kustomize.
func (d *observedDisk) scrub(message string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return scrubKustomizeMessage(message, d.files)
}
