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
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/base/child"
	"fleetdeck/internal/k8s/kube"
)

const (
	// The pauses after a failure are long, since some plugins open a browser each time they run.
	firstPluginPause = 5 * time.Second
	maxPluginPause   = 10 * time.Minute
	// minCredentialLife is how long a credential is used even if it has expired or is rejected.
	minCredentialLife = time.Second
	// maxStderrBytes is how much of the end of a plugin's messages goes into its error.
	maxStderrBytes = 2000
)

// plugin runs one credential plugin and caches its result. client-go's own
// runner cannot be cancelled, has no limit, and writes to the terminal.
type plugin struct {
	pool    *pluginPool
	config  *api.ExecConfig
	cluster *authentication.Cluster // nil unless the plugin asks for it

	running chan struct{} // a lock whose wait can be cancelled
	cached  atomic.Pointer[credential]
}

// credential is the result of one run of a plugin, or of one OIDC refresh, good or bad.
type credential struct {
	token       string
	certificate *tls.Certificate
	obtained    time.Time

	err      error
	failures int // in a row

	// renewAt is when to run the plugin again; zero for never.
	renewAt time.Time
}

// isCurrent reports whether there is a result that still stands.
func (c *credential) isCurrent() bool {
	return c != nil && (c.renewAt.IsZero() || time.Now().Before(c.renewAt))
}

// credential returns the cached result, or else runs the plugin. Callers that come at once share one run.
func (p *plugin) credential(ctx context.Context) (*credential, error) {
	// Each wait may be long, so the cache is looked at again after it.
	for _, semaphore := range []chan struct{}{p.running, p.pool.slots} {
		if cached := p.cached.Load(); cached.isCurrent() {
			return cached, cached.err
		}
		select {
		case semaphore <- struct{}{}:
			defer func() { <-semaphore }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if cached := p.cached.Load(); cached.isCurrent() {
		return cached, cached.err
	}
	result, err := p.obtain(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		result = failedCredential(err, p.cached.Load())
	}
	p.cached.Store(result)
	return result, result.err
}

// failedCredential makes an error a result that stands for a while, and for longer with each failure in a row.
func failedCredential(err error, previous *credential) *credential {
	failures := 1
	if previous != nil {
		failures += previous.failures
	}
	return &credential{
		err:      kube.Final{Err: signInError{err}},
		failures: failures,
		renewAt:  time.Now().Add(kube.Backoff(failures, firstPluginPause, maxPluginPause)),
	}
}

// discard drops a credential that a server has rejected, unless it is brand new.
// It reports whether the next request will have another.
func (p *plugin) discard(rejected *credential) bool {
	if time.Since(rejected.obtained) <= minCredentialLife {
		return false
	}
	p.cached.CompareAndSwap(rejected, nil) // another request may have replaced it already
	return true
}

func (p *plugin) forgetFailure() {
	if cached := p.cached.Load(); cached != nil && cached.err != nil {
		p.cached.CompareAndSwap(cached, nil)
	}
}

// signIn runs the plugin with a terminal and no timeout.
func (p *plugin) signIn(stdin io.Reader, stderr io.Writer) error {
	cmd := exec.Command(p.config.Command, p.config.Args...)
	cmd.Stdin = stdin
	cmd.Stderr = stderr
	result, err := p.run(cmd, p.config.InteractiveMode != api.NeverExecInteractiveMode)
	if err != nil {
		return err
	}
	p.cached.Store(result)
	p.pool.onSignIn()
	return nil
}

// obtain runs the plugin unattended if that can work, since only one at a time can have the terminal.
func (p *plugin) obtain(ctx context.Context) (*credential, error) {
	mayAsk := p.pool.stdin != nil && p.config.InteractiveMode != api.NeverExecInteractiveMode
	if p.config.InteractiveMode == api.AlwaysExecInteractiveMode {
		if !mayAsk {
			return nil, p.errorf("needs input; run the command on a terminal, or sign in from the dashboard's Clusters view")
		}
		return p.runOnTerminal(ctx)
	}
	result, mayWantInput, err := p.runUnattended(ctx)
	if err == nil || !mayAsk || !mayWantInput {
		return result, err
	}
	result, terminalErr := p.runOnTerminal(ctx)
	if terminalErr != nil {
		return nil, err // it holds the plugin's messages
	}
	return result, nil
}

// runOnTerminal has no timeout, since it waits for a person. A command that has failed there
// gets no second run for other members, or hundreds of them would fail again one at a time.
func (p *plugin) runOnTerminal(ctx context.Context) (*credential, error) {
	select {
	case p.pool.terminal <- struct{}{}:
		defer func() { <-p.pool.terminal }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	isSecondRun := p.config.InteractiveMode != api.AlwaysExecInteractiveMode
	if isSecondRun && p.pool.failedOnTerminal[p.config.Command] {
		return nil, p.errorf("has failed on the terminal before")
	}
	cmd := exec.CommandContext(ctx, p.config.Command, p.config.Args...)
	cmd.Stdin = p.pool.stdin
	cmd.Stderr = p.pool.stderr
	cmd.WaitDelay = time.Second
	result, err := p.run(cmd, true)
	p.pool.failedOnTerminal[p.config.Command] = err != nil
	return result, err
}

// runUnattended runs the plugin without a terminal, within the fleet's timeout.
// One that hangs without a word is not taken to want input.
func (p *plugin) runUnattended(ctx context.Context) (result *credential, mayWantInput bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, p.pool.timeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := child.Command(ctx, p.config.Command, p.config.Args...)
	cmd.Stderr = &stderr
	result, err = p.run(cmd, false)
	if err == nil {
		return result, false, nil
	}
	if ctx.Err() != nil {
		err = p.errorf("did not finish within %s", p.pool.timeout)
	}
	messages := strings.TrimSpace(stderr.String())
	if messages != "" {
		err = fmt.Errorf("%w: %s", err, messages[max(0, len(messages)-maxStderrBytes):])
	}
	return nil, ctx.Err() == nil || messages != "", err
}

// run passes an ExecCredential to the plugin in its environment, and reads the one that it prints as JSON or YAML.
func (p *plugin) run(cmd *exec.Cmd, interactive bool) (*credential, error) {
	input := authentication.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: p.config.APIVersion, Kind: "ExecCredential"},
		Spec:     authentication.ExecCredentialSpec{Interactive: interactive, Cluster: p.cluster},
	}
	cmd.Env = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(kube.JSON(input)))
	for _, variable := range p.config.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, p.errorf("is not on PATH. %s", p.config.InstallHint)
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) { // a browser that it started may live on
		return nil, p.errorf("failed (%v)", err)
	}
	var printed authentication.ExecCredential
	if json.Valid(output) { // the YAML parser refuses some JSON, such as "\/"
		err = json.Unmarshal(output, &printed)
	} else {
		err = yaml.Unmarshal(output, &printed)
	}
	status := printed.Status
	if err != nil || status == nil || status.Token+status.ClientKeyData == "" {
		return nil, p.errorf("printed no ExecCredential")
	}
	result := &credential{token: status.Token, obtained: time.Now()}
	if status.ExpirationTimestamp != nil {
		mostOfItsLife := time.Until(status.ExpirationTimestamp.Time) * 9 / 10
		result.renewAt = result.obtained.Add(max(mostOfItsLife, minCredentialLife))
	}
	if status.ClientKeyData != "" {
		pair, err := tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
		if err != nil {
			return nil, p.errorf("printed a certificate and key that do not fit: %v", err)
		}
		result.certificate = &pair
	}
	return result, nil
}

func (p *plugin) errorf(format string, args ...any) error {
	return fmt.Errorf("credential plugin %s %s", p.config.Command, strings.TrimSpace(fmt.Sprintf(format, args...)))
}
