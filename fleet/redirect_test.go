package fleet_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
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

// postConfigMap sends the create of a ConfigMap through a member.
func postConfigMap(t *testing.T, member *fleet.Member, space Space, name string, query url.Values) error {
	_, err := kube.Client{Transport: member, Writable: true}.Do(t.Context(), kube.Request{
		Method:      http.MethodPost,
		Path:        space.ConfigMap(""),
		Query:       query,
		ContentType: "application/json",
		Body:        fmt.Appendf(nil, `{"metadata":{"name":%q}}`, name),
	})
	return err
}

func TestARedirectKeepsTheMethodTheBodyAndTheDryRun(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	space := NewSpace(eu)
	for _, code := range []int{301, 302, 303, 307, 308} {
		gateway := eu.Through(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, "https://"+eu.Address+r.URL.Path, code) // without the query
		})
		member := openSettled(t, fleet.Options{}, Kubeconfig(t, gateway)).Member("eu")
		Check(t, Equal(member.Identity, identityOf(eu)))
		Check(t, postConfigMap(t, member, space, fmt.Sprint("dry-", code), url.Values{"dryRun": {"All"}}))
		Check(t, postConfigMap(t, member, space, fmt.Sprint("real-", code), nil))
	}
	Check(t, Equal(eu.Names(space.ConfigMap("")), "[real-301 real-302 real-303 real-307 real-308]"))
}

func TestNoCredentialFollowsARedirectToAnotherHost(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	box := Sandbox(t)
	var seen transcript
	other := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.add(fmt.Appendf(nil, "%d certificates, %v\n", len(r.TLS.PeerCertificates), r.Header))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	other.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	other.StartTLS()
	t.Cleanup(other.Close)
	gateway := eu.Through(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, strings.Replace(other.URL, "127.0.0.1", "localhost", 1)+r.RequestURI, http.StatusTemporaryRedirect)
	})
	certificate, key, err := box.AdminCertificate("someone", time.Hour)
	Check(t, err)
	pluginOutput := fmt.Sprintf(`{"status":{"token":"t","clientCertificateData":%q,"clientKeyData":%q}}`, certificate, key)
	config := api.NewConfig()
	for name, user := range map[string]*api.AuthInfo{
		"address":     {},
		"basic":       {Username: "someone", Password: "p"},
		"certificate": {ClientCertificateData: certificate, ClientKeyData: key},
		"plugin":      execUser("echo", pluginOutput),
		"token":       {Token: "t"},
	} {
		config.AuthInfos[name] = user
		config.Clusters[name] = &api.Cluster{Server: "https://" + gateway.Address, InsecureSkipTLSVerify: true}
		config.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
	}
	config.Clusters["address"].Server = "https://someone:p@" + gateway.Address
	snapshot := openSettled(t, fleet.Options{As: "boss", AsGroups: []string{"bosses"}}, saveConfig(t, config))
	Check(t, Equal(len(snapshot.Members), "5"))
	for _, member := range snapshot.Members {
		Check(t, Contains(member.Problem(), "unauthorized: it redirects to localhost:", "not sent to another host"))
	}
	Check(t, Contains(seen.String(), "0 certificates"))
	Check(t, Lacks(seen.String(), "1 certificates", "Authorization", "Impersonate"))
}

func TestAWriteIsNotRedirectedToAnotherCluster(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	old := Get(t, "old")
	space := NewSpace(eu, old)
	var redirects atomic.Bool
	gateway := eu.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if redirects.Load() && IsWrite(r) {
			http.Redirect(w, r, "https://"+old.Address+r.RequestURI, http.StatusTemporaryRedirect)
			return
		}
		server.ServeHTTP(w, r)
	})
	member := openSettled(t, fleet.Options{}, Kubeconfig(t, gateway)).Member("eu")
	Check(t, postConfigMap(t, member, space, "first", nil))
	redirects.Store(true)
	Check(t, Contains(postConfigMap(t, member, space, "second", nil), "leads to another cluster"))
	Check(t, Equal(old.Names(space.ConfigMap("")), "[]"))
}

func TestRedirectsThatLeadNowhereGoodAreRefused(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	var contexts []sandbox.Context
	for name, prefix := range map[string]string{"loop": "", "plain": "http://" + eu.Address} {
		gateway := eu.Through(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, prefix+r.RequestURI, http.StatusFound)
		})
		contexts = append(contexts, sandbox.Context{Name: name, Address: gateway.Address})
	}
	snapshot := openSettled(t, fleet.Options{}, Kubeconfig(t, contexts...))
	Check(t, Contains(snapshot.Member("loop").Cause, "after 10 redirects"))
	Check(t, Contains(snapshot.Member("plain").Cause, "not encrypted"))
}

func TestAPasswordInAnAddressIsNeverShown(t *testing.T) {
	t.Parallel()
	eu := Get(t, "eu")
	config := Sandbox(t).Config(contextsFor(eu, "bare", "digits", "percent", "plain", "proxy", "slash", "user")...)
	config.Clusters["bare"].Server = "me:marker@" + eu.Address
	config.Clusters["digits"].Server = "https://me:123/marker@" + eu.Address
	config.Clusters["percent"].Server = "https://me:marker%zz@" + eu.Address
	config.Clusters["plain"].Server = "https://me:marker@" + eu.Address
	config.Clusters["proxy"].ProxyURL = "http://me:marker%zz@" + eu.Address
	config.Clusters["slash"].Server = "https://me:marker/marker@" + eu.Address
	config.Clusters["user"].Server = "https://marker@" + eu.Address
	snapshot := openSettled(t, fleet.Options{}, saveConfig(t, config))
	for _, member := range snapshot.Members {
		Check(t, Contains(member.Server, eu.Address))
		Check(t, Lacks(member.Server+member.Cause+member.Identity, "marker"))
	}
	Check(t, Contains(snapshot.Member("slash").Problem(), "invalid", "%2F"))
}

func TestAnAtSignInTheServersPathIsNoPassword(t *testing.T) {
	t.Parallel()
	const prefix = "/clusters/me@example"
	gateway := Get(t, "eu").Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		http.StripPrefix(prefix, server).ServeHTTP(w, r)
	})
	config := Sandbox(t).Config(gateway)
	config.Clusters["eu"].Server += prefix
	member := openSettled(t, fleet.Options{}, saveConfig(t, config)).Member("eu")
	Check(t, Equal(member.Problem(), ""))
	Check(t, Equal(member.Server, "https://"+gateway.Address+prefix))
}
