package fleet_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/fleet"
	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

// writeScript saves an executable shell script, and returns its path.
func writeScript(t *testing.T, body string) string {
	t.Helper()
	path := Write(t, filepath.Join(t.TempDir(), "plugin"), "#!/bin/sh\n"+body+"\n")
	Check(t, os.Chmod(path, 0o700))
	return path
}

// printToken returns the shell command with which a credential plugin answers.
func printToken(token string) string {
	const start = `{\"apiVersion\":\"client.authentication.k8s.io/v1\",\"kind\":\"ExecCredential\",`
	return `echo "` + start + `\"status\":{\"token\":\"` + token + `\"}}"`
}

// execUser signs in through a credential plugin.
func execUser(command string, args ...string) *api.AuthInfo {
	return &api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion:      "client.authentication.k8s.io/v1",
		Command:         command,
		Args:            args,
		InteractiveMode: api.IfAvailableExecInteractiveMode,
	}}
}

func saveConfig(t *testing.T, config *api.Config) string {
	t.Helper()
	return Write(t, filepath.Join(t.TempDir(), "config"), encode(t, config))
}

// jwt returns a token that says when it expires. Its signature is not valid.
func jwt(expires time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expires.Unix())) + ".c2ln"
}

func TestEachFileUsesItsOwnEntries(t *testing.T) {
	t.Parallel()
	file := func(c Cluster) string {
		config := Sandbox(t).Config(sandbox.Context{Name: "kubernetes", Address: c.Address})
		config.Contexts[c.Name] = config.Contexts["kubernetes"]
		return Write(t, filepath.Join(t.TempDir(), c.Name+".yaml"), encode(t, config))
	}
	borrowing := Write(t, filepath.Join(t.TempDir(), "c"),
		"contexts: [{name: borrows, context: {cluster: kubernetes, user: kubernetes}}]")
	f := openLive(t, fleet.Options{}, borrowing, file(Get(t, "old")), file(Get(t, "eu")))
	snapshot := awaitStates(t, f, "borrows=ready eu=ready kubernetes@eu.yaml=ready kubernetes@old.yaml=ready old=ready")
	for member, cluster := range map[string]string{"borrows": "old", "eu": "eu", "old": "old"} {
		Check(t, Equal(snapshot.Member(member).Identity, identityOf(Get(t, cluster))))
	}

	t.Run("1.24", func(t *testing.T) {
		NeedsOldest(t)
		versions := []string{snapshot.Member("borrows").Version, snapshot.Member("eu").Version, snapshot.Member("old").Version}
		Check(t, Equal(versions, "[v1.24.3 v1.34.3 v1.24.3]"))
	})
}

// startTunnel starts an HTTP proxy that connects every client to one address, and counts them.
func startTunnel(t *testing.T, address string, tunnels *atomic.Int32) *httptest.Server {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", address)
		client, _, hijackErr := http.NewResponseController(w).Hijack()
		if err != nil || hijackErr != nil {
			return
		}
		tunnels.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	return proxy
}

func TestCertificatesProxiesAndServerNames(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	box := Sandbox(t)
	var tunnels atomic.Int32
	proxy := startTunnel(t, eu.Address, &tunnels)
	certificate, key, err := box.AdminCertificate("someone", 48*time.Hour)
	Check(t, err)
	config := box.Config(contextsFor(eu, "certificate", "plugin-certificate", "proxied", "server-name", "token", "wrong-name")...)
	config.AuthInfos["certificate"] = &api.AuthInfo{ClientCertificateData: certificate, ClientKeyData: key}
	config.AuthInfos["plugin-certificate"] = execUser("cat", Write(t, filepath.Join(t.TempDir(), "credential"),
		fmt.Sprintf(`{"status":{"clientCertificateData":%q,"clientKeyData":%q}}`, certificate, key)))
	config.AuthInfos["token"].Token = jwt(time.Unix(1_700_000_000, 0))
	config.Clusters["proxied"].ProxyURL = proxy.URL
	config.Clusters["server-name"].TLSServerName = sandbox.ServerName
	config.Clusters["wrong-name"].TLSServerName = "other.invalid"
	snapshot := awaitStates(t, openLive(t, fleet.Options{}, saveConfig(t, config)),
		"certificate=ready plugin-certificate=ready proxied=ready server-name=ready token=unauthorized wrong-name=unreachable")
	Check(t, Equal(tunnels.Load(), "1"))
	Check(t, Equal(time.Until(snapshot.Member("certificate").Expires).Round(time.Hour), "48h0m0s"))
	Check(t, Equal(snapshot.Member("token").Expires.Unix(), "1700000000"))
}

func TestImpersonation(t *testing.T) {
	t.Parallel()
	f := openLive(t, fleet.Options{As: "nobody"}, Kubeconfig(t, Get(t, "eu").Context()))
	member := awaitStates(t, f, "eu=ready").Member("eu")
	_, err := kube.Client{Transport: member}.Get(t.Context(), "/api/v1/namespaces/default")
	Check(t, Contains(err, `User "nobody" cannot get`))
	Check(t, Equal(member.Identity+" "+member.RESTConfig().Impersonate.UserName, member.Server+" nobody"))
}

func TestOIDCTokensAreRefreshedAndNeverWrittenBack(t *testing.T) {
	t.Parallel()
	box := Sandbox(t)
	fresh := jwt(time.Now().Add(time.Hour))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		const answer = `{"token_endpoint":"http://%s/token","access_token":"a","refresh_token":"next","id_token":%q}`
		_, _ = fmt.Fprintf(w, answer, r.Host, fresh)
	}))
	t.Cleanup(issuer.Close)
	// The proxy stands in for the server's own check of the issuer's signature.
	config := box.Config(Get(t, "eu").Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.Header.Set("Authorization", strings.Replace(r.Header.Get("Authorization"), fresh, box.Token("admin"), 1))
		server.ServeHTTP(w, r)
	}))
	config.AuthInfos["eu"] = &api.AuthInfo{AuthProvider: &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": issuer.URL, "client-id": "c", "refresh-token": "first", "id-token": jwt(time.Now().Add(-time.Hour)),
	}}}
	path := saveConfig(t, config)
	awaitStates(t, openLive(t, fleet.Options{}, path), "eu=ready")
	after, err := os.ReadFile(path)
	Check(t, err)
	Check(t, Equal(string(after), encode(t, config)))
}

func TestAPluginThatWantsInputFailsUntilSignIn(t *testing.T) {
	t.Parallel()
	box := Sandbox(t)
	config := box.Config(contextsFor(Get(t, "eu"), "asks", "hangs", "missing", "shares")...)
	asks := writeScript(t, "echo 'Password:' >&2\nread token || exit 1\n"+printToken("$token"))
	config.AuthInfos["asks"] = execUser(asks)
	config.AuthInfos["shares"] = execUser(asks)
	config.AuthInfos["hangs"] = execUser("sleep", "600")
	config.AuthInfos["missing"] = execUser("no-such-plugin")
	f := openLive(t, fleet.Options{Timeout: 3 * time.Second}, saveConfig(t, config))
	snapshot := awaitStates(t, f, "asks=unauthorized hangs=unauthorized missing=unauthorized shares=unauthorized")
	causes := snapshot.Member("asks").Cause + snapshot.Member("hangs").Cause + snapshot.Member("missing").Cause
	Check(t, Contains(causes, "Password:", "did not finish within 3s", "is not on PATH"))
	Check(t, snapshot.Member("asks").SignIn(strings.NewReader(box.Token("admin")+"\n"), io.Discard))
	awaitStates(t, f, "asks=ready hangs=unauthorized missing=unauthorized shares=ready")
}

func TestPluginsRunAFewAtATimeAndAgainWhenTheirTokenIsRejected(t *testing.T) {
	t.Parallel()
	box := Sandbox(t)
	folder := t.TempDir()
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprintf("m%03d", i))
	}
	config := box.Config(contextsFor(Get(t, "eu"), names...)...)
	// Each prints a token that is rejected the first time, and logs a + when it starts and a - when it ends.
	command := writeScript(t, fmt.Sprintf(`cd %s
echo + >>log
token=%s
[ -e $1 ] || token=stale
touch $1
echo - >>log
%s`, folder, box.Token("admin"), printToken("$token")))
	for _, name := range names {
		config.AuthInfos[name] = execUser(command, name)
	}
	awaitStates(t, openLive(t, fleet.Options{}, saveConfig(t, config)), strings.Join(names, "=ready ")+"=ready")
	log, err := os.ReadFile(filepath.Join(folder, "log"))
	Check(t, err)
	var running, most int
	for _, mark := range strings.Fields(string(log)) {
		running += map[string]int{"+": 1, "-": -1}[mark]
		most = max(most, running)
	}
	runs := strings.Count(string(log), "+")
	if most > 6 || runs < 400 || runs > 600 {
		t.Errorf("%d runs, up to %d at once", runs, most)
	}
}

func TestInsideAPodItsOwnClusterIsTheMember(t *testing.T) {
	box := Sandbox(t)
	folder := t.TempDir()
	usual := *fleet.ServiceAccount
	*fleet.ServiceAccount = folder
	t.Cleanup(func() { *fleet.ServiceAccount = usual })
	Write(t, filepath.Join(folder, "token"), box.Token("admin"))
	Write(t, filepath.Join(folder, "ca.crt"), string(box.CA()))
	host, port, err := net.SplitHostPort(Get(t, "eu").Address)
	Check(t, err)
	t.Setenv("HOME", folder)
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	awaitStates(t, openLive(t, fleet.Options{}), "in-cluster=ready")
}

func TestAServerThatIsNotTrustedDoesNotRunThePluginAgain(t *testing.T) {
	t.Parallel()
	box := Sandbox(t)
	log := filepath.Join(t.TempDir(), "log")
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	var handshakes atomic.Int32
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			handshakes.Add(1)
		}
	}
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	config := box.Config(sandbox.Context{Name: "untrusted", Address: untrusted.Listener.Addr().String()})
	config.AuthInfos["untrusted"] = execUser(writeScript(t, "echo run >>"+log+"\n"+printToken("t")))
	f := openLive(t, fleet.Options{}, saveConfig(t, config))
	failedAt := awaitStates(t, f, "untrusted=unreachable").Member("untrusted").Since
	// A credential is kept for its first second in any case. After that, let the member reconnect several times.
	Eventually(t, func() error { return Equal(time.Since(failedAt) > time.Second, "true") })
	handshakes.Store(0)
	Eventually(t, func() error {
		f.Refresh()
		return Equal(handshakes.Load() > 12, "true")
	})
	runs, err := os.ReadFile(log)
	Check(t, err)
	Check(t, Equal(string(runs), "run\n"))
}

func TestAPluginMayPrintJSONThatIsNoYAML(t *testing.T) {
	t.Parallel()
	box := Sandbox(t)
	config := box.Config(contextsFor(Get(t, "eu"), "escapes", "tabs")...)
	for name, output := range map[string]string{
		"escapes": `{"apiVersion":"client.authentication.k8s.io\/v1","status":{"token":%q}}`,
		"tabs":    "\t{\n\t\"status\":\t{\"token\": %q}\n}\n",
	} {
		path := Write(t, filepath.Join(t.TempDir(), name), fmt.Sprintf(output, box.Token("admin")))
		config.AuthInfos[name] = execUser("cat", path)
	}
	snapshot := openSettled(t, fleet.Options{}, saveConfig(t, config))
	Check(t, Equal(snapshot.Member("escapes").Problem()+snapshot.Member("tabs").Problem(), ""))
}
