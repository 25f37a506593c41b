# Builds the archives of a release: tag a commit vX.Y.Z, and run `goreleaser release --clean`.
version: 2
project_name: starflow

builds:
  - &build
    id: starflow
    main: ./cmd/starflow
    binary: starflow
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # The go command stamps the tag into the binary, where `starflow version` reads it.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: starflow-temporal
    main: ./cmd/starflow-temporal
    binary: starflow-temporal

archives:
  - &archive
    id: starflow
    ids: [starflow]
    name_template: "{{ .Binary }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [README.md, CHANGELOG.md, docs, scripts]
  - <<: *archive
    id: starflow-temporal
    ids: [starflow-temporal]

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  draft: true
