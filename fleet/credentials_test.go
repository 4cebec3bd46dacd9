package fleet_test

import (
	"encoding/base64"
	"fmt"
	"io"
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

func script(t *testing.T, body string) string {
	t.Helper()
	path := Write(t, filepath.Join(t.TempDir(), "plugin"), "#!/bin/sh\n"+body+"\n")
	Check(t, os.Chmod(path, 0o700))
	return path
}

func printToken(token string) string {
	return `echo "{\"apiVersion\":\"client.authentication.k8s.io/v1\",\"kind\":\"ExecCredential\",\"status\":{\"token\":\"` + token + `\"}}"`
}

func execUser(command string, args ...string) *api.AuthInfo {
	return &api.AuthInfo{Exec: &api.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: command, Args: args, InteractiveMode: api.IfAvailableExecInteractiveMode}}
}

func save(t *testing.T, config *api.Config) string {
	t.Helper()
	return Write(t, filepath.Join(t.TempDir(), "config"), text(t, config))
}

func jwt(expires time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expires.Unix())) + ".c2ln"
}

func TestEachFileUsesItsOwnEntries(t *testing.T) {
	t.Parallel()
	file := func(c Cluster) string {
		config := Sandbox(t).Config(sandbox.Context{Name: "kubernetes", Address: c.Address})
		config.Contexts[c.Name] = config.Contexts["kubernetes"]
		return Write(t, filepath.Join(t.TempDir(), c.Name+".yaml"), text(t, config))
	}
	borrowing := Write(t, filepath.Join(t.TempDir(), "c"), "contexts: [{name: borrows, context: {cluster: kubernetes, user: kubernetes}}]")
	snapshot := await(t, open(t, fleet.Options{}, borrowing, file(Get(t, "old")), file(Get(t, "eu"))), "borrows=ready eu=ready kubernetes@eu.yaml=ready kubernetes@old.yaml=ready old=ready")
	Check(t, Equal([]string{snapshot.Member("borrows").Version, snapshot.Member("eu").Version, snapshot.Member("old").Version}, "[v1.24.3 v1.34.3 v1.24.3]"))
}

func TestCertificatesProxiesAndServerNames(t *testing.T) {
	t.Parallel()
	eu, box := Get(t, "eu"), Sandbox(t)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", eu.Address)
		client, _, hijackErr := http.NewResponseController(w).Hijack()
		if err == nil && hijackErr == nil {
			tunnels.Add(1)
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
			_, _ = io.Copy(client, server)
		}
	}))
	t.Cleanup(proxy.Close)
	certificate, key, err := box.AdminCertificate("someone", 48*time.Hour)
	Check(t, err)
	config := box.Config(named(eu, "certificate", "plugin-certificate", "proxied", "server-name", "token", "wrong-name")...)
	config.AuthInfos["certificate"] = &api.AuthInfo{ClientCertificateData: certificate, ClientKeyData: key}
	config.AuthInfos["plugin-certificate"] = execUser("cat", Write(t, filepath.Join(t.TempDir(), "credential"),
		fmt.Sprintf(`{"status":{"clientCertificateData":%q,"clientKeyData":%q}}`, certificate, key)))
	config.AuthInfos["token"].Token = jwt(time.Unix(1_700_000_000, 0))
	config.Clusters["proxied"].ProxyURL = proxy.URL
	config.Clusters["server-name"].TLSServerName, config.Clusters["wrong-name"].TLSServerName = sandbox.ServerName, "other.invalid"
	snapshot := await(t, open(t, fleet.Options{}, save(t, config)), "certificate=ready plugin-certificate=ready proxied=ready server-name=ready token=unauthorized wrong-name=unreachable")
	Check(t, Equal(tunnels.Load(), "1"))
	Check(t, Equal(time.Until(snapshot.Member("certificate").Expires).Round(time.Hour), "48h0m0s"))
	Check(t, Equal(snapshot.Member("token").Expires.Unix(), "1700000000"))
}

func TestImpersonation(t *testing.T) {
	t.Parallel()
	member := await(t, open(t, fleet.Options{As: "nobody"}, Kubeconfig(t, Get(t, "eu").Context())), "eu=ready").Member("eu")
	_, err := kube.Client{Transport: member}.Get(t.Context(), "/api/v1/namespaces/default")
	Check(t, Contains(err, `User "nobody" cannot get`))
	Check(t, Equal(member.Identity+" "+member.RESTConfig().Impersonate.UserName, member.Server+" nobody"))
}

func TestOIDCTokensAreRefreshedAndNeverWrittenBack(t *testing.T) {
	t.Parallel()
	box, fresh := Sandbox(t), jwt(time.Now().Add(time.Hour))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"token_endpoint":"http://%s/token","access_token":"a","refresh_token":"next","id_token":%q}`, r.Host, fresh)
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
	path := save(t, config)
	await(t, open(t, fleet.Options{}, path), "eu=ready")
	after, err := os.ReadFile(path)
	Check(t, err)
	Check(t, Equal(string(after), text(t, config)))
}

func TestAPluginThatWantsInputFailsUntilSignIn(t *testing.T) {
	t.Parallel()
	box := Sandbox(t)
	config := box.Config(named(Get(t, "eu"), "asks", "hangs", "missing", "shares")...)
	asks := script(t, "echo 'Password:' >&2\nread token || exit 1\n"+printToken("$token"))
	config.AuthInfos["asks"], config.AuthInfos["shares"] = execUser(asks), execUser(asks)
	config.AuthInfos["hangs"], config.AuthInfos["missing"] = execUser("sleep", "600"), execUser("no-such-plugin")
	f := open(t, fleet.Options{Timeout: 3 * time.Second}, save(t, config))
	snapshot := await(t, f, "asks=unauthorized hangs=unauthorized missing=unauthorized shares=unauthorized")
	Check(t, Contains(snapshot.Member("asks").Cause+snapshot.Member("hangs").Cause+snapshot.Member("missing").Cause, "Password:", "did not finish within 3s", "is not on PATH"))
	Check(t, snapshot.Member("asks").SignIn(strings.NewReader(box.Token("admin")+"\n"), io.Discard))
	await(t, f, "asks=ready hangs=unauthorized missing=unauthorized shares=ready")
}

func TestPluginsRunAFewAtATimeAndAgainWhenTheirTokenIsRejected(t *testing.T) {
	t.Parallel()
	box, folder := Sandbox(t), t.TempDir()
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprintf("m%03d", i))
	}
	config := box.Config(named(Get(t, "eu"), names...)...)
	// Each prints a token that is rejected the first time.
	command := script(t, fmt.Sprintf("cd %s; echo + >>log; token=%s; [ -e $1 ] || token=stale; touch $1; echo - >>log\n%s", folder, box.Token("admin"), printToken("$token")))
	for _, name := range names {
		config.AuthInfos[name] = execUser(command, name)
	}
	await(t, open(t, fleet.Options{}, save(t, config)), strings.Join(names, "=ready ")+"=ready")
	log, err := os.ReadFile(filepath.Join(folder, "log"))
	Check(t, err)
	running, most := 0, 0
	for _, mark := range strings.Fields(string(log)) {
		running += map[string]int{"+": 1, "-": -1}[mark]
		most = max(most, running)
	}
	if runs := strings.Count(string(log), "+"); most > 6 || runs < 400 || runs > 600 {
		t.Errorf("%d runs, up to %d at once", runs, most)
	}
}

func TestInsideAPodItsOwnClusterIsTheMember(t *testing.T) {
	box, folder, usual := Sandbox(t), t.TempDir(), *fleet.ServiceAccount
	*fleet.ServiceAccount = folder
	t.Cleanup(func() { *fleet.ServiceAccount = usual })
	Write(t, filepath.Join(folder, "token"), box.Token("admin"))
	Write(t, filepath.Join(folder, "ca.crt"), string(box.CA()))
	host, port, err := net.SplitHostPort(Get(t, "eu").Address)
	Check(t, err)
	for name, value := range map[string]string{"HOME": folder, "KUBECONFIG": "", "KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port} {
		t.Setenv(name, value)
	}
	await(t, open(t, fleet.Options{}), "in-cluster=ready")
}
