version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - funcorder
    - gocognit
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  settings:
    funcorder:
      constructor: true
      struct-method: false # a method stays beside those it calls, exported or not
    gocognit:
      min-complexity: 20
    lll:
      line-length: 130
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: bare-return
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: early-return
        - name: empty-block
        - name: error-naming
        - name: error-return
        - name: exported
        - name: import-shadowing
        - name: indent-error-flow
        - name: max-control-nesting
          arguments: [4]
        - name: package-comments
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: unused-parameter
        - name: var-naming
    staticcheck:
      dot-import-whitelist: [fleetdeck/internal/dev/testbed]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [fleetdeck]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
