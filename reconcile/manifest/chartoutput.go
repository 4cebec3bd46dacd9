package manifest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/printable"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
	"fleetdeck/internal/k8s/secret"
)

// outputReader turns the output of a chart into objects. It accepts what Helm does, with a notice where a file would be refused.
type outputReader struct {
	// title names the chart.
	title   string
	output  *helm.Output
	reader  *reader
	notices []string
}

// readOutput returns the objects to apply. Those of a release are only the ones in its manifest.
func readOutput(chart *Chart, output *helm.Output, options Options, faults *faultlist.List) ([]Object, []string) {
	o := &outputReader{title: chart.String(), output: output, reader: &reader{options: options}}
	if !chart.AsRelease {
		crds, err := output.Chart.CRDs()
		faults.Add(err)
		o.readAll(crds)
	}
	o.readAll(output.Documents())
	o.dropEarlierTwins()
	if !chart.AsRelease {
		o.addHooks()
	}
	faults.AddList(&o.reader.faults, func(err error) error {
		if fault, hasPlace := errors.AsType[*yamldoc.Error](err); hasPlace { // a value may have become a key
			fault.Message = output.Scrub(fault.Message)
		}
		return err
	})
	return o.reader.objects, o.notices
}

func (o *outputReader) notice(format string, args ...any) {
	o.notices = append(o.notices, fmt.Sprintf(format, args...))
}

func (o *outputReader) readAll(documents []helm.Document) {
	for _, document := range documents {
		if o.reader.faults.Stopped() {
			return
		}
		from := origin{file: document.Source + " (rendered)", hasLines: true, decrypted: o.output.Decrypted, isChart: true}
		for _, parsed := range o.parse(from, []byte(document.Text)) {
			o.mend(parsed)
			o.reader.readDocument(from, parsed, schema.GroupVersionKind{})
		}
	}
}

// parse takes the last value of a key that is given twice.
func (o *outputReader) parse(from origin, text []byte) []yamldoc.Document {
	documents, faults := collectDocuments(o.reader.budget.Parse(from.file, text))
	if len(faults) == 0 {
		return documents
	}
	if !slices.ContainsFunc(faults, (*yamldoc.Error).ExceedsLimit) {
		repeated := faults[0]
		documents, faults = collectDocuments(yamldoc.ParseLastKeyWins(from.file, text))
		if len(faults) == 0 {
			o.notice("%s:%d: a key is given twice; the last value counts, as under Helm", repeated.File, repeated.Line)
		}
	}
	for _, fault := range faults {
		addParseFault(&o.reader.faults, fault)
	}
	return documents
}

func collectDocuments(
	parsed iter.Seq2[yamldoc.Document, *yamldoc.Error],
) (documents []yamldoc.Document, faults []*yamldoc.Error) {
	for document, fault := range parsed {
		if fault != nil {
			faults = append(faults, fault)
		} else {
			documents = append(documents, document)
		}
	}
	return documents, faults
}

// mend changes an object, or the items of a list, as a server would when Helm creates them.
func (o *outputReader) mend(document yamldoc.Document) {
	content, _ := document.Value.(map[string]any)
	object := &unstructured.Unstructured{Object: content}
	if _, isList := listItemKind(object); isList {
		for _, item := range document.Child("items").Items() {
			o.mend(item)
		}
		return
	}
	metadata := document.Child("metadata")
	texts := []yamldoc.Document{metadata.Child("labels"), metadata.Child("annotations")}
	if object.GetAPIVersion() == "v1" && (object.GetKind() == "ConfigMap" || object.GetKind() == "Secret") {
		texts = append(texts, document.Child("data"), document.Child("stringData"))
	}
	for _, part := range texts {
		o.fillNulls(part)
	}
	_, isHook := object.GetAnnotations()[helm.HookAnnotation]
	if isHook && object.GetName() == "" && object.GetGenerateName() != "" {
		nameByContent(object, o.output.Decrypted)
		o.notice("%s: a hook has only generateName; it is named after its content, and so is created once for each change",
			document.Place())
	}
}

// fillNulls gives an empty text to each key of a mapping that has no value.
// A key that is no name stays as it is, since it may be a Secret's value that lacks the space after its colon.
func (o *outputReader) fillNulls(part yamldoc.Document) {
	entries, _ := part.Value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if entries[key] == nil && len(validation.IsConfigMapKey(strings.ReplaceAll(key, "/", ""))) == 0 {
			entries[key] = ""
			o.notice("%s: a key has no value; it gets an empty one, as under Helm", part.Child(key).Place())
		}
	}
}

// nameByContent stands in for the server, whose random name no later plan could find.
func nameByContent(object *unstructured.Unstructured, decrypted *secret.Decrypted) {
	digest := sha256.Sum256(kube.JSON(secret.Mask(decrypted.Mark(object.Object))))
	object.SetName(fmt.Sprintf("%.58s%.5s", object.GetGenerateName(), fmt.Sprintf("%x", digest)))
	object.SetGenerateName("")
}

// dropEarlierTwins leaves one of the objects that have the same name: the last, which is what Helm 4 ends with.
func (o *outputReader) dropEarlierTwins() {
	last := map[identity]Object{}
	for _, object := range o.reader.objects {
		last[identityOf(object, o.reader.options.Namespace)] = object
	}
	o.reader.objects = slices.DeleteFunc(o.reader.objects, func(object Object) bool {
		kept := last[identityOf(object, o.reader.options.Namespace)]
		if kept.Unstructured != object.Unstructured {
			o.notice("%s: %s %s is defined again at %s, which counts",
				object.Place(), object.GetKind(), object.GetName(), kept.Place())
		}
		return kept.Unstructured != object.Unstructured
	})
}

// addHooks keeps install and upgrade hooks as ordinary objects, and leaves out
// the other hooks: one that is meant for an uninstall must not run on an apply.
func (o *outputReader) addHooks() {
	var due, others []*helm.Hook
	for _, hook := range o.output.Hooks {
		runsOn := func(action helm.Action) bool {
			return slices.Contains(hook.Events, action.Pre()) || slices.Contains(hook.Events, action.Post())
		}
		switch {
		case slices.Contains(hook.Events, "test"):
		case runsOn(o.output.Action):
			due = append(due, hook)
		case runsOn(helm.Install), runsOn(helm.Upgrade):
			others = append(others, hook)
		default:
			o.notice("%s, and is left out", o.describe(hook))
		}
	}
	for _, hook := range slices.Concat(due, others) {
		o.addHook(hook)
	}
}

// addHook leaves a hook out if another object has its name.
func (o *outputReader) addHook(hook *helm.Hook) {
	before := len(o.reader.objects)
	o.readAll([]helm.Document{{Source: hook.Path, Text: hook.Manifest + "\n"}})
	if len(o.reader.objects) == before {
		return
	}
	namespace := o.reader.options.Namespace
	added := identityOf(o.reader.objects[before], namespace)
	if slices.ContainsFunc(o.reader.objects[:before], func(other Object) bool { return identityOf(other, namespace) == added }) {
		o.reader.objects = o.reader.objects[:before]
		o.notice("%s, and is left out, since another object has its name", o.describe(hook))
		return
	}
	o.notice("%s; it is applied as an ordinary object, and is not deleted afterwards; mode: release runs it as Helm does",
		o.describe(hook))
}

func (o *outputReader) describe(hook *helm.Hook) string {
	var events []string
	for _, event := range hook.Events {
		events = append(events, event.String())
	}
	return fmt.Sprintf("%s: %s is a %s hook", o.title, printable.Join(" ", hook.Kind, hook.Name), strings.Join(events, ","))
}

// differingObjects names those that differ between two renders, as those with random values do.
func differingObjects(first, second []Object) []string {
	var differing []string
	for i, object := range second {
		if i >= len(first) || !reflect.DeepEqual(first[i].Object, object.Object) {
			differing = append(differing, object.GetKind()+" "+object.GetName())
		}
	}
	return differing
}
