package fleet

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for those who give Member.RESTConfig to client-go
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// noPersister drops refreshed OIDC tokens where kubectl would write them to the kubeconfig.
type noPersister struct{}

func (noPersister) Persist(map[string]string) error { return nil }

// credentialExpiry returns when the first of a config's credentials ends. It is zero if none says so, or all are renewed.
func credentialExpiry(config *rest.Config) time.Time {
	token := config.BearerToken
	if provider := config.AuthProvider; provider != nil && provider.Config["refresh-token"] == "" {
		token = provider.Config["id-token"]
	}
	first := tokenExpiry(token)
	if chain, err := cert.ParseCertsPEM(config.CertData); err == nil {
		if end := chain[0].NotAfter; first.IsZero() || !first.Before(end) {
			first = end
		}
	}
	return first
}

// tokenExpiry returns the "exp" claim of a JSON Web Token, or zero for any other token.
func tokenExpiry(token string) time.Time {
	const jwtParts = 3 // header, payload and signature
	parts := strings.Split(token, ".")
	if len(parts) != jwtParts {
		return time.Time{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return time.Time{}
	}
	var claims struct{ Exp float64 }
	if err := json.Unmarshal(payload, &claims); err != nil || claims.Exp <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}
