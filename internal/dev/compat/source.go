package compat

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// sourcePackage is a package with the bodies of its functions. It finds the types that a package encodes
// and decodes by the calls that do so, which leaves no list of them to be kept in step with the code.
type sourcePackage struct {
	types     *types.Package
	info      *types.Info
	functions map[*types.Func]*ast.FuncDecl
}

func checkSource(importPath string, positions *token.FileSet, files []*ast.File, imports types.Importer) (*sourcePackage, error) {
	info := &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{},
		Defs:  map[*ast.Ident]types.Object{},
		Uses:  map[*ast.Ident]types.Object{},
	}
	checker := types.Config{Importer: imports}
	checked, err := checker.Check(importPath, positions, files, info)
	if err != nil {
		return nil, err
	}
	p := &sourcePackage{types: checked, info: info, functions: map[*types.Func]*ast.FuncDecl{}}
	for _, file := range files {
		for _, declaration := range file.Decls {
			if function, isFunction := declaration.(*ast.FuncDecl); isFunction {
				p.functions[info.Defs[function.Name].(*types.Func)] = function
			}
		}
	}
	return p, nil
}

// function returns the top-level function of that name, or nil.
func (p *sourcePackage) function(name string) *ast.FuncDecl {
	function, _ := p.types.Scope().Lookup(name).(*types.Func)
	return p.functions[function]
}

// commands returns the functions that hold a cobra.Command literal, each with the name of that command.
func (p *sourcePackage) commands() map[*ast.FuncDecl]string {
	names := map[*ast.FuncDecl]string{}
	for _, function := range p.functions {
		for node := range ast.Preorder(function) {
			if use := p.useLine(node); use != "" {
				names[function] = strings.Fields(use)[0]
			}
		}
	}
	return names
}

// useLine returns the text of a node of the form `Use: "plan"`, and "" for any other node.
func (p *sourcePackage) useLine(node ast.Node) string {
	pair, isPair := node.(*ast.KeyValueExpr)
	if !isPair || types.ExprString(pair.Key) != "Use" {
		return ""
	}
	value := p.info.Types[pair.Value].Value
	if value == nil || value.Kind() != constant.String {
		return ""
	}
	return constant.StringVal(value)
}

// reachable returns start and the functions of the package that it uses, directly or not.
// It does not enter a function that declares another command, nor follow a call through an interface.
func (p *sourcePackage) reachable(start *ast.FuncDecl) []*ast.FuncDecl {
	commands := p.commands()
	reached := []*ast.FuncDecl{start}
	for i := 0; i < len(reached); i++ {
		for node := range ast.Preorder(reached[i]) {
			used := p.usedFunction(node)
			if used != nil && commands[used] == "" && !slices.Contains(reached, used) {
				reached = append(reached, used)
			}
		}
	}
	return reached
}

// usedFunction returns the function or method of the package that a node names, or nil.
func (p *sourcePackage) usedFunction(node ast.Node) *ast.FuncDecl {
	name, _ := node.(*ast.Ident)
	function, isFunction := p.info.Uses[name].(*types.Func)
	if !isFunction {
		return nil
	}
	return p.functions[function.Origin()]
}

// lastArguments returns the distinct types that some functions pass last to a function or method of the package.
func (p *sourcePackage) lastArguments(callers []*ast.FuncDecl, callee string) []types.Type {
	var found []types.Type
	for _, caller := range callers {
		for node := range ast.Preorder(caller) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall || p.calleeName(call) != callee {
				continue
			}
			argument := p.info.TypeOf(call.Args[len(call.Args)-1])
			if !containsType(found, argument) {
				found = append(found, argument)
			}
		}
	}
	return found
}

// calleeName returns the name of what a call calls, or "" if that is not a function or method of the package.
func (p *sourcePackage) calleeName(call *ast.CallExpr) string {
	name := call.Fun
	if selector, isSelector := name.(*ast.SelectorExpr); isSelector {
		name = selector.Sel
	}
	if callee := p.usedFunction(name); callee != nil {
		return callee.Name.Name
	}
	return ""
}

func containsType(list []types.Type, wanted types.Type) bool {
	return slices.ContainsFunc(list, func(t types.Type) bool { return types.Identical(t, wanted) })
}
