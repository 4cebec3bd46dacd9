package manifest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// kustomizeInput is a file that a build has read.
type kustomizeInput struct {
	path string
	text []byte
	// isSecret is true if a generator makes a Secret of it.
	isSecret bool
}

// scrubKustomizeMessage takes out of a message all that may be secret in the inputs of a build.
func scrubKustomizeMessage(message string, inputs []kustomizeInput) string {
	classifier := &inputClassifier{values: &secret.Values{}}
	for _, input := range inputs {
		classifier.addFile(input)
	}
	message = hideParserQuotes(classifier.values.Scrub(message))
	if classifier.hasRemoteFile {
		return quotedObject.ReplaceAllString(message, "… (the rest is left out, as it may quote a remote file)")
	}
	return message
}

// quotedObject matches from where kustomize starts to print an object or a value.
var quotedObject = regexp.MustCompile(`(?s)(map\[|\{"|\n|for value |\[patch:).*`)

// parserQuote matches where the YAML parsers of Helm and kustomize quote their input.
var parserQuote = regexp.MustCompile("(invalid map key: |unknown anchor |anchor |, key: |cannot (?:unmarshal|decode) !!\\w+ )" +
	"(?:'[^\n]*'|`[^\n]*`|(?:map)?\\[[^\n]*)")

// hideParserQuotes covers the text that is never seen here, such as a value that a template spells out.
func hideParserQuotes(message string) string {
	return parserQuote.ReplaceAllString(message, "${1}"+secret.Hidden)
}

// inputClassifier tells what may be secret in kustomizations, resources and patches from what is not. A broken
// input can have a value anywhere, so everything is sensitive unless it is known to be something else.
type inputClassifier struct {
	values *secret.Values
	folder string // of the file at hand
	// hasRemoteFile is true if kustomize fetches a file by itself, whose content is then unknown.
	hasRemoteFile bool
}

var (
	// namingKeys have values that name a file, an object or a field. Some may hold YAML text in place of a path.
	namingKeys = strings.Fields(`apiVersion kind group version name namespace type behavior path paths op from
		resources bases components crds configurations generators transformers validators patch patches patchesStrategicMerge`)
	// publicKeys have nothing below them but what ends up openly in the objects, or chooses among them.
	publicKeys = strings.Fields(`configMapGenerator images labels commonLabels commonAnnotations namePrefix nameSuffix replicas
		target targets source vars sortOptions buildMetadata fieldSpecs nameReference varReference`)
)

func (s *inputClassifier) addFile(input kustomizeInput) {
	s.values.AddPublic(input.path)
	s.folder = filepath.Dir(input.path)
	if !input.isSecret {
		s.addText(input.text)
		return
	}
	s.values.Add(string(input.text))
	if checkEnvFile(input.path, input.text) == nil {
		for _, line := range envLinesOf(input.text) {
			s.addPair(line.key + "=" + line.value)
		}
	}
}

// addText adds the documents of a text. One that cannot be parsed is sensitive as a whole.
func (s *inputClassifier) addText(text []byte) {
	for document, fault := range yamldoc.Parse("", text) {
		if fault != nil {
			s.values.Add(string(fault.Text))
		} else {
			s.add("", document.Value)
		}
	}
}

// add adds the value of a key, which is empty at the top of a document.
func (s *inputClassifier) add(key string, value any) {
	if slices.Contains(publicKeys, key) {
		return
	}
	if key == "data" || key == "stringData" || key == "value" {
		s.values.AddTree(value)
		return
	}
	switch value := value.(type) {
	case map[string]any:
		s.addMapping(value)
	case []any:
		for _, item := range value {
			s.add(key, item)
		}
	case string:
		s.addString(key, value)
	default:
		s.values.AddTree(value)
	}
}

func (s *inputClassifier) addMapping(mapping map[string]any) {
	switch {
	case secret.Is(mapping) && mapping["kind"] != nil:
		s.values.AddSecret(mapping)
	case isOrdinaryObject(mapping):
		metadata, _ := mapping["metadata"].(map[string]any)
		s.add("kind", mapping["kind"])
		s.add("name", metadata["name"])
	default:
		for key, value := range mapping {
			s.values.AddKey(key, value)
			s.add(key, value)
		}
	}
}

// isOrdinaryObject reports whether a mapping is an object whose content a diff would show.
func isOrdinaryObject(mapping map[string]any) bool {
	kind, _ := mapping["kind"].(string)
	apiVersion, _ := mapping["apiVersion"].(string)
	isForKustomize := apiVersion == "builtin" || strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/")
	mayHoldSecrets := mapping["items"] != nil || mapping["stringData"] != nil || strings.HasPrefix(kind, "Secret")
	return kind != "" && mapping["metadata"] != nil && !isForKustomize && !mayHoldSecrets
}

func (s *inputClassifier) addString(key, text string) {
	isName := !strings.ContainsAny(text, " \n{[")
	switch {
	case key == "literals":
		s.addPair(text)
	case key == "files" || key == "envs" || key == "env":
		s.addSource(text)
	case !slices.Contains(namingKeys, key):
		s.values.Add(text)
	case strings.Contains(text, "://") && !strings.Contains(text, "\n"):
		s.hasRemoteFile = s.hasRemoteFile || isRemoteFile(text) && isManifestName(secret.WithoutCredentials(text))
		s.values.AddAddress(text)
	case isName && key != "patch":
		s.values.AddAddress(text)
	default:
		s.addText([]byte(text))
	}
}

// addPair adds KEY=value. Without a key and a value, all of it may be a value.
func (s *inputClassifier) addPair(pair string) {
	key, value, _ := strings.Cut(pair, "=")
	if strings.Trim(value, "=") == "" || !secret.IsKey(key, value) {
		s.values.Add(pair)
		return
	}
	s.values.AddPublic(key)
	s.values.Add(value)
}

// addSource adds what a generator gives as the path of a file. If there is no such file, it may be a value.
func (s *inputClassifier) addSource(source string) {
	path := pathOfFileSource(source)
	_, err := os.Stat(filepath.Join(s.folder, path))
	switch {
	case isRemoteFile(path):
		s.hasRemoteFile = true
		s.values.AddAddress(path)
		s.values.Add(path) // it may as well be a value that is an address
	case path != "" && err == nil, looksLikeFile(path):
		s.values.AddPublic(source)
	default:
		s.addPair(source)
		s.values.Add(filepath.Clean(path)) // as kustomize prints it
	}
}
