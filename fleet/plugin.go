package fleet

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/base/child"
	"fleetdeck/internal/k8s/kube"
)

// pluginsAtOnce keeps hundreds of contexts from starting hundreds of programs.
const pluginsAtOnce = 6

// plugin runs one credential plugin for all members that would run it alike. client-go's
// own runner cannot be cancelled, has no limit, and writes to the terminal.
type plugin struct {
	fleet   *Fleet
	config  *api.ExecConfig
	cluster *authentication.Cluster

	turn    chan struct{}
	current atomic.Pointer[credential]
}

// credential is the result of one run, good or bad.
type credential struct {
	token       string
	certificate *tls.Certificate
	err         error
	failures    int
	obtained    time.Time
	// until is when to run the plugin again; zero for never.
	until time.Time
}

type signInError struct{ error }

// pluginFor is called under the fleet's lock.
func (f *Fleet) pluginFor(config *rest.Config) *plugin {
	if config == nil || config.ExecProvider == nil || config.BearerToken != "" || len(config.CertData) > 0 || config.Username != "" {
		return nil
	}
	p := &plugin{fleet: f, config: config.ExecProvider, turn: make(chan struct{}, 1)}
	if cluster, err := rest.ConfigToExecCluster(config); err == nil && p.config.ProvideClusterInfo {
		p.cluster = &authentication.Cluster{}
		_ = authentication.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, p.cluster, nil) // it only copies
	}
	id := string(kube.JSON(p.config)) + string(kube.JSON(p.cluster))
	if f.plugins[id] == nil {
		f.plugins[id] = p
	}
	return f.plugins[id]
}

func (p *plugin) credential(ctx context.Context) (*credential, error) {
	fresh := func(c *credential) bool { return c != nil && (c.until.IsZero() || time.Now().Before(c.until)) }
	if c := p.current.Load(); fresh(c) {
		return c, c.err
	}
	for _, gate := range []chan struct{}{p.turn, p.fleet.signingIn} {
		select {
		case gate <- struct{}{}:
			defer func() { <-gate }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if c := p.current.Load(); fresh(c) {
			return c, c.err
		}
	}
	c := p.runUnattended(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if old := p.current.Load(); c.err != nil {
		if c.failures = 1; old != nil {
			c.failures += old.failures
		}
		// Some plugins open a browser each time they run.
		c.err, c.until = kube.Final{Err: signInError{c.err}}, time.Now().Add(kube.Backoff(c.failures, 5*time.Second, 10*time.Minute))
	}
	p.current.Store(c)
	return c, c.err
}

// distrust makes the next request run the plugin, unless that has only just happened.
func (p *plugin) distrust(c *credential) bool {
	return time.Since(c.obtained) > time.Second && (p.current.CompareAndSwap(c, nil) || p.current.Load() != c)
}

func (p *plugin) forgive() {
	if c := p.current.Load(); c != nil && c.err != nil {
		p.current.CompareAndSwap(c, nil)
	}
}

func (p *plugin) runUnattended(ctx context.Context) *credential {
	if p.config.InteractiveMode == api.AlwaysExecInteractiveMode {
		return &credential{err: fmt.Errorf("credential plugin %s needs input; sign in from the dashboard's Clusters view", p.config.Command)}
	}
	ctx, cancel := context.WithTimeout(ctx, p.fleet.options.Timeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := child.Command(ctx, p.config.Command, p.config.Args...)
	cmd.Stderr = &stderr
	c := p.run(cmd, false)
	if c.err != nil && ctx.Err() != nil {
		c.err = fmt.Errorf("credential plugin %s did not finish within %s", p.config.Command, p.fleet.options.Timeout)
	}
	if said := strings.TrimSpace(stderr.String()); c.err != nil && said != "" {
		c.err = fmt.Errorf("%w: %s", c.err, said[max(0, len(said)-2000):])
	}
	return c
}

func (p *plugin) run(cmd *exec.Cmd, interactive bool) *credential {
	exchange := authentication.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: p.config.APIVersion, Kind: "ExecCredential"},
		Spec:     authentication.ExecCredentialSpec{Interactive: interactive, Cluster: p.cluster},
	}
	cmd.Env = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(kube.JSON(exchange)))
	for _, variable := range p.config.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	failed := func(format string, args ...any) *credential {
		return &credential{err: fmt.Errorf("credential plugin %s %s", p.config.Command, strings.TrimSpace(fmt.Sprintf(format, args...)))}
	}
	output, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return failed("is not on PATH. %s", p.config.InstallHint)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // a browser that it started may live on
		return failed("failed (%v)", err)
	case json.Unmarshal(output, &exchange) != nil || exchange.Status == nil || exchange.Status.Token+exchange.Status.ClientKeyData == "":
		return failed("printed no ExecCredential")
	}
	c := &credential{token: exchange.Status.Token, obtained: time.Now()}
	if expiry := exchange.Status.ExpirationTimestamp; expiry != nil {
		c.until = c.obtained.Add(max(time.Until(expiry.Time)*9/10, time.Second))
	}
	if exchange.Status.ClientKeyData != "" {
		pair, err := tls.X509KeyPair([]byte(exchange.Status.ClientCertificateData), []byte(exchange.Status.ClientKeyData))
		if err != nil {
			return failed("printed a certificate and key that do not fit: %v", err)
		}
		c.certificate = &pair
	}
	return c
}

// CanSignIn reports whether the member's credentials come from a plugin.
func (m *Member) CanSignIn() bool { return m.plugin != nil }

// SignIn runs the member's credential plugin with a terminal, and has every member that shares it try again.
func (m *Member) SignIn(stdin io.Reader, stderr io.Writer) error {
	if m.plugin == nil {
		return fmt.Errorf("%s has no credential plugin", m.Name)
	}
	cmd := exec.Command(m.plugin.config.Command, m.plugin.config.Args...)
	cmd.Stdin, cmd.Stderr = stdin, stderr
	c := m.plugin.run(cmd, m.plugin.config.InteractiveMode != api.NeverExecInteractiveMode)
	if c.err == nil {
		m.plugin.current.Store(c)
		m.plugin.fleet.Refresh()
	}
	return c.err
}
