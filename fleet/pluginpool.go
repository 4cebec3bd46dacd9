package fleet

import (
	"io"
	"maps"
	"time"

	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"

	"fleetdeck/internal/k8s/kube"
)

// maxConcurrentPlugins keeps hundreds of contexts from starting hundreds of programs.
const maxConcurrentPlugins = 6

// pluginPool holds the credential plugins of a fleet, one for all members that would run it alike.
// Its methods are called under the membership's lock.
type pluginPool struct {
	timeout  time.Duration
	slots    chan struct{}
	onSignIn func()
	byConfig map[string]*plugin

	// stdin is nil unless plugins may ask for input. terminal is the lock on it.
	stdin    io.Reader
	stderr   io.Writer
	terminal chan struct{}
	// failedOnTerminal has the commands that a terminal did not help. The lock on the terminal guards it.
	failedOnTerminal map[string]bool
}

func newPluginPool(options Options, onSignIn func()) *pluginPool {
	return &pluginPool{
		timeout:  options.Timeout,
		stdin:    options.PluginStdin,
		stderr:   options.PluginStderr,
		terminal: make(chan struct{}, 1),
		slots:    make(chan struct{}, maxConcurrentPlugins),
		onSignIn: onSignIn,
		byConfig: map[string]*plugin{},

		failedOnTerminal: map[string]bool{},
	}
}

// pluginFor returns the plugin of a config. It is nil if the config has none, or has credentials that come first.
func (p *pluginPool) pluginFor(config *rest.Config) *plugin {
	if config == nil || config.ExecProvider == nil {
		return nil
	}
	if config.BearerToken != "" || len(config.CertData) > 0 || config.Username != "" {
		return nil
	}
	var clusterInfo *authentication.Cluster
	if cluster, err := rest.ConfigToExecCluster(config); err == nil && config.ExecProvider.ProvideClusterInfo {
		clusterInfo = &authentication.Cluster{}
		_ = authentication.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, clusterInfo, nil) // it only copies
	}
	key := string(kube.JSON(config.ExecProvider)) + string(kube.JSON(clusterInfo))
	if p.byConfig[key] == nil {
		p.byConfig[key] = &plugin{pool: p, config: config.ExecProvider, cluster: clusterInfo, running: make(chan struct{}, 1)}
	}
	return p.byConfig[key]
}

func (p *pluginPool) keepOnly(inUse map[*plugin]bool) {
	maps.DeleteFunc(p.byConfig, func(_ string, held *plugin) bool { return !inUse[held] })
}

// forgetFailures lets every plugin that has failed run again at once.
func (p *pluginPool) forgetFailures() {
	for _, held := range p.byConfig {
		held.forgetFailure()
	}
}
