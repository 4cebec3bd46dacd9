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
	sections map[string]bool
	current  string
	contexts map[string]entry[api.Context]
	clusters map[string]entry[api.Cluster]
	users    map[string]entry[api.AuthInfo]
}

type entry[T any] struct {
	value *T
	err   error
}

var errNotKubeconfig = errors.New("is not a kubeconfig: it has no contexts, clusters or users")

// parseKubeconfig resolves relative paths against folder, if there is one.
func parseKubeconfig(name, folder string, text []byte) (*kubeconfig, error) {
	k := &kubeconfig{
		sections: map[string]bool{}, contexts: map[string]entry[api.Context]{},
		clusters: map[string]entry[api.Cluster]{}, users: map[string]entry[api.AuthInfo]{},
	}
	for document, fault := range yamldoc.Parse(name, text) {
		if fault != nil {
			return nil, fault
		}
		fields, _ := document.Value.(map[string]any)
		for _, section := range []string{"contexts", "clusters", "users"} {
			value, present := fields[section]
			if _, isList := value.([]any); value != nil && !isList {
				return nil, document.Child(section).Errorf("%s must be a list", section)
			}
			if present {
				k.sections[section] = true
			}
		}
		k.current = document.Child("current-context").Text()
		readEntries(document, "context", k.contexts, func(part yamldoc.Document, context *api.Context) error {
			context.Cluster, context.AuthInfo = part.Child("cluster").Text(), part.Child("user").Text()
			context.Namespace = part.Child("namespace").Text()
			return nil
		})
		readEntries(document, "cluster", k.clusters, func(part yamldoc.Document, cluster *api.Cluster) error {
			var stored apiv1.Cluster
			if err := decodeEntry(part, &stored); err != nil {
				return err
			}
			err := clientcmdlatest.Scheme.Convert(&stored, cluster, nil)
			resolvePaths(folder, clientcmd.GetClusterFileReferences(cluster))
			return err
		})
		readEntries(document, "user", k.users, func(part yamldoc.Document, user *api.AuthInfo) error {
			var stored apiv1.AuthInfo
			if err := decodeEntry(part, &stored); err != nil {
				return err
			}
			if stored.Exec != nil {
				apiv1.SetDefaults_ExecConfig(stored.Exec)
			}
			err := clientcmdlatest.Scheme.Convert(&stored, user, nil)
			resolvePaths(folder, clientcmd.GetAuthInfoFileReferences(user))
			return err
		})
	}
	if len(k.sections) == 0 {
		return nil, fmt.Errorf("%s %w", name, errNotKubeconfig)
	}
	return k, nil
}

func readEntries[T any](document yamldoc.Document, what string, into map[string]entry[T], decode func(yamldoc.Document, *T) error) {
	for _, item := range document.Child(what + "s").Items() {
		name, read := item.Child("name").Text(), entry[T]{value: new(T)}
		if name == "" {
			continue
		}
		if _, twice := into[name]; twice {
			read.err = item.Errorf("%s %q is given twice", what, name)
		} else if err := decode(item.Child(what), read.value); err != nil {
			read.err = item.Errorf("%s %q: %v", what, name, err)
		}
		into[name] = read
	}
}

func decodeEntry[T any](part yamldoc.Document, into *T) error {
	err := json.Unmarshal(kube.JSON(part.Value), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must be a %s", wrong.Field, wrong.Type.Kind())
	}
	return err
}

func resolvePaths(folder string, paths []*string) {
	for _, path := range paths {
		if folder != "" && *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(folder, *path)
		}
	}
}

// settings prefers the file's own entries, and then those of the first other file that has them, as kubectl would.
func (k *kubeconfig) settings(name string, others []*kubeconfig, stamps filewatch.Stamps) *settings {
	cluster, user, err := k.entries(name, others)
	if err != nil {
		return brokenSettings(err)
	}
	return newSettings(cluster, user, stamps)
}

func (k *kubeconfig) entries(name string, others []*kubeconfig) (*api.Cluster, *api.AuthInfo, error) {
	context := k.contexts[name]
	if context.err != nil {
		return nil, nil, context.err
	}
	cluster, err := find(k, others, "cluster", context.value.Cluster, func(k *kubeconfig) map[string]entry[api.Cluster] { return k.clusters })
	if err != nil || strings.TrimSpace(context.value.AuthInfo) == "" {
		return cluster, &api.AuthInfo{}, err
	}
	user, err := find(k, others, "user", context.value.AuthInfo, func(k *kubeconfig) map[string]entry[api.AuthInfo] { return k.users })
	return cluster, user, err
}

func find[T any](own *kubeconfig, others []*kubeconfig, what, name string, section func(*kubeconfig) map[string]entry[T]) (*T, error) {
	if found, ok := section(own)[name]; ok {
		return found.value, found.err
	}
	for _, other := range others {
		if found, ok := section(other)[name]; ok {
			return found.value, found.err
		}
	}
	return nil, fmt.Errorf("its %s %q is not defined in any kubeconfig", what, name)
}
