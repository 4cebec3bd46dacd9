package manifest

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"fleetdeck/internal/base/variables"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// origin says where a text comes from, and how its objects are to be treated.
type origin struct {
	file string
	// hasLines is false for the output of a tool, whose line numbers would mean nothing to the user.
	hasLines bool
	// isChart is true for the output of a chart, which may be meant to hold what looks like a template.
	isChart bool
	// substitutes is true if ${name} stands for a variable.
	substitutes bool
	// decrypted has the values that may have landed in the objects. It may be nil.
	decrypted *secret.Decrypted
	// stored are the documents of an encrypted file, whose lines are not those of its plain text.
	stored []yamldoc.Document
	// inputs are the files with variables that a tool has made the text of.
	inputs []storedFile
}

// storedFile is a file as it is on the disk.
type storedFile struct {
	path string
	text []byte
}

// originOf describes a file that has been read.
func originOf(path string, plain plainText, substitutes bool) origin {
	from := origin{file: path, hasLines: true, substitutes: substitutes}
	if plain.format != "" {
		from.decrypted = &secret.Decrypted{}
		plain.addValuesTo(from.decrypted)
		from.stored = plain.encryptedDocuments()
	}
	return from
}

// parse yields the documents of the text, at the lines that they have in the file.
func (o origin) parse(budget *yamldoc.Budget, text []byte) iter.Seq2[yamldoc.Document, *yamldoc.Error] {
	return func(yield func(yamldoc.Document, *yamldoc.Error) bool) {
		i := 0
		for document, fault := range budget.Parse(o.file, text) {
			if o.stored != nil && isEmptyMapping(document) {
				continue
			}
			if fault == nil && i < len(o.stored) {
				document = document.AtLinesOf(o.stored[i])
			}
			i++
			if !yield(document, fault) {
				return
			}
		}
	}
}

// template finds the variables in a mapping. needsText may be nil.
func (o origin) template(content map[string]any, needsText func(steps []string) bool) *variables.Template {
	return variables.NewTemplate(content, variables.Rules{Skip: o.decrypted.HasReference, NeedsText: needsText})
}

// fill gives the template of a document its values, and returns the document with them.
func (o origin) fill(document yamldoc.Document, template *variables.Template, values variables.Set) (yamldoc.Document, []error) {
	filled, faults := template.Fill(values)
	var errs []error
	for _, fault := range faults {
		errs = append(errs, fmt.Errorf("%s: %w", o.placeOf(document, fault), fault))
	}
	document.Value = filled
	return document, errs
}

// placeOf gives the file and line of a reference. In a tool's output, it looks for the reference in the tool's inputs.
func (o origin) placeOf(document yamldoc.Document, fault *variables.Error) string {
	if o.hasLines {
		for _, step := range fault.Steps {
			document = document.Child(step)
		}
		return document.PlaceOf(fault.Reference)
	}
	wholeLine := fault.Reference
	for line := range strings.Lines(fault.Text) {
		if strings.Contains(line, fault.Reference) {
			wholeLine = strings.TrimSpace(line)
		}
	}
	for _, text := range []string{wholeLine, fault.Reference} {
		for _, input := range o.inputs {
			if before, _, isThere := bytes.Cut(input.text, []byte(text)); isThere {
				return fmt.Sprintf("%s:%d", input.path, 1+bytes.Count(before, []byte("\n")))
			}
		}
	}
	return o.file
}
