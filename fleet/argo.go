package fleet

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd/api"
)

// argoConfig is the JSON under the key "config" of an Argo CD cluster Secret.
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

func (c *argoConfig) cluster(server string) *api.Cluster {
	cluster := &api.Cluster{
		Server:                server,
		InsecureSkipTLSVerify: c.TLSClientConfig.Insecure,
		TLSServerName:         c.TLSClientConfig.ServerName,
		ProxyURL:              c.ProxyURL,
	}
	if !c.TLSClientConfig.Insecure {
		cluster.CertificateAuthorityData = c.TLSClientConfig.CAData
	}
	return cluster
}

func (c *argoConfig) user() *api.AuthInfo {
	return &api.AuthInfo{
		Token:                 c.BearerToken,
		Username:              c.Username,
		Password:              c.Password,
		ClientCertificateData: c.TLSClientConfig.CertData,
		ClientKeyData:         c.TLSClientConfig.KeyData,
		Exec:                  c.exec(),
	}
}

// exec returns the credential plugin that the config names or, for EKS, implies. It is nil if there is none.
func (c *argoConfig) exec() *api.ExecConfig {
	exec := &api.ExecConfig{
		APIVersion:      "client.authentication.k8s.io/v1beta1",
		InteractiveMode: api.IfAvailableExecInteractiveMode,
	}
	provider := c.ExecProviderConfig
	aws := c.AWSAuthConfig
	switch {
	case provider != nil:
		exec.Command = provider.Command
		exec.Args = provider.Args
		exec.InstallHint = provider.InstallHint
		exec.APIVersion = cmp.Or(provider.APIVersion, exec.APIVersion)
		for _, name := range slices.Sorted(maps.Keys(provider.Env)) {
			exec.Env = append(exec.Env, api.ExecEnvVar{Name: name, Value: provider.Env[name]})
		}
	case aws != nil:
		exec.Command = "aws"
		exec.Args = []string{"eks", "get-token", "--output=json", "--cluster-name=" + aws.ClusterName}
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
