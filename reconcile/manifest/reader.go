package manifest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleetdeck/internal/base/async"
	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/realpath"
	"fleetdeck/internal/base/sops"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/helm"
)

// maxObjects is the most that one bundle may hold.
const maxObjects = 50_000

var errTooMany = errors.New("the bundle has more than the limit of 50,000 objects; split it")

// reader collects the objects and errors of one bundle. Whatever its source, each object comes in through readDocument.
type reader struct {
	source  Source
	options Options
	files   fileSettings
	objects []Object
	notices []string
	faults  faultlist.List
	// budget holds all the manifests to one set of limits, and toolInputs all the files that kustomize and helm read.
	budget, toolInputs yamldoc.Budget
}

// newReader fills in the defaults of the options. Call release when the reading has ended.
func newReader(ctx context.Context, source Source, options Options) (r *reader, release func()) {
	release = func() {}
	if options.Cache == nil {
		options.Cache = &Cache{}
		release = options.Cache.Close
	}
	r = &reader{options: options.withDefaults(), source: source, files: fileSettings{substitutes: source.Substitute}}
	if source.SOPS {
		r.files.decrypter = decrypter{ctx: ctx, files: &options.Cache.decrypted}
	}
	return r, release
}

// readPaths finds all files before it parses any, so that too many objects are refused without the cost of parsing them.
func (r *reader) readPaths(ctx context.Context, paths []string) {
	w := walker{onRead: r.options.OnRead, exclude: r.source.Exclude, visited: map[string]bool{}}
	for _, path := range paths {
		w.top = path
		w.visit(ctx, path, realpath.Of(path), nil)
		if w.minObjects > maxObjects {
			r.failTooMany(path)
			return
		}
		if w.overLimit != nil {
			r.faults.AddFatal(w.overLimit)
			return
		}
	}
	if r.source.SOPS {
		async.Each(w.inputs, sops.AtOnce, func(next input) {
			_, _ = r.files.decrypter.decrypt(next.path, next.text) // the cache keeps the result for readFile
		})
	}
	for i, next := range w.inputs {
		w.inputs[i].text = nil // so that each text can be freed once it is parsed
		switch {
		case r.faults.Stopped() || ctx.Err() != nil:
			return
		case next.err != nil:
			r.faults.Add(next.err)
		case next.isKustomization:
			r.readKustomization(ctx, next.path)
		default:
			r.readFile(next.path, next.text)
		}
	}
}

func (r *reader) readKustomization(ctx context.Context, folder string) {
	if r.faults.Stopped() {
		return
	}
	inputs := &buildInputs{fileSettings: r.files}
	built, finished := buildKustomization(ctx, kustomizeRequest{
		folder:   folder,
		settings: r.source.Kustomize,
		options:  r.options,
		inputs:   &r.toolInputs,
		decrypt:  inputs.decrypt,
	})
	switch {
	case !finished:
	case built.exceedsLimit:
		r.faults.AddFatal(errors.Join(built.faults...))
	case len(built.faults) > 0:
		r.faults.Add(built.faults...)
	default:
		before := len(r.objects)
		r.readText(inputs.originOfOutput(folder), built.text)
		r.noticeHooks(folder, r.objects[before:])
		r.nameEncrypted(inputs.leftEncrypted)
	}
}

// nameEncrypted points to the files that kustomize has read as they are. It is no error by itself,
// since a ConfigMap may be meant to carry an encrypted file, but it explains an object that was refused.
func (r *reader) nameEncrypted(paths []string) {
	for _, path := range paths {
		message := path + " is encrypted with SOPS, and kustomize has read it as it is; " + sopsAdvice
		if r.faults.Count() > 0 {
			r.faults.Add(errors.New(message))
		} else {
			r.notices = append(r.notices, message)
		}
	}
}

// noticeHooks warns of those that helmCharts has made. kustomize keeps them all, even one that is meant for an uninstall.
func (r *reader) noticeHooks(folder string, objects []Object) {
	if !r.source.Kustomize.Helm {
		return
	}
	for _, object := range objects {
		if events, isHook := object.GetAnnotations()[helm.HookAnnotation]; isHook {
			const notice = "%s: %s %s is a %s hook, and is applied as an ordinary object; skipHooks: true leaves hooks out"
			r.notices = append(r.notices, fmt.Sprintf(notice, folder, object.GetKind(), object.GetName(), events))
		}
	}
}

func (r *reader) chartLoader() *chartLoader {
	return &chartLoader{chart: r.source.Chart, options: r.options, files: r.files, faults: &r.faults}
}

// readChart only checks the chart's files if it is given neither an output nor a KubeVersion.
func (r *reader) readChart(ctx context.Context, output *helm.Output) {
	switch {
	case output != nil:
		r.addOutput(output)
	case r.options.KubeVersion == "":
		r.chartLoader().check()
	default:
		r.renderChart(ctx)
	}
}

// renderChart renders a first install, in which lookup finds nothing.
func (r *reader) renderChart(ctx context.Context) {
	chart := r.chartLoader().load(ctx)
	if chart == nil {
		return
	}
	output, err := chart.Render(ctx, helm.Situation{KubeVersion: r.options.KubeVersion, APIVersions: r.options.APIVersions})
	if err != nil {
		r.faults.Add(err)
		return
	}
	objects := r.addOutput(output)
	if output.Again == nil {
		return
	}
	again, _ := readOutput(r.source.Chart, output.Again, r.options, &faultlist.List{})
	if differing := differingObjects(objects, again); len(differing) > 0 {
		r.notices = append(r.notices, helm.UnrepeatableNotice(chart.Title, differing))
	}
}

func (r *reader) addOutput(output *helm.Output) []Object {
	objects, notices := readOutput(r.source.Chart, output, r.options, &r.faults)
	r.objects = append(r.objects, objects...)
	r.notices = append(r.notices, notices...)
	return objects
}

// readEncoded reads the bytes of a file in any encoding that textfile knows.
func (r *reader) readEncoded(name string, raw []byte) {
	text, err := textfile.Decode(raw)
	if err != nil {
		r.faults.Add(fmt.Errorf("%s: %w", name, err))
		return
	}
	if fault := new(yamldoc.Budget).Estimate(name, text); fault != nil {
		r.faults.AddFatal(fault)
		return
	}
	r.readFile(name, text)
}

// readFile adds the objects of a file in UTF-8, which may be encrypted.
func (r *reader) readFile(path string, text []byte) {
	plain, err := r.files.decrypter.decryptText(path, text)
	if err != nil {
		r.faults.Add(err)
		return
	}
	r.readText(originOf(path, plain, r.files.substitutes), plain.text)
}

// readText adds the objects of a text in UTF-8.
func (r *reader) readText(from origin, text []byte) {
	if len(r.objects)+minObjectCount(text) > maxObjects {
		r.failTooMany(from.file)
		return
	}
	if err := refuseYtt(from.file, text); err != nil {
		r.faults.Add(err)
		return
	}
	for document, fault := range from.parse(&r.budget, text) {
		switch {
		case r.faults.Stopped():
			return
		case fault != nil:
			addParseFault(&r.faults, fault)
		default:
			r.readDocument(from, document, schema.GroupVersionKind{})
		}
	}
}

func (r *reader) failTooMany(file string) {
	r.faults.AddFatal(fmt.Errorf("%s: %w", file, errTooMany))
}

// addParseFault ends the reading at a fault that exceeds a limit, since each further file could cost as much again.
func addParseFault(faults *faultlist.List, fault *yamldoc.Error) {
	if fault.ExceedsLimit() {
		faults.AddFatal(fault)
	} else {
		faults.Add(explainIfTemplate(fault))
	}
}

// readDocument adds an object, or the items of an array or a List. The items of a
// typed list, such as ConfigMapList, may leave out the kind that it implies.
func (r *reader) readDocument(from origin, document yamldoc.Document, implied schema.GroupVersionKind) {
	if _, isArray := document.Value.([]any); isArray {
		for _, item := range document.Items() {
			if !r.faults.Stopped() {
				r.readDocument(from, item, implied)
			}
		}
		return
	}
	content, isMapping := document.Value.(map[string]any)
	if !isMapping {
		r.faults.Add(document.Errorf("expected a Kubernetes object, with apiVersion, kind and metadata"))
		return
	}
	object := &unstructured.Unstructured{Object: content}
	if object.GetKind() == "" && implied.Kind != "" {
		object.SetGroupVersionKind(implied)
	}
	itemKind, isList := listItemKind(object)
	if !isList {
		r.addObject(from, document, object)
		return
	}
	if items := document.Child("items"); items.Value != nil {
		r.readDocument(from, items, object.GroupVersionKind().GroupVersion().WithKind(itemKind))
	}
}

// listItemKind reports whether an object is a list, and which kind that implies for its items, if any.
// A custom kind such as AllowList is no list: it has a name, or no items.
func listItemKind(object *unstructured.Unstructured) (kind string, isList bool) {
	kind, endsInList := strings.CutSuffix(object.GetKind(), "List")
	if !endsInList {
		return "", false
	}
	_, hasItems := object.Object["items"]
	isTypedList := hasItems && object.GetName() == ""
	return kind, kind == "" || isTypedList
}

// addObject keeps an object with variables as a template.
func (r *reader) addObject(from origin, document yamldoc.Document, content *unstructured.Unstructured) {
	if !from.substitutes || isLeftAlone(content.Object) {
		r.addCheckedObject(from, document)
		return
	}
	template := from.template(content.Object, textFieldsOf(content.Object))
	if len(template.Names()) > 0 {
		dropNullTimestamps(content.Object) // the only change in place, which must not meet what members share
		pending := &objectTemplate{Template: template, document: document, from: from}
		r.keep(from, document, Object{Unstructured: content, template: pending})
		return
	}
	unescaped, faults := from.fill(document, template, nil)
	r.faults.Add(faults...)
	r.addCheckedObject(from, unescaped)
}

// addCheckedObject takes a document that is a mapping.
func (r *reader) addCheckedObject(from origin, document yamldoc.Document) {
	content := &unstructured.Unstructured{Object: document.Value.(map[string]any)}
	if err := refuseUnrendered(document, content); err != nil && (!from.isChart || isEncrypted(content.Object)) {
		r.faults.Add(err)
		return
	}
	faultsBefore := r.faults.Count()
	validate(document, content, &r.faults)
	if r.faults.Count() > faultsBefore {
		return
	}
	normalize(content)
	content.Object = from.decrypted.Mark(content.Object)
	r.keep(from, document, Object{Unstructured: content})
}

func (r *reader) keep(from origin, document yamldoc.Document, object Object) {
	object.File = from.file
	if from.hasLines {
		object.Line = document.Line()
	}
	r.objects = append(r.objects, object)
	if len(r.objects) > maxObjects {
		r.failTooMany(from.file)
	}
}
