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

// settings are how to reach one member. Equal digests mean that nothing needs to reconnect.
type settings struct {
	server  string // without any password
	cluster *api.Cluster
	config  *rest.Config
	expires time.Time
	err     error
	digest  [sha256.Size]byte
}

func brokenSettings(err error) *settings {
	return &settings{err: err, digest: sha256.Sum256([]byte(err.Error()))}
}

// newSettings reads the files that the entries name, so that rotating one changes the digest.
func newSettings(cluster *api.Cluster, user *api.AuthInfo, stamps filewatch.Stamps) *settings {
	s := &settings{cluster: cluster}
	err := s.resolve(cluster.DeepCopy(), user.DeepCopy(), stamps)
	if err != nil {
		s = brokenSettings(err)
	}
	if address, err := url.Parse(cluster.Server); err == nil {
		s.server = address.Redacted()
	}
	return s
}

func (s *settings) resolve(cluster *api.Cluster, user *api.AuthInfo, stamps filewatch.Stamps) error {
	if cluster.Server == "" {
		return errors.New("its cluster has no server")
	}
	var token []byte
	for _, file := range []struct {
		key  string
		path *string
		into *[]byte
	}{
		{"certificate-authority", &cluster.CertificateAuthority, &cluster.CertificateAuthorityData},
		{"client-certificate", &user.ClientCertificate, &user.ClientCertificateData},
		{"client-key", &user.ClientKey, &user.ClientKeyData},
		{"tokenFile", &user.TokenFile, &token},
	} {
		if *file.path != "" && len(*file.into) == 0 {
			stamps.Add(*file.path)
			content, err := os.ReadFile(*file.path)
			if err == nil {
				content, err = textfile.Decode(content)
			}
			if err != nil {
				return fmt.Errorf("%s %s: %w", file.key, *file.path, textfile.Cause(err))
			}
			*file.into = content
		}
		*file.path = ""
	}
	if token != nil {
		user.Token = strings.TrimSpace(string(token))
	}
	const name = "member"
	config, err := clientcmd.NewNonInteractiveClientConfig(api.Config{
		Clusters: map[string]*api.Cluster{name: cluster}, AuthInfos: map[string]*api.AuthInfo{name: user},
		Contexts: map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
	}, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), " for "+name, ""))
	}
	config.UserAgent, config.AuthConfigPersister = "fleetdeck", inMemory{}
	s.config, s.expires = config, expiry(config)
	// Tools such as minikube keep a timestamp in the extensions.
	cluster.Extensions, user.Extensions = nil, nil
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	if err := errors.Join(encoder.Encode(cluster), encoder.Encode(user)); err != nil {
		return err
	}
	s.digest = [sha256.Size]byte(hash.Sum(nil))
	return nil
}

// address is all that tells clusters apart when kube-system cannot be read.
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
