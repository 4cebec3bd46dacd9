package e2e_test

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/dev/tty"
)

// saveExecutable writes a shell script under the home folder, and returns its path.
func saveExecutable(o *operator, name, body string) string {
	path := Write(o.t, filepath.Join(o.home, name), "#!/bin/sh\n"+body+"\n")
	Check(o.t, os.Chmod(path, 0o700))
	return path
}

// kubeconfigWith returns one whose only context is "eu".
func kubeconfigWith(t *testing.T, server string, user *api.AuthInfo) string {
	config := Sandbox(t).Config(sandbox.Context{Name: "eu"})
	config.Clusters["eu"].Server = server
	config.AuthInfos["eu"] = user
	text, err := clientcmd.Write(*config)
	Check(t, err)
	return string(text)
}

// onTerminal starts a command in a terminal of its own.
func onTerminal(o *operator, cmd *exec.Cmd) dashboard {
	terminal, err := tty.Start(cmd, 120, 32)
	Check(o.t, err)
	o.t.Cleanup(terminal.Close)
	return dashboard{Terminal: terminal, t: o.t}
}

func TestKubeconfigsThatKubectlTakesWork(t *testing.T) {
	o := newOperator(t, "eu")
	token := Sandbox(t).Token("admin")
	direct := "https://" + o.first.Address
	redirecting := o.first.Through(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, direct+r.RequestURI, http.StatusTemporaryRedirect)
	})
	withPassword := o.first.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if user, password, _ := r.BasicAuth(); user == "me" && password == "open/sesame" {
			r.Header.Set("Authorization", "Bearer "+token)
		}
		server.ServeHTTP(w, r)
	})
	withoutVersion := o.first.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/version" {
			http.NotFound(w, r)
			return
		}
		server.ServeHTTP(w, r)
	})
	const version = "client.authentication.k8s.io/v1"
	plugin := func(name string, mode api.ExecInteractiveMode, body string) *api.AuthInfo {
		command := saveExecutable(o, name, body)
		return &api.AuthInfo{Exec: &api.ExecConfig{APIVersion: version, Command: command, InteractiveMode: mode}}
	}
	printYAML := fmt.Sprintf(`printf 'apiVersion: %s\nkind: ExecCredential\nstatus:\n  token: %s\n'`, version, token)
	askFirst := `[ -t 0 ] || exit 1; printf 'PIN? ' >&2; read pin; [ "$pin" = 1234 ] && ` + printYAML

	for name, form := range map[string]struct {
		server string
		user   *api.AuthInfo
		asks   bool
		// firstLine is put before the rest of the file.
		firstLine string
	}{
		"redirect":           {server: "https://" + redirecting.Address, user: &api.AuthInfo{Token: token}},
		"password":           {server: "https://me:open%2Fsesame@" + withPassword.Address, user: &api.AuthInfo{Token: "unused"}},
		"missing-token-file": {server: direct, user: &api.AuthInfo{Token: token, TokenFile: "missing"}},
		"stray-key":          {server: direct, user: &api.AuthInfo{Token: token, ClientKey: "missing"}},
		"repeated-key":       {server: direct, user: &api.AuthInfo{Token: token}, firstLine: "users: []\n"},
		"no-version":         {server: "https://" + withoutVersion.Address, user: &api.AuthInfo{Token: token}},
		"yaml":               {server: direct, user: plugin("yaml", api.NeverExecInteractiveMode, printYAML)},
		"always-asks":        {server: direct, user: plugin("always", api.AlwaysExecInteractiveMode, askFirst), asks: true},
		"asks-if-it-can":     {server: direct, user: plugin("if", api.IfAvailableExecInteractiveMode, askFirst), asks: true},
	} {
		t.Run(name, func(t *testing.T) {
			o := o.inSubtest(t)
			Write(t, filepath.Join(o.home, ".kube/config"), form.firstLine+kubeconfigWith(t, form.server, form.user))
			o.save("a.yaml", ConfigMap(name, "1"))
			kubectl := exec.Command(Kubectl(t), "create", "configmap", name+"-by-kubectl", "-n", string(o.Space))
			kubectl.Env = o.command().Env
			for _, cmd := range []*exec.Cmd{kubectl, o.command("apply", "-f", "a.yaml", "--all", "--yes")} {
				terminal := onTerminal(o, cmd)
				if form.asks {
					terminal.WaitFor("PIN?").Press("1234", "enter")
				}
				if status := terminal.Wait(); status != 0 {
					t.Fatalf("%s ended with status %d:\n%s", cmd.Path, status, terminal.Raw())
				}
				Check(t, Lacks(terminal.Raw(), token, "sesame"))
			}
			o.first.Expect(o.ConfigMap(name+"-by-kubectl"), "kind", "ConfigMap")
			o.first.Expect(o.ConfigMap(name), "data.value", "1")
		})
	}
}

func TestAWaitOutlivesARotatedTokenFile(t *testing.T) {
	o := newOperator(t, "eu")
	admin := "Bearer " + Sandbox(t).Token("admin")
	var valid atomic.Value
	proxy := o.first.Through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("Authorization") == valid.Load() {
			r.Header.Set("Authorization", admin)
		}
		server.ServeHTTP(w, r)
	})
	tokenFile := filepath.Join(o.home, "token")
	rotate := func(token string) {
		Write(t, tokenFile, token)
		valid.Store("Bearer " + token)
	}
	rotate("first")
	kubeconfig := kubeconfigWith(t, "https://"+proxy.Address, &api.AuthInfo{TokenFile: tokenFile})
	Write(t, filepath.Join(o.home, ".kube/config"), kubeconfig)
	o.save("a.yaml", Deployment("web", "web:1"))
	run := onTerminal(o, o.command("apply", "-f", "a.yaml", "--all", "--yes", "--wait"))
	o.first.Await(o.Deployment("web"), "metadata.generation", "1")
	rotate("second")
	o.first.Edit("controller", o.Deployment("web")+"/status", `{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,
"readyReplicas":2,"availableReplicas":2,"conditions":[{"type":"Available","status":"True"},
{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`)
	if status := run.Wait(); status != 0 {
		t.Fatalf("it ended with status %d:\n%s", status, run.Raw())
	}
}

func TestGitCannotAskOverTheDashboard(t *testing.T) {
	o := newOperator(t, "eu")
	private := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(private.Close)
	o.save("app/kustomization.yaml", fmt.Sprintf("resources: [%q]", private.URL+"/team/base.git//app"))
	command := onTerminal(o, o.command("plan", "-k", "app"))
	command.WaitFor("Username for").Press("me", "enter").WaitFor("Password for").Press("enter")
	Check(t, Equal(command.Wait(), "2"))

	deck := o.dashboard("-k", "app").WaitFor("Clusters 1/1").Press("3").WaitFor("git cannot ask")
	deck.Quit()
}

// serveSSH returns the address of a server that gets as far as showing its key.
func serveSSH(t *testing.T) string {
	_, key, err := ed25519.GenerateKey(nil)
	Check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	Check(t, err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _, _, _ = ssh.NewServerConn(conn, config) // the client declines the key
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestSSHCannotAskOverTheDashboard(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("there is no ssh")
	}
	o := newOperator(t, "eu")
	// ssh would find the user's own files whatever $HOME says.
	o.env = []string{"GIT_SSH_COMMAND=ssh -F none -o UserKnownHostsFile=/dev/null -o IdentityFile=none"}
	o.save("app/kustomization.yaml", "resources: ['ssh://git@"+serveSSH(t)+"/team/base.git//app']")
	deck := o.dashboard("-k", "app").WaitFor("Clusters 1/1").Press("3").WaitFor("git cannot ask")
	deck.Quit()
	Check(t, Lacks(deck.Raw(), "Are you sure"))
}

func TestABurstOfWheelEventsOnlyScrolls(t *testing.T) {
	o := newOperator(t, "eu")
	var manifests []string
	for i := range 40 {
		manifests = append(manifests, ConfigMap(fmt.Sprintf("c%02d", i), "1"))
	}
	deck := o.save("a.yaml", manifests...).dashboard("-f", "a.yaml").WaitFor("Changes 40 ").Press("3").WaitFor("/c00: create")
	deck.Press(strings.Repeat(wheelDown(12, 12), 30)).WaitFor("[3 Changes", "/c30: create")
}

func TestABurstOfLegacyWheelEventsOnlyScrolls(t *testing.T) {
	o := newOperator(t, "eu")
	var manifests []string
	for i := range 50 {
		manifests = append(manifests, ConfigMap(fmt.Sprintf("c%02d", i), "1"))
	}
	deck := o.save("a.yaml", manifests...).dashboard("-f", "a.yaml").WaitFor("Changes 50 ").Press("3").WaitFor("/c00: create")
	const wheel = "\x1b[Ma1-" // as keys, these would approve a change and go to the first view
	deck.Press(strings.Repeat(wheel, 60)).WaitFor("[3 Changes", "/c49: create")
}
