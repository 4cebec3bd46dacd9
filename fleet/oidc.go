package fleet

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"

	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

const (
	// oidcExpiryMargin is how long before its end a token is refreshed, as in kubectl.
	oidcExpiryMargin = 10 * time.Second
	// oidcFailurePause is how long a failure stands, so that the requests which waited for it share it.
	oidcFailurePause = 5 * time.Second
	// maxIssuerDocument bounds what is read of an issuer's description of itself.
	maxIssuerDocument = 1 << 20
)

// oidcProviders has one provider for each auth-provider entry. They outlive connections, since an issuer may
// have replaced the refresh token. Where kubectl writes that to the kubeconfig, it is kept only here.
var oidcProviders sync.Map

// oidcProvider refreshes the ID token of an auth-provider entry. client-go's own waits for a silent issuer for ever.
type oidcProvider struct {
	config map[string]string

	// refreshing is a lock whose wait can be cancelled. It guards the rest.
	refreshing   chan struct{}
	refreshToken string
	cached       *credential
}

// oidcProviderFor returns nil if a config has no auth provider, or has credentials that come first.
func oidcProviderFor(config *rest.Config) (*oidcProvider, error) {
	entry := config.AuthProvider
	switch {
	case entry == nil:
		return nil, nil
	case entry.Name != "oidc":
		return nil, fmt.Errorf("auth-provider %q is gone from Kubernetes; use your cloud's credential plugin", entry.Name)
	case entry.Config["idp-issuer-url"] == "" || entry.Config["client-id"] == "":
		return nil, errors.New("auth-provider oidc needs idp-issuer-url and client-id")
	case config.BearerToken != "" || config.Username != "":
		return nil, nil
	}
	provider, _ := oidcProviders.LoadOrStore(string(kube.JSON(entry.Config)), &oidcProvider{
		config:       entry.Config,
		refreshing:   make(chan struct{}, 1),
		refreshToken: entry.Config["refresh-token"],
		cached:       idTokenCredential(entry.Config["id-token"]),
	})
	return provider.(*oidcProvider), nil
}

// idTokenCredential is due at once for a token that does not say when it expires.
func idTokenCredential(token string) *credential {
	return &credential{token: token, renewAt: tokenExpiry(token).Add(-oidcExpiryMargin)}
}

// credential returns the ID token, and refreshes it first if it has expired. Callers that come at once share one refresh.
func (p *oidcProvider) credential(ctx context.Context, timeout time.Duration) (*credential, error) {
	select {
	case p.refreshing <- struct{}{}:
		defer func() { <-p.refreshing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p.cached.isCurrent() {
		return p.cached, p.cached.err
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	token, err := p.refresh(limited)
	switch {
	case err == nil:
		p.cached = idTokenCredential(token)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	default:
		issuer := secret.WithoutCredentials(p.config["idp-issuer-url"])
		err = fmt.Errorf("its id-token cannot be refreshed at the OIDC issuer %s: %w", issuer, preferCause(limited, err))
		p.cached = &credential{err: kube.Final{Err: signInError{err}}, renewAt: time.Now().Add(oidcFailurePause)}
	}
	return p.cached, p.cached.err
}

func (p *oidcProvider) refresh(ctx context.Context) (idToken string, err error) {
	if p.refreshToken == "" {
		return "", errors.New("there is no refresh-token; sign in again")
	}
	client, err := p.issuerClient()
	if err != nil {
		return "", err
	}
	tokenURL, err := p.readTokenURL(ctx, client)
	if err != nil {
		return "", err
	}
	exchange := oauth2.Config{
		ClientID:     p.config["client-id"],
		ClientSecret: p.config["client-secret"],
		Endpoint:     oauth2.Endpoint{TokenURL: tokenURL},
	}
	ctx = context.WithValue(ctx, oauth2.HTTPClient, client)
	answer, err := exchange.TokenSource(ctx, &oauth2.Token{RefreshToken: p.refreshToken}).Token()
	if refusal, isRefusal := errors.AsType[*oauth2.RetrieveError](err); isRefusal { // its body may quote the token
		return "", errors.New(strings.TrimSpace("it answered " + refusal.Response.Status + " " + refusal.ErrorCode))
	}
	if err != nil {
		return "", err
	}
	p.refreshToken = answer.RefreshToken // the old one, unless the issuer has sent another
	idToken, _ = answer.Extra("id_token").(string)
	if idToken == "" {
		return "", errors.New("its answer has no id_token; sign in again with the scope openid")
	}
	return idToken, nil
}

func (p *oidcProvider) issuerClient() (*http.Client, error) {
	authority, err := base64.StdEncoding.DecodeString(p.config["idp-certificate-authority-data"])
	if err != nil {
		return nil, fmt.Errorf("idp-certificate-authority-data: %w", err)
	}
	trust := rest.TLSClientConfig{CAFile: p.config["idp-certificate-authority"], CAData: authority}
	return rest.HTTPClientFor(&rest.Config{TLSClientConfig: trust})
}

func (p *oidcProvider) readTokenURL(ctx context.Context, client *http.Client) (string, error) {
	address := strings.TrimSuffix(p.config["idp-issuer-url"], "/") + "/.well-known/openid-configuration"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", errors.New("idp-issuer-url is no address")
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	var description struct {
		TokenURL string `json:"token_endpoint"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxIssuerDocument)).Decode(&description)
	if err != nil || description.TokenURL == "" {
		return "", fmt.Errorf("it answered %s, and named no token_endpoint", response.Status)
	}
	return description.TokenURL, nil
}
