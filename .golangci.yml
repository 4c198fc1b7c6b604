version: "2"
run:
  allow-serial-runners: true
  build-tags: [slow, release]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert]
  settings:
    staticcheck:
      # Patterns read as expressions.
      dot-import-whitelist: [github.com/opbridge-go/opbridge/internal/model/match]
  exclusions:
    generated: strict
    # Errors from printing, and from closing what was only read.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
