package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/k8s/kube"
)

// secretFormat is one way in which tools keep the credentials of clusters in Secrets.
type secretFormat struct {
	// query makes the server send only Secrets of this format.
	query url.Values
	// filter is for a query that cannot be exact: only metadata is watched, and the Secrets that it accepts are read.
	filter func(*corev1.Secret) bool
	// decode returns the settings of each cluster in a Secret, by name.
	decode func(secretDecoder, *corev1.Secret) map[string]*settings
	// hasClusterObject is true if each name is also that of a Cluster in the Secret's namespace.
	hasClusterObject bool
}

const (
	clusterAPINameLabel = "cluster.x-k8s.io/cluster-name"
	clusterAPISuffix    = "-kubeconfig"
	istioConfigKey      = "config"
	istioNameAnnotation = "networking.istio.io/cluster"
	// argoOwnCluster is the address by which Argo CD means the cluster that it runs in.
	argoOwnCluster = "https://kubernetes.default.svc"
)

// usualKeys are where a Secret that Hub.Selector finds may keep its kubeconfig, in the order in which to try them.
var usualKeys = []string{"value", "value.yaml", "config", "kubeconfig"}

// secretFormats lists the formats to look for on a hub. For a Secret that has two, the later one counts.
func secretFormats(hub Hub) []secretFormat {
	ofType := func(name string) url.Values { return url.Values{"fieldSelector": {"type=" + name}} }
	formats := []secretFormat{
		{query: ofType("solo.io/kubeconfig"), decode: secretDecoder.solo},
		{
			query: ofType("cluster.x-k8s.io/secret"), filter: isClusterAPIKubeconfig,
			decode: secretDecoder.clusterAPI, hasClusterObject: true,
		},
		{query: kube.Labelled("argocd.argoproj.io/secret-type=cluster"), decode: secretDecoder.argoCD},
		{query: kube.Labelled("istio/multiCluster=true"), decode: secretDecoder.istio},
		{query: kube.Labelled("sigs.k8s.io/multicluster-runtime-kubeconfig=true"), decode: secretDecoder.kubeconfigKey},
	}
	if hub.Selector != "" {
		formats = append(formats, secretFormat{query: kube.Labelled(hub.Selector), decode: secretDecoder.configuredKey})
	}
	return formats
}

// isClusterAPIKubeconfig tells a cluster's kubeconfig from the other Secrets of
// that type. Those hold the keys of certificate authorities, and must not be read.
func isClusterAPIKubeconfig(secret *corev1.Secret) bool {
	isForUsers := secret.Name == secret.Labels[clusterAPINameLabel]+"-user"+clusterAPISuffix
	return strings.HasSuffix(secret.Name, clusterAPISuffix) && !isForUsers
}

// secretDecoder turns the Secrets of one hub into settings, as far as that hub is trusted.
type secretDecoder struct {
	hub         Hub
	hubSettings *settings
}

// solo reads skv2's Secrets, which have the key "kubeconfig", and solo-kit's, which name the key for the cluster.
func (d secretDecoder) solo(secret *corev1.Secret) map[string]*settings {
	if secret.Data["kubeconfig"] != nil {
		return d.kubeconfigKey(secret)
	}
	return d.everyKey(secret)
}

func (d secretDecoder) clusterAPI(secret *corev1.Secret) map[string]*settings {
	name := cmp.Or(secret.Labels[clusterAPINameLabel], strings.TrimSuffix(secret.Name, clusterAPISuffix))
	return map[string]*settings{name: d.settingsAt(secret, "value")}
}

// kubeconfigKey reads one cluster, named as the Secret, from the key "kubeconfig".
func (d secretDecoder) kubeconfigKey(secret *corev1.Secret) map[string]*settings {
	return map[string]*settings{secret.Name: d.settingsAt(secret, "kubeconfig")}
}

// configuredKey reads one cluster, named as the Secret, from Hub.Key or else a usual key.
func (d secretDecoder) configuredKey(secret *corev1.Secret) map[string]*settings {
	usualKey := usualKeys[0]
	if i := slices.IndexFunc(usualKeys, func(key string) bool { return secret.Data[key] != nil }); i >= 0 {
		usualKey = usualKeys[i]
	}
	return map[string]*settings{secret.Name: d.settingsAt(secret, cmp.Or(d.hub.Key, usualKey))}
}

// everyKey reads a cluster from each key, named as that key.
func (d secretDecoder) everyKey(secret *corev1.Secret) map[string]*settings {
	if len(secret.Data) == 0 {
		return map[string]*settings{secret.Name: invalidSettings(errors.New("its Secret is empty"))}
	}
	byName := map[string]*settings{}
	for key := range secret.Data {
		byName[key] = d.settingsAt(secret, key)
	}
	return byName
}

// istio reads the Secrets of istioctl create-remote-secret. Each key names a cluster, except that of --type=config.
func (d secretDecoder) istio(secret *corev1.Secret) map[string]*settings {
	byName := d.everyKey(secret)
	if config := byName[istioConfigKey]; config != nil && len(byName) == 1 {
		return map[string]*settings{cmp.Or(secret.Annotations[istioNameAnnotation], secret.Name): config}
	}
	return byName
}

func (d secretDecoder) argoCD(secret *corev1.Secret) map[string]*settings {
	name := cmp.Or(strings.TrimSpace(string(secret.Data["name"])), secret.Name)
	server := strings.TrimSpace(string(secret.Data["server"]))
	if strings.TrimSuffix(server, "/") == argoOwnCluster {
		if d.hub.Outside {
			return nil
		}
		return map[string]*settings{name: d.hubSettings.within(argoScope(secret))}
	}
	var config argoConfig
	if content := secret.Data["config"]; len(content) > 0 {
		if err := json.Unmarshal(content, &config); err != nil {
			notArgo := errors.New("key config of its Secret is not the JSON that Argo CD writes")
			return map[string]*settings{name: invalidSettings(notArgo)}
		}
	}
	return map[string]*settings{name: d.settingsIfAllowed(config.cluster(server), config.user()).within(argoScope(secret))}
}

// settingsAt returns the settings of the kubeconfig under one key of a Secret.
func (d secretDecoder) settingsAt(secret *corev1.Secret, key string) *settings {
	cluster, user, err := currentEntries(key, secret.Data[key])
	if err != nil {
		return invalidSettings(err)
	}
	return d.settingsIfAllowed(cluster, user)
}

// settingsIfAllowed refuses entries that would run a program or read a file, unless the hub allows that.
// Otherwise whoever can write a Secret on the hub could run a program here, or have a file sent to their server.
func (d secretDecoder) settingsIfAllowed(cluster *api.Cluster, user *api.AuthInfo) *settings {
	runsProgram := user.Exec != nil || user.AuthProvider != nil
	namesFile := cluster.CertificateAuthority+user.ClientCertificate+user.ClientKey+user.TokenFile != ""
	switch {
	case runsProgram && !d.hub.AllowExec:
		return invalidSettings(errors.New("its kubeconfig has exec or auth-provider, which is not run; " +
			"set allowExec on the hub if you trust all who can write its Secrets"))
	case namesFile && !d.hub.AllowFiles:
		return invalidSettings(errors.New("its kubeconfig names a file, which is not read; " +
			"set allowFiles on the hub if you trust all who can write its Secrets"))
	}
	return newSettings(cluster, user, filewatch.Stamps{})
}

// currentEntries returns the cluster and the user of a kubeconfig's current context, or of its only one.
func currentEntries(key string, content []byte) (*api.Cluster, *api.AuthInfo, error) {
	if len(content) == 0 {
		return nil, nil, fmt.Errorf("its Secret has no key %q", key)
	}
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, nil, fmt.Errorf("key %s: %w", key, err)
	}
	config, err := parseKubeconfig("key "+key, "", text)
	if err != nil {
		return nil, nil, err
	}
	if _, found := config.contexts[config.currentContext]; found {
		return config.entriesOf(config.currentContext, nil)
	}
	names := slices.Collect(maps.Keys(config.contexts))
	if len(names) != 1 {
		return nil, nil, fmt.Errorf("its kubeconfig has %d contexts, and no current-context among them", len(names))
	}
	return config.entriesOf(names[0], nil)
}
