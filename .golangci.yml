version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, lll, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - linters: [lll] # A struct tag cannot be split.
        source: '`.*\bhelp:"'
      - linters: [lll] # Released Examples stay as they are.
        path: /example_test\.go$
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
