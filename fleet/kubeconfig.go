package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	clientcmdlatest "k8s.io/client-go/tools/clientcmd/api/latest"
	apiv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/kube"
)

// kubeconfig is one parsed file. Its entries are decoded one by one, unlike in
// client-go, so that a broken entry costs only the contexts that use it.
type kubeconfig struct {
	sections       map[string]bool // which of contexts, clusters and users it has, even if empty
	currentContext string
	contexts       map[string]entry[api.Context]
	clusters       map[string]entry[api.Cluster]
	users          map[string]entry[api.AuthInfo]
}

// entry is a context, cluster or user, or the reason why it cannot be used.
type entry[T any] struct {
	value *T
	err   error
}

var errNotKubeconfig = errors.New("is not a kubeconfig: it has no contexts, clusters or users")

// parseKubeconfig parses a text, which its errors call name. It resolves relative paths against folder, if there is one.
func parseKubeconfig(name, folder string, text []byte) (*kubeconfig, error) {
	k := &kubeconfig{
		sections: map[string]bool{}, contexts: map[string]entry[api.Context]{},
		clusters: map[string]entry[api.Cluster]{}, users: map[string]entry[api.AuthInfo]{},
	}
	for document, fault := range yamldoc.ParseLastKeyWins(name, text) {
		if fault != nil {
			return nil, fault
		}
		if err := k.addDocument(document, folder); err != nil {
			return nil, err
		}
	}
	if len(k.sections) == 0 {
		return nil, fmt.Errorf("%s %w", name, errNotKubeconfig)
	}
	return k, nil
}

func (k *kubeconfig) addDocument(document yamldoc.Document, folder string) error {
	content, _ := document.Value.(map[string]any)
	for _, section := range []string{"contexts", "clusters", "users"} {
		value, present := content[section]
		if _, isList := value.([]any); value != nil && !isList {
			return document.Child(section).Errorf("%s must be a list", section)
		}
		if present {
			k.sections[section] = true
		}
	}
	k.currentContext = document.Child("current-context").Text()
	decoder := entryDecoder{folder: folder}
	readEntries(document, "context", k.contexts, decoder.context)
	readEntries(document, "cluster", k.clusters, decoder.cluster)
	readEntries(document, "user", k.users, decoder.user)
	return nil
}

// readEntries decodes the section that lists one kind of entry: "context", "cluster" or "user".
func readEntries[T any](
	document yamldoc.Document, kind string, into map[string]entry[T], decode func(yamldoc.Document, *T) error,
) {
	for _, item := range document.Child(kind + "s").Items() {
		name := item.Child("name").Text()
		if name == "" {
			continue
		}
		read := entry[T]{value: new(T)}
		if _, twice := into[name]; twice {
			read.err = item.Errorf("%s %q is given twice", kind, name)
		} else if err := decode(item.Child(kind), read.value); err != nil {
			read.err = item.Errorf("%s %q: %v", kind, name, err)
		}
		into[name] = read
	}
}

// entryDecoder turns the entries of a kubeconfig in a folder into client-go's types.
type entryDecoder struct{ folder string }

func (entryDecoder) context(part yamldoc.Document, into *api.Context) error {
	into.Cluster = part.Child("cluster").Text()
	into.AuthInfo = part.Child("user").Text()
	into.Namespace = part.Child("namespace").Text()
	return nil
}

func (d entryDecoder) cluster(part yamldoc.Document, into *api.Cluster) error {
	var stored apiv1.Cluster
	if err := decodeEntry(part, &stored); err != nil {
		return err
	}
	err := clientcmdlatest.Scheme.Convert(&stored, into, nil)
	d.resolvePaths(clientcmd.GetClusterFileReferences(into))
	return err
}

func (d entryDecoder) user(part yamldoc.Document, into *api.AuthInfo) error {
	var stored apiv1.AuthInfo
	if err := decodeEntry(part, &stored); err != nil {
		return err
	}
	if stored.Exec != nil {
		apiv1.SetDefaults_ExecConfig(stored.Exec)
	}
	err := clientcmdlatest.Scheme.Convert(&stored, into, nil)
	d.resolvePaths(clientcmd.GetAuthInfoFileReferences(into))
	return err
}

func (d entryDecoder) resolvePaths(paths []*string) {
	for _, path := range paths {
		if d.folder != "" && *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(d.folder, *path)
		}
	}
}

func decodeEntry[T any](part yamldoc.Document, into *T) error {
	err := json.Unmarshal(kube.JSON(part.Value), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must be a %s", wrong.Field, wrong.Type.Kind())
	}
	return err
}

// settingsOf returns the settings of a context.
func (k *kubeconfig) settingsOf(contextName string, others []*kubeconfig, stamps filewatch.Stamps) *settings {
	cluster, user, err := k.entriesOf(contextName, others)
	if err != nil {
		return invalidSettings(err)
	}
	return newSettings(cluster, user, stamps)
}

// entriesOf returns the cluster and the user of a context. As kubectl would, it prefers
// the file's own entries, and then those of the first other file that has them.
func (k *kubeconfig) entriesOf(contextName string, others []*kubeconfig) (*api.Cluster, *api.AuthInfo, error) {
	context := k.contexts[contextName]
	if context.err != nil {
		return nil, nil, context.err
	}
	clusters := func(file *kubeconfig) map[string]entry[api.Cluster] { return file.clusters }
	cluster, err := findEntry(k, others, "cluster", context.value.Cluster, clusters)
	if err != nil || strings.TrimSpace(context.value.AuthInfo) == "" {
		return cluster, &api.AuthInfo{}, err
	}
	users := func(file *kubeconfig) map[string]entry[api.AuthInfo] { return file.users }
	user, err := findEntry(k, others, "user", context.value.AuthInfo, users)
	return cluster, user, err
}

func findEntry[T any](
	own *kubeconfig, others []*kubeconfig, kind, name string, section func(*kubeconfig) map[string]entry[T],
) (*T, error) {
	if found, ok := section(own)[name]; ok {
		return found.value, found.err
	}
	for _, other := range others {
		if found, ok := section(other)[name]; ok {
			return found.value, found.err
		}
	}
	return nil, fmt.Errorf("its %s %q is not defined in any kubeconfig", kind, name)
}

// looksTruncated reports whether a section that the file had and still needs is missing.
// A file that was emptied on purpose keeps them: tools leave "contexts: null" behind.
func (k *kubeconfig) looksTruncated(old *kubeconfig) bool {
	if old.sections["contexts"] && !k.sections["contexts"] {
		return true
	}
	for _, context := range k.contexts {
		_, hadCluster := old.clusters[context.value.Cluster]
		_, hadUser := old.users[context.value.AuthInfo]
		lostClusters := hadCluster && !k.sections["clusters"]
		lostUsers := hadUser && !k.sections["users"]
		if lostClusters || lostUsers {
			return true
		}
	}
	return false
}
