package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/base/filewatch"
	"fleetdeck/internal/base/textfile"
)

// settings say how to reach one member, or in err why that is not known.
type settings struct {
	server  string // without any password
	cluster *api.Cluster
	config  *rest.Config
	expires time.Time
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
	if address, err := url.Parse(cluster.Server); err == nil {
		s.server = address.Redacted()
	}
	return s
}

// resolve fills in the config, the expiry and the digest. It changes the entries.
func (s *settings) resolve(cluster *api.Cluster, user *api.AuthInfo, stamps filewatch.Stamps) error {
	if cluster.Server == "" {
		return errors.New("its cluster has no server")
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
			if err != nil {
				return fmt.Errorf("%s %s: %w", file.key, *file.path, textfile.Cause(err))
			}
			*file.content = content
		}
		*file.path = ""
	}
	if token != nil {
		user.Token = strings.TrimSpace(string(token))
	}
	return nil
}

// equal reports whether a connection that was made with s is also right for other.
func (s *settings) equal(other *settings) bool { return s.digest == other.digest }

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
