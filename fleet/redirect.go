package fleet

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fleetdeck/internal/k8s/kube"
)

// maxRedirects is the limit of net/http, and so of kubectl.
const maxRedirects = 10

var redirectCodes = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
	http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

// hopSender sends a request whose URL is complete to the route of a guard.
type hopSender func(*identityGuard, *http.Request) (*http.Response, error)

// followRedirects sends a request whose URL is only a path to the route of a guard, and from there to wherever it is
// redirected. Unlike net/http it keeps the method, since a write that became a GET would be taken for done.
func followRedirects(guard *identityGuard, request *http.Request, send hopSender) (*http.Response, error) {
	hop := addressed(request, guard.server)
	for redirects := 0; ; redirects++ {
		response, err := send(guard, hop)
		if err != nil && redirects > 0 {
			return nil, fmt.Errorf("redirected to %s: %w", hop.URL.Host, err)
		}
		if err != nil {
			return nil, err
		}
		location := response.Header.Get("Location")
		if !slices.Contains(redirectCodes, response.StatusCode) || location == "" {
			return explainAnonymous(guard, response)
		}
		detachBody(response)
		if redirects == maxRedirects {
			return nil, kube.Final{Err: fmt.Errorf("it is still redirected after %d redirects", maxRedirects)}
		}
		guard, hop, err = nextHop(guard, hop, location, request.URL.Path)
		if err != nil {
			return nil, kube.Final{Err: err}
		}
	}
}

// nextHop returns the request that follows a redirect, and the guard of its route. apiPath is the path within the API.
func nextHop(from *identityGuard, last *http.Request, location, apiPath string) (*identityGuard, *http.Request, error) {
	target, err := last.URL.Parse(location)
	if err != nil {
		return nil, nil, errors.New("it redirects to what is no address")
	}
	if target.Scheme != "https" && target.Scheme != last.URL.Scheme {
		return nil, nil, fmt.Errorf("it redirects to %s://%s, which is not encrypted", target.Scheme, target.Host)
	}
	prefix, keepsPath := strings.CutSuffix(strings.TrimSuffix(target.Path, "/"), strings.TrimSuffix(apiPath, "/"))
	if !keepsPath {
		if last.Method != http.MethodGet {
			return nil, nil, fmt.Errorf("it redirects a %s to another path at %s", last.Method, target.Host)
		}
		prefix = from.server.Path
	}
	// A redirect that drops the query must not turn a dry-run into a write.
	query := target.Query()
	maps.Copy(query, last.URL.Query())
	target.RawQuery = query.Encode()
	target.User = nil

	hop, err := rewound(last)
	if err != nil {
		return nil, nil, err
	}
	hop.URL = target
	to := route{
		server:    &url.URL{Scheme: target.Scheme, Host: target.Host, Path: prefix},
		anonymous: from.anonymous || !from.login.isSameHost(target),
	}
	if to.anonymous {
		maps.DeleteFunc(hop.Header, func(name string, _ []string) bool { return isCredentialHeader(name) })
	}
	guard, err := from.login.guardOf(to)
	return guard, hop, err
}

func isCredentialHeader(name string) bool {
	return name == "Authorization" || name == "Cookie" || strings.HasPrefix(name, "Impersonate-")
}

// explainAnonymous turns a refusal by another host into an error that says why that host got no credential.
func explainAnonymous(guard *identityGuard, response *http.Response) (*http.Response, error) {
	isRefused := response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
	if !guard.anonymous || !isRefused {
		return response, nil
	}
	detachBody(response)
	const message = "it redirects to %s, and credentials are not sent to another host; if you trust that one, make it the server"
	return nil, kube.Final{Err: signInError{fmt.Errorf(message, guard.server.Host)}}
}
