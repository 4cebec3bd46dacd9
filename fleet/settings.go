package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/k8s/secret"
)

// settings say how to reach one member, or in err why that is not known.
type settings struct {
	server  string // without any user and password
	cluster *api.Cluster
	config  *rest.Config
	expires time.Time
	scope   scope
	err     error
	digest  settingsDigest
}

// settingsDigest is equal for settings that send the same requests to the same place.
type settingsDigest [sha256.Size]byte

func invalidSettings(err error) *settings {
	return &settings{err: err, digest: sha256.Sum256([]byte(err.Error()))}
}

// newSettings reads and stamps the files that the entries name, so that rotating one gives other settings.
func newSettings(cluster *api.Cluster, user *api.AuthInfo, stamps filewatch.Stamps) *settings {
	s := &settings{cluster: cluster}
	if err := s.resolve(cluster.DeepCopy(), user.DeepCopy(), stamps); err != nil {
		s = invalidSettings(err)
	}
	s.server = withoutUser(cluster.Server)
	return s
}

// withoutUser returns an address as it may be shown. The user goes too, since it may be a token.
func withoutUser(address string) string {
	if !strings.Contains(address, "@") || hasAtOnlyInPath(address) {
		return address
	}
	return secret.WithoutCredentials(address)
}

// hasAtOnlyInPath tells https://gateway.example:6443/me@corp from https://me:6443/word@gateway.example, whose password
// has a slash. net/url reads the two alike, so this goes by whether the host is a domain name or an IP address.
func hasAtOnlyInPath(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User != nil || parsed.Port() == "" || strings.ContainsAny(address, "?#") {
		return false
	}
	return strings.ContainsAny(parsed.Hostname(), ".:") || parsed.Hostname() == "localhost"
}

// checkAddresses comes before client-go's checks, whose messages quote a password with the rest.
func checkAddresses(cluster *api.Cluster) error {
	const advice = "is no valid address; in a password, write / ? # and % as %2F %3F %23 and %25"
	if cluster.Server == "" {
		return errors.New("its cluster has no server")
	}
	if shown := withoutUser(cluster.Server); shown != cluster.Server {
		address, _, err := rest.DefaultServerURL(cluster.Server, "", schema.GroupVersion{}, true)
		if err != nil || address.User == nil {
			return fmt.Errorf("its server %s %s", shown, advice)
		}
	}
	if shown := withoutUser(cluster.ProxyURL); shown != cluster.ProxyURL {
		address, err := url.Parse(cluster.ProxyURL)
		if err != nil || address.User == nil || !slices.Contains([]string{"http", "https", "socks5"}, address.Scheme) {
			return fmt.Errorf("its proxy-url %s %s", shown, advice)
		}
	}
	return nil
}

// resolve fills in the config, the expiry and the digest. It changes the entries.
func (s *settings) resolve(cluster *api.Cluster, user *api.AuthInfo, stamps filewatch.Stamps) error {
	if err := checkAddresses(cluster); err != nil {
		return err
	}
	if err := inlineFiles(cluster, user, stamps); err != nil {
		return err
	}
	const name = "member"
	config, err := clientcmd.NewNonInteractiveClientConfig(api.Config{
		Clusters:  map[string]*api.Cluster{name: cluster},
		AuthInfos: map[string]*api.AuthInfo{name: user},
		Contexts:  map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
	}, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), " for "+name, ""))
	}
	config.UserAgent = "fleetdeck"
	config.AuthConfigPersister = noPersister{}
	s.config = config
	s.expires = credentialExpiry(config)

	// Tools such as minikube keep a timestamp in the extensions, which is no reason to reconnect.
	cluster.Extensions = nil
	user.Extensions = nil
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	if err := errors.Join(encoder.Encode(cluster), encoder.Encode(user)); err != nil {
		return err
	}
	// The one extension that a plugin gets may tell it which cluster behind an address is meant.
	if plugin := config.ExecProvider; plugin != nil && plugin.ProvideClusterInfo {
		if err := encoder.Encode(plugin.Config); err != nil {
			return err
		}
	}
	s.digest = settingsDigest(hash.Sum(nil))
	return nil
}

// inlineFiles replaces each path in the entries with the content of its file.
func inlineFiles(cluster *api.Cluster, user *api.AuthInfo, stamps filewatch.Stamps) error {
	var token []byte
	if user.ClientCertificate == "" && len(user.ClientCertificateData) == 0 {
		user.ClientKey = "" // kubectl does not read a key that has no certificate
	}
	for _, file := range []struct {
		key     string
		path    *string
		content *[]byte
	}{
		{key: "certificate-authority", path: &cluster.CertificateAuthority, content: &cluster.CertificateAuthorityData},
		{key: "client-certificate", path: &user.ClientCertificate, content: &user.ClientCertificateData},
		{key: "client-key", path: &user.ClientKey, content: &user.ClientKeyData},
		{key: "tokenFile", path: &user.TokenFile, content: &token},
	} {
		if *file.path != "" && len(*file.content) == 0 {
			stamps.Add(*file.path)
			content, err := os.ReadFile(*file.path)
			if err == nil {
				content, err = textfile.Decode(content)
			}
			hasFallback := file.content == &token && user.Token != "" // as in kubectl
			if err != nil && !hasFallback {
				return fmt.Errorf("%s %s: %w", file.key, *file.path, textfile.Cause(err))
			}
			*file.content = content
		}
		*file.path = ""
	}
	user.Token = cmp.Or(strings.TrimSpace(string(token)), user.Token)
	return nil
}

// equal reports whether a connection that was made with s is also right for other.
func (s *settings) equal(other *settings) bool {
	return s.digest == other.digest && s.scope.equal(other.scope)
}

// isRotationOf reports whether s has other credentials than old, for the same server and with the same plugin, if any.
func (s *settings) isRotationOf(old *settings) bool {
	if s.err != nil || s.digest == old.digest || s.address() != old.address() {
		return false
	}
	if old.hasCredentials() && !s.hasCredentials() {
		return false // as while a token file is being written
	}
	return reflect.DeepEqual(s.config.ExecProvider, old.config.ExecProvider)
}

func (s *settings) hasCredentials() bool {
	c := s.config
	return c.BearerToken != "" || c.Username != "" || len(c.CertData) > 0 || c.ExecProvider != nil || c.AuthProvider != nil
}

// within returns a copy of the settings that is for a part of the cluster.
func (s *settings) within(part scope) *settings {
	narrowed := *s
	narrowed.scope = part
	return &narrowed
}

// restConfig returns a copy of the config. A user to impersonate takes the place of the kubeconfig's.
func (s *settings) restConfig(impersonate rest.ImpersonationConfig) *rest.Config {
	own := *s.config
	own.ExecProvider = own.ExecProvider.DeepCopy() // CopyConfig writes to it
	config := rest.CopyConfig(&own)
	if impersonate.UserName != "" {
		config.Impersonate = impersonate
	}
	return config
}

// address describes the way to the server. It stands in for a cluster's identity when kube-system cannot be read.
func (s *settings) address() string {
	address := strings.TrimSuffix(s.server, "/")
	if s.cluster.TLSServerName != "" {
		address += " as " + s.cluster.TLSServerName
	}
	if proxy, err := url.Parse(s.cluster.ProxyURL); err == nil && proxy.Host != "" {
		address += " through " + proxy.Host
	}
	return address
}
