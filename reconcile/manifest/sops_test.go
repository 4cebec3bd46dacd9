package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
	"fleetdeck/reconcile/manifest"
)

// decrypting works in a folder of files, with sops, helm and a key at hand.
type decrypting struct {
	AgeKey
	t     *testing.T
	cache manifest.Cache
}

func newDecrypting(t *testing.T) *decrypting {
	t.Helper()
	d := &decrypting{AgeKey: NewAgeKey(t), t: t}
	t.Setenv("PATH", d.Path())
	t.Setenv("SOPS_AGE_KEY", d.Identity)
	t.Chdir(t.TempDir())
	return d
}

func (d *decrypting) save(name, text string) { Write(d.t, name, text) }

func (d *decrypting) read(source manifest.Source, patches ...string) (*manifest.Bundle, error) {
	source.SOPS = true
	options := manifest.Options{KubeVersion: "1.34.0", Cache: &d.cache}
	bundle, err := manifest.Read(d.t.Context(), source, options)
	if err != nil || len(patches) == 0 {
		return bundle, err
	}
	return bundle.Patch(patches, options)
}

// requireHidden reads a source whose objects must have each value, and must show all of the rest but none of those.
func (d *decrypting) requireHidden(source manifest.Source, patches []string, values []string, shown ...string) {
	d.t.Helper()
	bundle, err := d.read(source, patches...)
	Check(d.t, err)
	var whole, masked string
	for _, object := range bundle.Objects {
		whole += string(kube.JSON(object.Object))
		masked += string(kube.JSON(secret.Mask(object.Object)))
	}
	Check(d.t, Contains(whole, values...))
	Check(d.t, Lacks(masked, values...))
	Check(d.t, Contains(masked, shown...))
}

// spyOn puts a script before a program that runs a line of shell first.
func (d *decrypting) spyOn(program, line string) {
	spies := d.t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\n%s\nPATH='%s' exec %s \"$@\"\n", line, d.Path(), program)
	Check(d.t, os.Chmod(Write(d.t, filepath.Join(spies, program), script), 0o700))
	d.t.Setenv("PATH", spies+string(os.PathListSeparator)+os.Getenv("PATH"))
}

var folderM = manifest.Source{Paths: []string{"m"}}

func TestADecryptedManifestHidesWhatWasEncrypted(t *testing.T) {
	d := newDecrypting(t)
	d.save("m/a.yaml", d.EncryptData(Secret("s", "a: hunter22")+ConfigMap("c", "swordfish ${x}")))
	web := Deployment("web", "web:1", "env: [{name: TOKEN, value: opensesame}]")
	d.save("m/b.yaml", d.Encrypt("yaml", web, "--encrypted-regex=^value$"))
	d.save("m/c.json", d.Encrypt("json", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"j"},"data":{"a":"xyzzy"}}`))
	source := folderM
	source.Substitute = true
	d.requireHidden(source, nil, []string{"aHVudGVyMjI=", "swordfish ${x}", "opensesame", "xyzzy"}, "web:1", "TOKEN", `"j"`)
}

func TestADecryptedPatchHidesItsValues(t *testing.T) {
	d := newDecrypting(t)
	d.save("m/a.yaml", ConfigMap("c", "open"))
	d.save("p.yaml", d.EncryptData("kind: ConfigMap\nmetadata: {name: c}\ndata: {token: opensesame}\n"))
	d.save("move.yaml", "target: {kind: ConfigMap}\npatch: [{op: copy, from: /data/token, path: /data/copy}]\n")
	d.requireHidden(folderM, []string{"p.yaml", "move.yaml"}, []string{"opensesame"}, `"open"`, `"copy"`)
}

func TestTheFilesOfGeneratorsAreDecrypted(t *testing.T) {
	d := newDecrypting(t)
	d.save("m/kustomization.yaml", `configMapGenerator:
- {name: a, envs: [a.env], literals: [OPEN=sesame]}
- {name: b, files: [key.pem, app.ini]}
secretGenerator: [{name: s, envs: [a.env]}]
`)
	d.save("m/a.env", d.Encrypt("dotenv", "TOKEN=swordfish\n"))
	d.save("m/key.pem", d.Encrypt("binary", "not really a key\n"))
	d.save("m/app.ini", d.Encrypt("ini", "[db]\npassword = hunter22\n"))
	d.requireHidden(folderM, nil, []string{"swordfish", "c3dvcmRmaXNo", "not really a key", "hunter22"}, "sesame", "TOKEN")
}

func TestDecryptedValuesReachHelmInMemoryAndAreHiddenWhereTheyLand(t *testing.T) {
	d := newDecrypting(t)
	d.save("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	d.save("c/templates/a.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  url: "postgres://app:{{ .Values.password }}@db"
  encoded: {{ b64enc .Values.password }}
  host: {{ .Values.host }}
`)
	d.save("open.yaml", "host: shop.example\npassword: none")
	d.save("values.yaml", d.Encrypt("yaml", "password: swordfish"))
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	d.spyOn("helm", "touch ran")
	chart := &manifest.Chart{Path: "c", Release: "a", Values: []string{"open.yaml", "values.yaml"}}
	d.requireHidden(manifest.Source{Chart: chart}, nil, []string{"app:swordfish@db", "c3dvcmRmaXNo"}, "shop.example")
	_, err := os.Stat("ran")
	Check(t, Contains(err, "no such file"))
	left, err := os.ReadDir(temporary)
	Check(t, err)
	Check(t, Equal(left, "[]"))

	d.save("c/templates/b.yaml", `{{ fail .Values.password }}`)
	_, err = d.read(manifest.Source{Chart: chart})
	Check(t, Contains(err, "b.yaml"))
	Check(t, Lacks(err, "swordfish"))
}

func TestAFileIsDecryptedOnceUntilItChanges(t *testing.T) {
	d := newDecrypting(t)
	d.spyOn("sops", "echo run >> runs")
	for _, value := range []string{"first", "second"} {
		d.save("m/a.yaml", d.EncryptData(ConfigMap("c", value)))
		d.requireHidden(folderM, nil, []string{value})
		d.requireHidden(folderM, nil, []string{value})
	}
	runs, err := os.ReadFile("runs")
	Check(t, err)
	Check(t, Equal(string(runs), "run\nrun\n"))
}

func TestWhatKeepsAFileFromBeingDecryptedIsNamed(t *testing.T) {
	d := newDecrypting(t)
	encrypted := d.EncryptData(Secret("s", "a: hunter22"))
	requireError := func(text string, parts ...string) {
		t.Helper()
		d.save("m/a.yaml", text)
		_, err := d.read(folderM)
		Check(t, Contains(err, parts...))
		Check(t, Lacks(err, "hunter22", d.Identity))
	}
	requireError(strings.Replace(encrypted, "name: s", "name: t", 1), "m/a.yaml: ", "does not match its MAC")
	requireError(NewAgeKey(t).EncryptData(Secret("s", "a: hunter22")), "m/a.yaml: sops has no key for it: age1")
	requireError(strings.Replace(d.Encrypt("yaml", "a: b"), "a:", "typed: hunter22\na:", 1), "m/a.yaml: ", "not encrypted")
	requireError("hunter22\n"+d.Encrypt("dotenv", "A=b\n"), "m/a.yaml: sops cannot read it (exit status 1)")
	requireError("[hunter22\n"+d.Encrypt("ini", "[s]\na = b\n"), "m/a.yaml: sops cannot read it")
	t.Setenv("PATH", "")
	requireError(encrypted, "m/a.yaml: ", "needs sops, which is not on PATH")

	_, err := manifest.Read(t.Context(), folderM, manifest.Options{})
	Check(t, Contains(err, "m/a.yaml:1: ", "sops: true"))
}

func TestAnEncryptedFileOfAGeneratorIsNamedWithoutTheSetting(t *testing.T) {
	d := newDecrypting(t)
	d.save("m/a.env", d.Encrypt("dotenv", "TOKEN=swordfish\n"))
	d.save("m/kustomization.yaml", "configMapGenerator: [{name: a, envs: [a.env]}]")
	bundle, err := manifest.Read(t.Context(), folderM, manifest.Options{})
	Check(t, err)
	Check(t, Contains(bundle.Notices, "a.env is encrypted with SOPS", "sops: true"))

	d.save("m/kustomization.yaml", "secretGenerator: [{name: a, envs: [a.env]}]")
	_, err = manifest.Read(t.Context(), folderM, manifest.Options{})
	Check(t, Contains(err, "is never applied", "a.env is encrypted with SOPS"))
}

func TestAWorkloadPassesItsMarksOnToItsPods(t *testing.T) {
	d := newDecrypting(t)
	d.save("m/a.yaml", d.Encrypt("yaml", `apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: c, env: [{name: A, value: opensesame}]}]}}}}}
`, "--encrypted-regex=^value$"))
	bundle, err := d.read(folderM)
	Check(t, err)
	object := bundle.Objects[0].Object
	for _, key := range []string{"jobTemplate", "template"} {
		object = object["spec"].(map[string]any)[key].(map[string]any)
		Check(t, Contains(string(kube.JSON(secret.Mask(object))), `{"name":"A","value":"(hidden)"}`))
	}
}

func TestADecryptedValueIsFoundInTheFormsThatTemplatesGiveIt(t *testing.T) {
	d := newDecrypting(t)
	d.save("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	d.save("c/templates/a.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  open: visible
  folded: {{ toYaml .Values | quote }}
  header: Basic {{ printf "admin:%s" .Values.password | b64enc }}
  url: db://u:{{ urlquery .Values.password | replace "+" "%20" }}@db
  query: db://db?password={{ urlquery .Values.password }}
  json: {{ dict "a" .Values.password | toJson | quote }}
`)
	d.save("values.yaml", d.Encrypt("yaml", `password: 'p@ss "w/rd'`+"\nphrase: "+strings.Repeat("correct horse ", 10)))
	bundle, err := d.read(manifest.Source{Chart: &manifest.Chart{Path: "c", Release: "a", Values: []string{"values.yaml"}}})
	Check(t, err)
	Check(t, Equal(secret.MarksOf(bundle.Objects[0].Object), "data/folded data/header data/json data/query data/url"))
}

func TestAnEncryptedFileReadsAsItsPlainTextDoes(t *testing.T) {
	d := newDecrypting(t)
	d.save("m/a.yaml", d.EncryptData("# only a comment\n"+ConfigMap("a", "swordfish")+"---\n"))
	d.requireHidden(folderM, nil, []string{"swordfish"}, `"name":"a"`)

	d.save("m/kustomization.yaml", "configMapGenerator: [{name: b, files: [app.yaml]}]")
	d.save("m/app.yaml", d.Encrypt("yaml", "key: |\n  first\n  s3cr${etpart}x\n"))
	d.requireHidden(manifest.Source{Paths: []string{"m"}, Substitute: true}, nil, []string{"s3cr${etpart}x"})
}
