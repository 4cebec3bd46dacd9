version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable: [copyloopvar, errorlint, misspell, nolintlint, unconvert, unparam, wastedassign]
  settings:
    staticcheck:
      dot-import-whitelist: [fleetdeck/internal/testbed]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [fleetdeck]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
