package compat

import (
	"fmt"
	"go/constant"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// A stub is the exported part of a package, as Go declarations without bodies. Unlike the compiler's
// export data it can be reviewed, holds no paths, and is read by every later version of Go.
const stubSuffix = ".txt"

// stubFile gives the path of a package's stub in the folder of stubs.
func stubFile(importPath string) string {
	return strings.TrimPrefix(importPath, modulePath+"/") + stubSuffix
}

// writeStub returns the stub of a package.
func writeStub(pkg *types.Package) (string, error) {
	w := &stubWriter{pkg: pkg, imports: map[string]bool{}}
	var declarations strings.Builder
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			declarations.WriteString(w.declaration(object))
		}
	}
	var header strings.Builder
	fmt.Fprintf(&header, "package %s\n\n", pkg.Name())
	for _, importPath := range slices.Sorted(maps.Keys(w.imports)) {
		if isInternal(importPath) {
			return "", fmt.Errorf("the API of %s uses a type of %s, which is free to change", pkg.Path(), importPath)
		}
		fmt.Fprintf(&header, "import %q\n", importPath)
	}
	text, err := format.Source([]byte(header.String() + declarations.String()))
	return string(text), err
}

// stubWriter prints the declarations of one package, and notes the imports that they need.
type stubWriter struct {
	pkg     *types.Package
	imports map[string]bool
}

func (w *stubWriter) qualify(other *types.Package) string {
	if other == w.pkg {
		return ""
	}
	w.imports[other.Path()] = true
	return other.Name()
}

func (w *stubWriter) typeText(t types.Type) string { return types.TypeString(t, w.qualify) }

func (w *stubWriter) declaration(object types.Object) string {
	if value, isConstant := object.(*types.Const); isConstant {
		return w.constant(value)
	}
	named, isNamed := object.Type().(*types.Named)
	if isNamed && named.Obj() == object {
		return w.namedType(named) + w.methods(named) + "\n"
	}
	return types.ObjectString(object, w.qualify) + "\n"
}

func (w *stubWriter) constant(c *types.Const) string {
	typeName := w.typeText(c.Type())
	if strings.HasPrefix(typeName, "untyped ") {
		typeName = ""
	}
	value := c.Val().ExactString()
	if c.Val().Kind() == constant.Float { // it is printed as a fraction, which must not be a division of integers
		value = "1.0 * " + value
	}
	return fmt.Sprintf("const %s %s = %s\n", c.Name(), typeName, value)
}

func (w *stubWriter) namedType(named *types.Named) string {
	structure, isStruct := named.Underlying().(*types.Struct)
	if !isStruct {
		return fmt.Sprintf("\ntype %s %s\n", w.typeText(named), w.typeText(named.Underlying()))
	}
	var fields strings.Builder
	hidesIncomparable := false
	for field := range structure.Fields() {
		switch {
		case !field.Exported():
			hidesIncomparable = hidesIncomparable || !types.Comparable(field.Type())
		case field.Embedded():
			fmt.Fprintln(&fields, w.typeText(field.Type()))
		default:
			fmt.Fprintln(&fields, field.Name(), w.typeText(field.Type()))
		}
	}
	if hidesIncomparable {
		fields.WriteString("_ func() // an unexported field rules out ==\n")
	}
	return fmt.Sprintf("\ntype %s struct {\n%s}\n", w.typeText(named), fields.String())
}

// methods declares the exported methods of a type, with those that it gets from an unexported embedded field.
func (w *stubWriter) methods(named *types.Named) string {
	var lines strings.Builder
	onValue := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		name := method.Obj().Name()
		if !method.Obj().Exported() || isFromExportedField(named, method) {
			continue
		}
		receiver := w.typeText(named)
		if onValue.Lookup(w.pkg, name) == nil {
			receiver = "*" + receiver
		}
		fmt.Fprintf(&lines, "func (%s) %s%s\n", receiver, name, strings.TrimPrefix(w.typeText(method.Type()), "func"))
	}
	return lines.String()
}

func isFromExportedField(named *types.Named, method *types.Selection) bool {
	structure, isStruct := named.Underlying().(*types.Struct)
	isPromoted := len(method.Index()) > 1
	return isStruct && isPromoted && structure.Field(method.Index()[0]).Exported()
}
