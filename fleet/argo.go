package fleet

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd/api"
)

// execExtension names the extension of a cluster that its credential plugin gets.
const execExtension = "client.authentication.k8s.io/exec"

// argoConfig is the JSON under the key "config" of an Argo CD cluster Secret.
type argoConfig struct {
	BearerToken, Username, Password, ProxyURL string
	DisableCompression                        bool
	TLSClientConfig                           struct {
		Insecure                  bool
		ServerName                string
		CAData, CertData, KeyData []byte
	}
	ExecProviderConfig *struct {
		Command, APIVersion, InstallHint string
		Args                             []string
		Env                              map[string]string
		ProvideClusterInfo               bool
		Config                           json.RawMessage
	}
	AWSAuthConfig *struct{ ClusterName, RoleARN, Profile string }
}

func (c *argoConfig) cluster(server string) *api.Cluster {
	cluster := &api.Cluster{
		Server:                server,
		InsecureSkipTLSVerify: c.TLSClientConfig.Insecure,
		TLSServerName:         c.TLSClientConfig.ServerName,
		ProxyURL:              c.ProxyURL,
		DisableCompression:    c.DisableCompression,
	}
	if provider := c.ExecProviderConfig; provider != nil && provider.Config != nil {
		cluster.Extensions = map[string]runtime.Object{execExtension: &runtime.Unknown{Raw: provider.Config}}
	}
	if !c.TLSClientConfig.Insecure {
		cluster.CertificateAuthorityData = c.TLSClientConfig.CAData
	}
	return cluster
}

// user leaves out the token and the password beside a plugin. Argo CD prefers the plugin, and client-go would not.
func (c *argoConfig) user() *api.AuthInfo {
	user := &api.AuthInfo{
		ClientCertificateData: c.TLSClientConfig.CertData,
		ClientKeyData:         c.TLSClientConfig.KeyData,
		Exec:                  c.exec(),
	}
	if user.Exec == nil {
		user.Token = c.BearerToken
		user.Username = c.Username
		user.Password = c.Password
	}
	return user
}

// exec returns the credential plugin that the config implies for EKS, or else names. It is nil if there is none.
func (c *argoConfig) exec() *api.ExecConfig {
	exec := &api.ExecConfig{
		APIVersion:      "client.authentication.k8s.io/v1beta1",
		InteractiveMode: api.IfAvailableExecInteractiveMode,
	}
	provider := c.ExecProviderConfig
	aws := c.AWSAuthConfig
	switch {
	case aws != nil:
		exec.Command = "aws"
		exec.Args = []string{"eks", "get-token", "--output=json", "--cluster-name=" + aws.ClusterName}
		if aws.RoleARN != "" {
			exec.Args = append(exec.Args, "--role-arn="+aws.RoleARN)
		}
		if aws.Profile != "" {
			exec.Args = append(exec.Args, "--profile="+aws.Profile)
		}
	case provider != nil:
		exec.Command = provider.Command
		exec.Args = provider.Args
		exec.InstallHint = provider.InstallHint
		exec.ProvideClusterInfo = provider.ProvideClusterInfo
		exec.APIVersion = cmp.Or(provider.APIVersion, exec.APIVersion)
		for _, name := range slices.Sorted(maps.Keys(provider.Env)) {
			exec.Env = append(exec.Env, api.ExecEnvVar{Name: name, Value: provider.Env[name]})
		}
	default:
		return nil
	}
	return exec
}

// argoScope reads the keys "namespaces" and "clusterResources".
func argoScope(secret *corev1.Secret) scope {
	var namespaces []string
	for part := range strings.SplitSeq(string(secret.Data["namespaces"]), ",") {
		if name := strings.TrimSpace(part); name != "" {
			namespaces = append(namespaces, name)
		}
	}
	slices.Sort(namespaces)
	return scope{namespaces: slices.Compact(namespaces), clusterResources: string(secret.Data["clusterResources"]) == "true"}
}
