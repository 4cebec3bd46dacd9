package manifest

import (
	"bytes"
	"path/filepath"
	"sync"

	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
)

// observedFiles takes in the files of one build. It decrypts them, holds them
// to our limits, and keeps what is needed to explain a failed build without a secret.
type observedFiles struct {
	onRead func(string)
	budget *yamldoc.Budget
	// decrypt is that of the request.
	decrypt func(path string, raw []byte) (plain []byte, wasEncrypted bool, err error)
	// remotes names the files of remote bases.
	remotes *remotes
	// generatorFolders are those of the kustomizations so far that have generators. One of them runs each SecretGenerator.
	generatorFolders []string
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

func newObservedFiles(request kustomizeRequest, fetcher *remotes) *observedFiles {
	return &observedFiles{
		onRead:  request.options.OnRead,
		budget:  request.inputs,
		decrypt: request.decrypt,
		remotes: fetcher,
		sources: map[string]sourceKind{},
	}
}

// read takes a real path. The caller reports it to onRead.
func (o *observedFiles) read(path string) ([]byte, error) {
	if o.overLimit != nil {
		return nil, o.overLimit
	}
	raw, err := textfile.ReadBytes(path, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return o.accept(path, raw)
}

// accept returns the content of a local or remote file as kustomize is to see it.
func (o *observedFiles) accept(path string, raw []byte) ([]byte, error) {
	raw, wasEncrypted, err := o.decrypt(o.remotes.withAddresses(path), raw)
	if err != nil {
		o.refusals = append(o.refusals, err)
		return nil, err
	}
	source := o.sources[path]
	if source == envFile {
		o.refusals = append(o.refusals, checkEnvFile(path, raw)...)
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		text = raw // it may be a generator's input, which can be anything
	}
	o.remember(kustomizeInput{path: path, text: text, isSecret: source != notASource || wasEncrypted})
	isYAML := isManifestName(path) || isKustomization(filepath.Base(path))
	o.inspect(path, text, isYAML && source == notASource)
	if o.overLimit != nil {
		return nil, o.overLimit
	}
	if isUTF16 := bytes.IndexByte(raw, 0) >= 0; isUTF16 && isYAML {
		return text, nil
	}
	return raw, nil // unchanged, since generators hash it
}

// acceptOutput takes what helm has made of a chart. It may hold decrypted values, so decrypt must not take it for a plain file.
func (o *observedFiles) acceptOutput(name string, text []byte) error {
	o.remember(kustomizeInput{path: name, text: text})
	o.inspect(name, text, false)
	return o.overLimit
}

// inspect holds a file to the limits, whatever its name: kustomize takes a resource or a patch from any.
func (o *observedFiles) inspect(path string, text []byte, mustParse bool) {
	for document, fault := range o.budget.Parse(path, text) {
		switch {
		case fault == nil:
			o.inspectDocument(document)
		case fault.ExceedsLimit():
			o.overLimit = fault
			return
		case mustParse && len(o.hints) < maxHints:
			o.hints = append(o.hints, explainIfTemplate(fault))
		}
	}
}

// maxHints is how many errors of single files precede the message of kustomize.
const maxHints = 20

// inspectDocument looks for the settings of a generator.
func (o *observedFiles) inspectDocument(document yamldoc.Document) {
	switch document.Child("kind").Text() {
	case "SecretGenerator":
		o.addGenerator(secretGenerator{Document: document, folders: o.generatorFolders})
	case chartGeneratorKind:
		const hint = "a %s is not run; list its chart under helmCharts, and give the bundle `kustomize: {helm: true}`"
		o.hints = append(o.hints, document.Errorf(hint, chartGeneratorKind))
	}
}

func (o *observedFiles) addGenerator(generator secretGenerator) {
	o.hints = append(o.hints, generator.check()...)
	o.addSources(generator)
}

func (o *observedFiles) addSources(generator secretGenerator) {
	for source, kind := range generator.sources() {
		o.sources[source] = max(o.sources[source], kind)
	}
}

// inspectKustomization is for after read. It notes the files that will go into Secrets, and holds inline YAML to the limits.
func (o *observedFiles) inspectKustomization(owner *kustomization) error {
	document := owner.document()
	for _, entry := range document.Child("secretGenerator").Items() {
		o.addGenerator(secretGenerator{Document: entry, folders: []string{owner.folder}})
	}
	if len(document.Child("generators").Items()) > 0 {
		o.generatorFolders = append(o.generatorFolders, owner.folder)
	}
	for _, inline := range inlineTextsOf(document) {
		for inner, fault := range o.budget.Parse(owner.path, []byte(inline.Text())) {
			switch {
			case fault != nil && fault.ExceedsLimit():
				o.overLimit = inline.Errorf("%s", fault.Message)
				return o.overLimit
			case fault == nil && inner.Child("kind").Text() == "SecretGenerator":
				o.addSources(secretGenerator{Document: inner, folders: o.generatorFolders})
			}
		}
	}
	return nil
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

func (o *observedFiles) remember(input kustomizeInput) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.files = append(o.files, input)
}

// scrub takes all that may be secret in the files so far out of a message of kustomize.
func (o *observedFiles) scrub(message string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return scrubKustomizeMessage(message, o.files)
}
