package fleet

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth provider that client-go still has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// inMemory drops refreshed OIDC tokens where kubectl would write them to the kubeconfig.
type inMemory struct{}

func (inMemory) Persist(map[string]string) error { return nil }

func useAuthProvider(config *rest.Config, s *settings) error {
	if config.AuthProvider == nil {
		return nil
	}
	if config.AuthProvider.Name != "oidc" {
		return fmt.Errorf("auth-provider %q is gone from Kubernetes; use your cloud's credential plugin", config.AuthProvider.Name)
	}
	// client-go shares a provider by address, which would mix up two users and miss a rotated token.
	provider, err := rest.GetAuthProvider(fmt.Sprintf("%x", s.digest), config.AuthProvider, inMemory{})
	if err == nil {
		config.AuthProvider = nil
		config.Wrap(provider.WrapTransport)
	}
	return err
}

// RoundTrip gets the plugin's credential before the member's time starts to count.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.plugin == nil {
		return c.exchange(request)
	}
	for second := false; ; second = true {
		credential, err := c.plugin.credential(request.Context())
		if err != nil {
			return nil, err
		}
		if old := c.certificate.Swap(credential.certificate); old != nil && credential.certificate != nil && !old.Leaf.Equal(credential.certificate.Leaf) {
			c.dialer.CloseAll() // a certificate is shown only in the handshake
		}
		signed := request.Clone(request.Context())
		if credential.token != "" {
			signed.Header.Set("Authorization", "Bearer "+credential.token)
		}
		if second && request.GetBody != nil {
			if signed.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
		response, err := c.exchange(signed)
		if err != nil || response.StatusCode != http.StatusUnauthorized || second || !c.plugin.distrust(credential) {
			return response, err
		}
		_ = response.Body.Close()
	}
}

func (c *connection) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if certificate := c.certificate.Load(); certificate != nil {
		return certificate, nil
	}
	return &tls.Certificate{}, nil
}

// expiry is when the first of a config's credentials ends, if it says so and nothing renews it.
func expiry(config *rest.Config) (first time.Time) {
	var ends []time.Time
	if chain, err := cert.ParseCertsPEM(config.CertData); err == nil {
		ends = append(ends, chain[0].NotAfter)
	}
	token := config.BearerToken
	if provider := config.AuthProvider; provider != nil && provider.Config["refresh-token"] == "" {
		token = provider.Config["id-token"]
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		var claims struct{ Exp float64 }
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			ends = append(ends, time.Unix(int64(claims.Exp), 0))
		}
	}
	for _, end := range ends {
		if first.IsZero() || end.Before(first) {
			first = end
		}
	}
	return first
}
