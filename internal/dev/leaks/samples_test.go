package leaks_test

import (
	"fmt"
	"maps"
	"strings"

	. "fleetdeck/internal/dev/testbed"
)

// sample is a bundle with sensitive values. In its files, VALUE stands for one, and BASE64 for the same encoded.
type sample struct {
	name string
	// source is the part of the bundle's settings that names its files.
	source string
	files  files
	// says has the place and the cause, which must stay readable.
	says []string
}

// filled returns the files with a value in each sensitive place.
func (s sample) filled(value string) files {
	replacer := strings.NewReplacer("VALUE", value, "BASE64", asBase64(value), "NUMBER", numericMarker)
	texts := files{}
	for name, text := range s.files {
		texts[name] = replacer.Replace(text)
	}
	return texts
}

func settings(source string, space, state Space) files {
	const settings = "bundles: [{name: shop, namespace: %s, stateNamespace: %s, %s}]"
	return files{"fleetdeck.yaml": fmt.Sprintf(settings, space, state, source)}
}

const secretHead = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n"

const validSecret = secretHead + "type: Opaque\nstringData:\n  password: VALUE\n  quoted: \"VALUE\"\n" +
	"  file: |\n    one VALUE\n    two VALUE\ndata:\n  token: BASE64\n"

func plain(name, text string, says ...string) sample {
	return sample{name: name, source: "path: m", files: files{"m/s.yaml": text}, says: says}
}

func patched(name, patch string, says ...string) sample {
	const source = "path: m, overrides: [{match: eu, patches: [p.yaml]}]"
	return sample{name: name, source: source, files: files{"m/s.yaml": validSecret, "p.yaml": patch}, says: says}
}

func kustomized(name, kustomization string, more files, says ...string) sample {
	texts := files{"m/kustomization.yaml": kustomization}
	for path, text := range more {
		texts["m/"+path] = text
	}
	return sample{name: name, source: "path: m", files: texts, says: says}
}

func generated(name, source string, says ...string) sample {
	return kustomized(name, "secretGenerator:\n- name: db\n  "+source+"\n", files{"key.txt": "VALUE\nVALUE"}, says...)
}

func fromEnvFile(name, text string, says ...string) sample {
	return kustomized(name, "secretGenerator:\n- name: db\n  envs: [db.env]\n", files{"db.env": text}, says...)
}

func withSecret(name, kustomization string, says ...string) sample {
	return kustomized(name, "resources:\n- s.yaml\n"+kustomization, files{"s.yaml": validSecret}, says...)
}

func replacing(source, target string) string {
	return "replacements:\n- source: {kind: Secret, name: db, " + source + "}\n" +
		"  targets:\n  - select: {kind: Secret}\n    " + target + "\n"
}

// charted has a chart whose Secret's password is the result of a template.
func charted(name, template string, says ...string) sample {
	return sample{name: name, source: "helm: {chart: ./c, values: [v.yaml]}", says: says, files: files{
		"c/Chart.yaml":       "{apiVersion: v2, name: c, version: 1.0.0}",
		"c/values.yaml":      "fallback: VALUE\n",
		"c/templates/s.yaml": secretHead + "stringData:\n  password: " + template + "\n",
		"v.yaml": "password: VALUE\npin: NUMBER\n" +
			"db:\n  url: \"postgres://app:VALUE%zz@db/shop\"\n  text: \"{{ VALUE }}\"\n",
	}}
}

func (s sample) with(more files) sample {
	s.files = maps.Clone(s.files)
	maps.Copy(s.files, more)
	return s
}

// refused is what a valid sample comes to, once the webhook has seen it.
const refused = "against the policy"

var samples = []sample{
	plain("valid", validSecret, refused, "password is weak"),
	plain("valid JSON", `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"},`+"\n"+
		`"stringData": {"password": "VALUE"}, "data": {"token": "BASE64"}}`, refused),
	plain("no space after the colon", secretHead+"stringData: {password:VALUE}", "s.yaml:5", "put a space after its colon"),
	plain("a comma in the value", secretHead+"stringData: {password: a,VALUE}", "s.yaml:5", "has no value"),
	plain("a value twice as a key", secretHead+"stringData: {a:VALUE, a:VALUE}", "s.yaml:5", "given twice"),
	plain("under metadata", secretHead+"  stringData:\n    password: VALUE", "s.yaml:5", "stringData is unknown under metadata"),
	plain("not indented", secretHead+"stringData:\npassword: VALUE", "s.yaml:6", "password is unknown"),
	plain("joined to the type", secretHead+"type: Opaque\n  VALUE", "s.yaml:5", "type must be one word"),
	plain("a number", secretHead+"stringData:\n  pin: NUMBER", "s.yaml:6", "stringData.pin must be text"),
	plain("a misspelt kind", strings.Replace(validSecret, "Secret", "Secrets", 1), "Secrets"),
	plain("a typed Secret", secretHead+"type: kubernetes.io/dockerconfigjson\nstringData:\n  .dockerconfigjson: VALUE",
		".dockerconfigjson", "Invalid value"),

	patched("a valid patch", "kind: Secret\nmetadata:\n  name: db\nstringData:\n  password: VALUE-2\n", refused),
	patched("a patch with a list", "kind: Secret\nmetadata:\n  name: db\ndata:\n- VALUE\n", "p.yaml:1", "data must be a mapping"),
	patched("a patch with a directive", "kind: Secret\nmetadata:\n  name: db\ndata:\n  $patch: VALUE\n  a: BASE64\n",
		"p.yaml:1", "unknown patch type"),
	patched("a failed test", "target:\n  kind: Secret\npatch:\n- op: test\n  path: /data/token\n  value: VALUE\n",
		"p.yaml:1", "/data/token"),

	generated("valid literals", "literals:\n  - password=VALUE\n  files:\n  - key=key.txt", refused),
	generated("a literal without a key", "literals: [a=VALUE, VALUE]", "kustomization.yaml:3", "literals[1] must be KEY=value"),
	generated("a literal as a mapping", "literals:\n  - password: VALUE", "kustomization.yaml:4", "literals[0]"),
	generated("a literal twice", "literals: [password=VALUE, password=VALUE]", "illegally repeats the key `password`"),
	generated("a value for a file", "files: [p=VALUE]", "kustomization.yaml:3", "files[0] names no file"),
	generated("a value for an env file", "envs: [p=VALUE]", "kustomization.yaml:3", "envs[0] names no file"),
	fromEnvFile("a valid env file", "# db\nUSER=app\nPASSWORD=VALUE\nTOKEN=\"VALUE\"\n", refused),
	fromEnvFile("an env file with a colon", "USER=app\nPASSWORD: VALUE\n", "db.env:2", "KEY=value"),
	fromEnvFile("an env value of two lines", "KEY=VALUE\nVALUE\n", "db.env:2", "several lines"),
	fromEnvFile("an env value with padding", "KEY=VALUE\nVALUEab==\n", "db.env:2", "several lines"),
	fromEnvFile("an env file with CR for line ends", "# db\rPASSWORD=VALUE\r", "db.env:1", "LF line ends"),
	fromEnvFile("an env file in Latin-1", "PASSWORD=VALUE\xe9\n", "db.env:1", "not UTF-8"),
	withSecret("a valid kustomize patch", "patches:\n- patch: |\n    apiVersion: v1\n    kind: Secret\n    metadata:\n"+
		"      name: db\n    stringData:\n      other: VALUE\n", refused),
	withSecret("a kustomize patch without a target", "patches:\n- patch: |\n    - {op: add, path: /data/a, value: VALUE}\n",
		"kustomize: ", "must specify a target"),
	withSecret("a wrong index in the source",
		replacing("fieldPath: stringData.password, options: {delimiter: ':', index: 3}", "fieldPaths: [stringData.quoted]"),
		"kustomize: ", "index 3 is out of bounds"),
	withSecret("a wrong path in the target", replacing("fieldPath: stringData.password", "fieldPaths: [stringData.file.0.a]"),
		"kustomize: ", "stringData.file"),
	kustomized("a resource without a name", "resources: [s.yaml]",
		files{"s.yaml": strings.Replace(validSecret, "name: db", "namespace: db", 1)}, "s.yaml", "missing metadata.name"),

	charted("a valid chart", "{{ .Values.password | quote }}", refused),
	charted("a schema", "x", "password", "does not match pattern").
		with(files{"c/values.schema.json": `{"properties": {"password": {"pattern": "^[a-f]+$"}, "pin": {"maximum": 9}}}`}),
	charted("tpl", "{{ tpl .Values.db.text . }}", "c/templates/s.yaml:6", "not defined"),
	charted("urlParse", "{{ urlParse .Values.db.url }}", "c/templates/s.yaml:6", "invalid URL escape"),
	charted("range", "{{ range .Values.password }}{{ end }}", "c/templates/s.yaml:6", "range can't iterate over"),
	charted("range over a number", "{{ range .Values.pin }}{{ end }}", "c/templates/s.yaml:6", "range can't iterate over"),
	charted("fail", `{{ fail (printf "too short: %s %s" .Values.fallback (b64enc .Values.password)) }}`,
		"c/templates/s.yaml:6", "too short"),
	charted("fail with all values", "{{ fail (toJson .Values) }}", "c/templates/s.yaml:6", `"password"`),
	charted("rendered as an alias", "*{{ .Values.password }}", "c/templates/s.yaml", "unknown anchor"),
	charted("rendered as a key", "{ {{ .Values.password }} }", "c/templates/s.yaml (rendered):6", "must be text"),
	charted("broken values", "x", "v.yaml:1").with(files{"v.yaml": "password: *VALUE"}),
	charted("broken defaults", "x", "values.yaml").with(files{"c/values.yaml": "? [VALUE]\n: a"}),
}
