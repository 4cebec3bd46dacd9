package kube

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
)

// refusal is an entry of testdata/refusals.json: the answer that real API servers gave to a request.
// To cover a further version, send it the same kind of request and add its answer.
type refusal struct {
	Request string
	Servers []string
	Code    int
	Body    json.RawMessage
}

func (r refusal) response() Response { return Response{Code: r.Code, Body: r.Body} }

func (r refusal) err() error { return statusError(r.response()) }

func (r refusal) String() string { return r.Request + " on " + strings.Join(r.Servers, ", ") }

func allRefusals(t *testing.T) []refusal {
	t.Helper()
	text, err := os.ReadFile("testdata/refusals.json")
	if err != nil {
		t.Fatal(err)
	}
	var refusals []refusal
	if err := json.Unmarshal(text, &refusals); err != nil {
		t.Fatal(err)
	}
	return refusals
}

// refusalsOf returns the answers of all versions to one request.
func refusalsOf(t *testing.T, request string) []refusal {
	t.Helper()
	refusals := slices.DeleteFunc(allRefusals(t), func(r refusal) bool { return r.Request != request })
	if len(refusals) == 0 {
		t.Fatalf("no answer to %q is recorded", request)
	}
	return refusals
}

// Each function is asked about every recorded refusal, and must recognise only those that are listed.
func TestRefusalsAreRecognised(t *testing.T) {
	for _, test := range []struct {
		name       string
		recognises func(error) bool
		requests   []string
	}{
		{"IsUndeclaredField", IsUndeclaredField, []string{"undeclared field"}},
		{"LacksRightToWrite", LacksRightToWrite, []string{"no permission"}},
		{"IsAlreadyAllocated", IsAlreadyAllocated, []string{"address in use", "node port in use"}},
		// A bad quantity is the manifest's fault, but is a 500 without the word that IsTransient looks for.
		{"IsTransient", IsTransient, []string{"webhook down", "bad quantity"}},
		{"isSchemaMismatch", isSchemaMismatch, []string{"undeclared field", "wrong type", "number in a Secret", "bad quantity"}},
		{"isWebhookDown", isWebhookDown, []string{"webhook down"}},
		// The server gives these two the same answer.
		{"IsFailedPatchTest", IsFailedPatchTest, []string{"failed patch test", "patch of a missing path"}},
		// The refusal of "webhook down" quotes a failed dial, but it is the server's and not ours.
		{"isDialFailure", isDialFailure, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, request := range test.requests {
				refusalsOf(t, request)
			}
			for _, refused := range allRefusals(t) {
				want := slices.Contains(test.requests, refused.Request)
				if got := test.recognises(refused.err()); got != want {
					t.Errorf("%s: got %t, want %t for: %v", refused, got, want, refused.err())
				}
			}
			if test.recognises(nil) || test.recognises(io.ErrUnexpectedEOF) {
				t.Error("it recognises what is no refusal")
			}
		})
	}
}

func TestAnOverloadedServerIsTransient(t *testing.T) {
	for code, want := range map[int]bool{
		http.StatusTooManyRequests:     true,
		http.StatusServiceUnavailable:  true,
		http.StatusInternalServerError: true,
		http.StatusBadRequest:          false,
	} {
		if got := IsTransient(statusError(Response{Code: code})); got != want {
			t.Errorf("%d: got %t, want %t", code, got, want)
		}
	}
}

func TestIsMissingDependency(t *testing.T) {
	for _, test := range []struct {
		request, kind, name string
		want                bool
	}{
		{"missing namespace", "Namespace", "nowhere", true},
		{"missing namespace", "Namespace", "where", false},
		{"missing namespace", "ConfigMap", "nowhere", false},
		{"missing priority class", "PriorityClass", "urgent", true},
		{"missing priority class", "PriorityClass", "other", false},
		{"missing role", "Role", "reader", true},
		{"missing kind", "Widget", "w", false},
		{"no permission", "Namespace", "shop", false},
		{"name in use", "ConfigMap", "a", false},
	} {
		for _, refused := range refusalsOf(t, test.request) {
			if got := IsMissingDependency(refused.err(), test.kind, test.name); got != test.want {
				t.Errorf("%s, asked about %s %s: got %t, want %t", refused, test.kind, test.name, got, test.want)
			}
		}
	}
}

// Every other refusal must name no field, "value that says immutable" among them.
func TestImmutableFields(t *testing.T) {
	want := map[string][]string{
		"selector":            {"spec.selector"},
		"immutable ConfigMap": {"data"},
		"Secret type":         {"type"},
		"cluster IP":          {"spec.clusterIPs[0]"},
		"claim":               {"spec"},
		"StatefulSet":         {"spec"},
		"role reference":      {"roleRef"},
	}
	for request := range want {
		refusalsOf(t, request)
	}
	for _, refused := range allRefusals(t) {
		if got := ImmutableFields(refused.err()); !slices.Equal(got, want[refused.Request]) {
			t.Errorf("%s: got %q, want %q", refused, got, want[refused.Request])
		}
	}
}

func TestReplaceQuotedValues(t *testing.T) {
	for request, wantEnd := range map[string]string{
		"Secret type":        `Secret "s" is invalid: type: Invalid value: X: field is immutable`,
		"selector":           `spec.selector: Invalid value: X: field is immutable`,
		"role reference":     `roleRef: Invalid value: X: cannot change roleRef`,
		"number in a Secret": `.stringData.a: expected string, got X`,
		"wrong type":         `.spec.replicas: expected numeric (int or float), got string`,
		"missing namespace":  `namespaces "nowhere" not found`,
	} {
		for _, refused := range refusalsOf(t, request) {
			if got := ReplaceQuotedValues(refused.err().Error(), "X"); !strings.HasSuffix(got, wantEnd) {
				t.Errorf("%s: got %q, want it to end in %q", refused, got, wantEnd)
			}
		}
	}
}

// The errors come from the libraries themselves, so a change in their wording fails here.
func TestFailuresBeforeAnAnswerAreRecognised(t *testing.T) {
	for _, test := range []struct {
		name string
		err  error
		want string
	}{
		{"nothing listens", dialFailure(t), "dial"},
		{"the proxy is down", proxyFailure(t), "proxy"},
		{"a client certificate is required", tlsAlert(t), "alert"},
		{"the server is not trusted", untrustedServer(t), ""},
		{"only the text of a network error", errors.New("proxyconnect tcp: dial tcp: remote error"), ""},
	} {
		var recognised []string
		for name, recognises := range map[string]func(error) bool{
			"dial": isDialFailure, "proxy": IsProxyUnreachable, "alert": IsTLSAlert,
		} {
			if recognises(test.err) {
				recognised = append(recognised, name)
			}
		}
		if got := strings.Join(recognised, " "); got != test.want {
			t.Errorf("%s: got %q, want %q for: %v", test.name, got, test.want, test.err)
		}
	}
}

// failure returns the error of a request that must get no answer.
func failure(t *testing.T, transport http.RoundTripper, address string) error {
	t.Helper()
	response, err := Client{Transport: transport, Attempts: 1}.Do(t.Context(), Request{Path: address})
	if response.Code != 0 {
		t.Fatalf("%s answered %d", address, response.Code)
	}
	return err
}

func stoppedServer() *httptest.Server {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	return server
}

func tlsServer(t *testing.T, config *tls.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = config
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func dialFailure(t *testing.T) error { return failure(t, &http.Transport{}, stoppedServer().URL) }

func proxyFailure(t *testing.T) error {
	stopped := stoppedServer()
	proxy := &url.URL{Scheme: "http", Host: stopped.Listener.Addr().String()}
	return failure(t, &http.Transport{Proxy: http.ProxyURL(proxy)}, stopped.URL)
}

func untrustedServer(t *testing.T) error { return failure(t, &http.Transport{}, tlsServer(t, nil).URL) }

func tlsAlert(t *testing.T) error {
	// With TLS 1.3 the alert comes after the handshake, and races with the request.
	server := tlsServer(t, &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12})
	return failure(t, server.Client().Transport, server.URL)
}
