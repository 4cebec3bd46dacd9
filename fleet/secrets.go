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

// secretFormat is one way in which tools keep members in Secrets.
type secretFormat struct {
	// query makes the server send only Secrets of this format.
	query url.Values
	// fetch is for a query that cannot be exact: only metadata is watched, and the Secrets that it accepts are read.
	fetch   func(*corev1.Secret) bool
	members func(*hubReader, *corev1.Secret) map[string]*settings
}

const clusterAPIName = "cluster.x-k8s.io/cluster-name"

func (h *hubSource) formats() []secretFormat {
	ofType := func(name string) url.Values { return url.Values{"fieldSelector": {"type=" + name}} }
	formats := []secretFormat{
		{query: ofType("solo.io/kubeconfig"), members: func(r *hubReader, secret *corev1.Secret) map[string]*settings {
			if secret.Data["kubeconfig"] != nil { // skv2; solo-kit names the key for the member
				return r.under(secret.Name, secret, "kubeconfig")
			}
			return r.eachKey(secret)
		}},
		{
			// The cluster's certificate authorities have the same type, and their keys are none of our business.
			query: ofType("cluster.x-k8s.io/secret"),
			fetch: func(secret *corev1.Secret) bool {
				return strings.HasSuffix(secret.Name, "-kubeconfig") && secret.Name != secret.Labels[clusterAPIName]+"-user-kubeconfig"
			},
			members: func(r *hubReader, secret *corev1.Secret) map[string]*settings {
				return r.under(cmp.Or(secret.Labels[clusterAPIName], strings.TrimSuffix(secret.Name, "-kubeconfig")), secret, "value")
			},
		},
		{query: kube.Labelled("argocd.argoproj.io/secret-type=cluster"), members: (*hubReader).argo},
		{query: kube.Labelled("istio/multiCluster=true"), members: (*hubReader).eachKey},
		{query: kube.Labelled("sigs.k8s.io/multicluster-runtime-kubeconfig=true"), members: func(r *hubReader, secret *corev1.Secret) map[string]*settings {
			return r.under(secret.Name, secret, "kubeconfig")
		}},
	}
	if h.Selector == "" {
		return formats
	}
	return append(formats, secretFormat{query: kube.Labelled(h.Selector), members: func(r *hubReader, secret *corev1.Secret) map[string]*settings {
		usual := []string{"value", "value.yaml", "config", "kubeconfig"}
		first := slices.IndexFunc(usual, func(key string) bool { return secret.Data[key] != nil })
		return r.under(secret.Name, secret, cmp.Or(h.Key, usual[max(first, 0)]))
	}})
}

func (r *hubReader) eachKey(secret *corev1.Secret) map[string]*settings {
	if len(secret.Data) == 0 {
		return map[string]*settings{secret.Name: brokenSettings(errors.New("its Secret is empty"))}
	}
	members := map[string]*settings{}
	for key := range secret.Data {
		maps.Copy(members, r.under(key, secret, key))
	}
	return members
}

func (r *hubReader) under(name string, secret *corev1.Secret, key string) map[string]*settings {
	cluster, user, err := currentEntries(key, secret.Data[key])
	return map[string]*settings{name: r.trusted(cluster, user, err)}
}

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
	if _, found := config.contexts[config.current]; found {
		return config.entries(config.current, nil)
	}
	if len(config.contexts) != 1 {
		return nil, nil, fmt.Errorf("its kubeconfig has %d contexts, and no current-context among them", len(config.contexts))
	}
	return config.entries(slices.Collect(maps.Keys(config.contexts))[0], nil)
}

// trusted keeps whoever can write a Secret on the hub from running a program here, or having a file sent to their server.
func (r *hubReader) trusted(cluster *api.Cluster, user *api.AuthInfo, err error) *settings {
	if err != nil {
		return brokenSettings(err)
	}
	namesFile := cluster.CertificateAuthority+user.ClientCertificate+user.ClientKey+user.TokenFile != ""
	switch {
	case (user.Exec != nil || user.AuthProvider != nil) && !r.AllowExec:
		return brokenSettings(errors.New("its kubeconfig has exec or auth-provider, which is not run; set allowExec on the hub if you trust all who can write its Secrets"))
	case namesFile && !r.AllowFiles:
		return brokenSettings(errors.New("its kubeconfig names a file, which is not read; set allowFiles on the hub if you trust all who can write its Secrets"))
	}
	return newSettings(cluster, user, filewatch.Stamps{})
}

type argoConfig struct {
	BearerToken, Username, Password, ProxyURL string
	TLSClientConfig                           struct {
		Insecure                  bool
		ServerName                string
		CAData, CertData, KeyData []byte
	}
	ExecProviderConfig *struct {
		Command, APIVersion, InstallHint string
		Args                             []string
		Env                              map[string]string
	}
	AWSAuthConfig *struct{ ClusterName, RoleARN, Profile string }
}

func (r *hubReader) argo(secret *corev1.Secret) map[string]*settings {
	name, server := cmp.Or(strings.TrimSpace(string(secret.Data["name"])), secret.Name), strings.TrimSpace(string(secret.Data["server"]))
	if strings.TrimSuffix(server, "/") == "https://kubernetes.default.svc" {
		if r.Outside {
			return nil
		}
		return map[string]*settings{name: r.hub.settings}
	}
	var c argoConfig
	var err error
	if content := secret.Data["config"]; len(content) > 0 && json.Unmarshal(content, &c) != nil {
		err = errors.New("key config of its Secret is not the JSON that Argo CD writes")
	}
	tls := c.TLSClientConfig
	cluster := &api.Cluster{Server: server, InsecureSkipTLSVerify: tls.Insecure, TLSServerName: tls.ServerName, ProxyURL: c.ProxyURL}
	if !tls.Insecure {
		cluster.CertificateAuthorityData = tls.CAData
	}
	user := &api.AuthInfo{Token: c.BearerToken, Username: c.Username, Password: c.Password, ClientCertificateData: tls.CertData, ClientKeyData: tls.KeyData, Exec: c.exec()}
	return map[string]*settings{name: r.trusted(cluster, user, err)}
}

func (c *argoConfig) exec() *api.ExecConfig {
	exec := &api.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", InteractiveMode: api.IfAvailableExecInteractiveMode}
	switch aws, provider := c.AWSAuthConfig, c.ExecProviderConfig; {
	case provider != nil:
		exec.Command, exec.Args, exec.InstallHint, exec.APIVersion = provider.Command, provider.Args, provider.InstallHint, cmp.Or(provider.APIVersion, exec.APIVersion)
		for _, name := range slices.Sorted(maps.Keys(provider.Env)) {
			exec.Env = append(exec.Env, api.ExecEnvVar{Name: name, Value: provider.Env[name]})
		}
	case aws != nil:
		exec.Command, exec.Args = "aws", []string{"eks", "get-token", "--output=json", "--cluster-name=" + aws.ClusterName}
		if aws.RoleARN != "" {
			exec.Args = append(exec.Args, "--role-arn="+aws.RoleARN)
		}
		if aws.Profile != "" {
			exec.Args = append(exec.Args, "--profile="+aws.Profile)
		}
	default:
		return nil
	}
	return exec
}
