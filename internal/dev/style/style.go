// Package style finds breaches of the rules of this project that no linter has: one effect a
// statement, and all the methods of a type in one file. Its test holds the whole tree to them.
package style

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
)

// Check returns a line for each breach in the files of one package.
func Check(positions *token.FileSet, files []*ast.File) []string {
	var breaches []string
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if message := checkStatement(node); message != "" {
				breaches = append(breaches, fmt.Sprintf("%s: %s", positions.Position(node.Pos()), message))
			}
		}
	}
	return append(breaches, checkMethods(positions, files)...)
}

func checkStatement(node ast.Node) string {
	switch statement := node.(type) {
	case *ast.IfStmt:
		return checkInit(statement.Init)
	case *ast.SwitchStmt:
		return checkInit(statement.Init)
	case *ast.AssignStmt:
		if len(statement.Rhs) > 1 && !isSwap(statement) {
			return "several assignments in one statement; give each a line"
		}
	}
	return ""
}

// checkInit allows only a declaration before a condition.
func checkInit(init ast.Stmt) string {
	assignment, isAssignment := init.(*ast.AssignStmt)
	if init == nil || isAssignment && assignment.Tok == token.DEFINE {
		return ""
	}
	return "an effect inside a condition; make it a statement of its own"
}

func isSwap(assignment *ast.AssignStmt) bool {
	left := expressionTexts(assignment.Lhs)
	slices.Reverse(left)
	return slices.Equal(left, expressionTexts(assignment.Rhs))
}

func expressionTexts(expressions []ast.Expr) []string {
	texts := make([]string, len(expressions))
	for i, expression := range expressions {
		texts[i] = types.ExprString(expression)
	}
	return texts
}

// checkMethods reports each method that is not in the file that declares its type.
func checkMethods(positions *token.FileSet, files []*ast.File) []string {
	declaredIn := map[string]*ast.File{}
	for _, file := range files {
		for _, name := range declaredTypes(file) {
			declaredIn[name] = file
		}
	}
	var breaches []string
	for _, file := range files {
		for _, declaration := range file.Decls {
			receiver := receiverType(declaration)
			if home := declaredIn[receiver]; home != nil && home != file {
				breaches = append(breaches, fmt.Sprintf("%s: a method of %s belongs with its type, in %s",
					positions.Position(declaration.Pos()), receiver, filepath.Base(positions.Position(home.Pos()).Filename)))
			}
		}
	}
	return breaches
}

func declaredTypes(file *ast.File) []string {
	var names []string
	for _, declaration := range file.Decls {
		general, isGeneral := declaration.(*ast.GenDecl)
		if !isGeneral {
			continue
		}
		for _, spec := range general.Specs {
			if declared, isType := spec.(*ast.TypeSpec); isType {
				names = append(names, declared.Name.Name)
			}
		}
	}
	return names
}

// receiverType returns the name of a method's type, or "" for any other declaration.
func receiverType(declaration ast.Decl) string {
	function, isFunction := declaration.(*ast.FuncDecl)
	if !isFunction || function.Recv == nil {
		return ""
	}
	for node := range ast.Preorder(function.Recv.List[0].Type) {
		if name, isName := node.(*ast.Ident); isName {
			return name.Name
		}
	}
	return ""
}
